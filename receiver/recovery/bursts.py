"""Finds bursts within a mixed dwell, which its covariance would average away.

A channel's beam is b^H S^-1 y, for its column b and the dwell's covariance S. A steady channel's
beam has the same power in every window of time, but for what leaks in from the busy channels.
"""

import functools

import numpy as np
from scipy.linalg import lapack

from policy.interfaces import Complexes, Floats
from receiver.recovery.interfaces import Mask

# Finer blocks would find shorter bursts, and cost more in proportion.
_MOST_BLOCKS = 32
# Of some 90 windows, chance takes one this far in under 1 of 300 steady channels.
_BURST_NATS = 8.0


def block_products(series: Complexes) -> Floats:
    """For each block of time, the sums of the products of all the branches' I and Q."""
    values = np.ascontiguousarray(series, np.complex128).view(np.float64)
    length = -(-len(values) // _MOST_BLOCKS)
    if rest := -len(values) % length:
        values = np.vstack([values, np.zeros((rest, values.shape[1]))])
    blocks = values.reshape(-1, length, values.shape[1])
    return np.asarray(blocks.transpose(0, 2, 1) @ blocks)


def covariance_of(products: Floats, snapshots: int) -> Complexes:
    rows = products.sum(axis=0).view(np.complex128).conj()
    return np.asarray((rows[::2] + 1j * rows[1::2]) / snapshots)


@functools.lru_cache(8)
def _windows(blocks: int, snapshots: int) -> tuple[Floats, Floats]:
    """Runs of 1, 2, 4, ... blocks that overlap by half: their weights in a mean, and snapshots."""
    place, length = np.arange(blocks), -(-snapshots // _MOST_BLOCKS)
    inside = np.array(
        [
            (place >= first) & (place < first + width)
            for width in (1 << power for power in range(blocks.bit_length() - 1))
            for first in range(0, blocks - width // 2, -(-width // 2))
        ]
    )
    sizes = inside @ np.minimum(length, snapshots - place * length)[:, None].astype(np.float64)
    return inside / sizes, sizes


def bursting(
    products: Floats, snapshots: int, columns: Complexes, whiten: Complexes, busy: Mask
) -> Mask:
    """The channels whose beams rise in some window by more than the `busy` channels explain."""
    directions = whiten @ columns
    directions /= np.sqrt(np.add.reduce(directions.real**2 + directions.imag**2))
    beams = np.ascontiguousarray(directions.T @ whiten.conj())
    # The real and the imaginary part of each beam, as weights of the branches' I and Q.
    weights = np.vstack([beams, 1j * beams]).view(np.float64).T
    power = np.einsum("bki,ki->bi", products @ weights, weights)
    means, sizes = _windows(len(products), snapshots)
    power = means @ (power[:, : len(busy)] + power[:, len(busy) :])
    if busy.any():
        overlaps = directions[:, busy].conj().T @ directions
        leaks = overlaps.real**2 + overlaps.imag**2
        shares = lapack.dposv(leaks[:, busy] + 1e-6 * np.eye(len(leaks)), leaks)[1]
        power /= np.maximum(1 + (power[:, busy] - 1) @ shares, 1)
    # A pulse across the band is too short to show in every beam, but shows in their mean.
    wide = _rises(power.mean(axis=1, keepdims=True), len(whiten) * sizes)
    return _rises(power, sizes) | wide


def _rises(power: Floats, samples: Floats) -> Mask:
    """For each column, whether some window's mean `power` of so many `samples` is over 1."""
    power = np.maximum(power, 1)
    return np.asarray((samples * (power - 1 - np.log(power))).max(axis=0) > _BURST_NATS)
