"""Finds bursts within a mixed dwell, which its covariance would average away.

A channel's beam is b^H S^-1 y, for its column b and the dwell's covariance S. A steady channel's
beam has the same power in every window of time, but for what leaks in from the busy channels.
"""

import math

import numpy as np
from scipy.linalg import lapack

from policy.compiling import inner, kernel
from policy.interfaces import Complexes, Floats
from receiver.recovery.interfaces import Mask

# Finer blocks would find shorter bursts, and cost more in proportion.
_MOST_BLOCKS = 32
# Of some 90 windows, chance takes one this far in under 1 of 300 steady channels.
_BURST_NATS = 8.0


def block_products(samples: Complexes) -> Floats:
    """For each block of time, the sums of the products of all the branches' I and Q."""
    values = np.ascontiguousarray(samples, np.complex128).view(np.float64)
    length = -(-len(values) // _MOST_BLOCKS)
    if rest := -len(values) % length:
        values = np.vstack([values, np.zeros((rest, values.shape[1]))])
    blocks = values.reshape(-1, length, values.shape[1])
    return np.asarray(blocks.transpose(0, 2, 1) @ blocks)


def covariance_root(products: Floats, snapshots: int) -> Complexes | None:
    """The lower Cholesky root of the branches' covariance, unless that is singular."""
    rows = np.add.reduce(products).view(np.complex128).conj()
    root, failed = lapack.zpotrf((rows[::2] + 1j * rows[1::2]) / snapshots, lower=True)
    return None if failed or not root[-1, -1].real < math.inf else np.asarray(root)


@inner
def _bound(samples: float) -> float:
    """A ratio under this is no burst, which spares most logarithms."""
    return 1 + math.sqrt(2 * _BURST_NATS / samples)


@inner
def _rises(ratio: float, samples: float) -> bool:
    """The likelihood ratio test of a mean power that is `ratio` times the expected one."""
    return ratio > _bound(samples) and samples * (ratio - 1 - math.log(ratio)) > _BURST_NATS


@kernel
def _scan(
    products: Floats,
    snapshots: int,
    real: Floats,
    imag: Floats,
    leaks: Floats,
    busy: Mask,
    sums: Floats,
    found: Mask,
) -> None:
    """`real` and `imag` are of the beams' weights. `leaks` and `sums`, all zero, are used up."""
    blocks, (branches, size), length = len(products), real.shape, -(-snapshots // _MOST_BLOCKS)
    power, excess, terms = sums[0], sums[1], sums[2]
    for j in range(branches):
        for k in range(j + 1):
            for i in range(size):
                terms[0, i] = real[j, i] * real[k, i] + imag[j, i] * imag[k, i]
                terms[1, i] = imag[j, i] * real[k, i] - real[j, i] * imag[k, i]
            for t in range(blocks):
                a = products[t, 2 * j, 2 * k] + products[t, 2 * j + 1, 2 * k + 1]
                b = products[t, 2 * j + 1, 2 * k] - products[t, 2 * j, 2 * k + 1]
                a, b = (a, 0.0) if j == k else (2 * a, 2 * b)
                for i in range(size):
                    power[t + 1, i] += a * terms[0, i] + b * terms[1, i]

    # From here on, rows are sums from the dwell's start. The excess is over a steady beam.
    for t in range(blocks):
        for i in range(size):
            power[t + 1, i] += power[t, i]
    for t in range(blocks + 1):
        for i in range(size):
            excess[t, i] = power[t, i] - power[blocks, i] * min(t * length / snapshots, 1.0)
    # Gaussian elimination takes out whatever the busy channels' changes explain. One more row
    # shows what it leaves of a rise in all beams, which is also what it leaves of their variance.
    for i in range(size):
        excess[blocks + 1, i] = power[blocks, i]
    for c in range(size):
        if busy[c] and leaks[c, c] > 0:
            for i in range(size):
                terms[0, i] = leaks[c, i] / leaks[c, c] * (1 - 1e-9)
            for rows, count in ((excess, blocks + 2), (leaks, size)):
                for t in range(count):
                    pivot = rows[t, c]
                    for i in range(size):
                        rows[t, i] -= pivot * terms[0, i]

    width, wide, left = 1, False, 0.0
    for i in range(size):
        left += excess[blocks + 1, i] / power[blocks, i] / size
    while 2 * width <= blocks:
        step = (width + 1) // 2
        for first in range(0, blocks - width // 2, step):
            last = min(first + width, blocks)
            samples = min(last * length, snapshots) - first * length
            share, bound, total, over = samples / snapshots, _bound(samples), 0.0, 0.0
            for i in range(size):
                seen = power[last, i] - power[first, i]
                expected, steady = (
                    seen - excess[last, i] + excess[first, i],
                    power[blocks, i] * share,
                )
                terms[0, i] = ratio = seen / (expected if expected > steady else steady)
                total, over = total + ratio, over + (ratio > bound)
            for i in range(size if over else 0):
                found[i] |= _rises(terms[0, i], samples)
            # A pulse across the band is too short to show in every beam, but shows in their mean.
            wide |= _rises(total / size, branches * samples / max(left, 1 / branches))
        width *= 2
    for i in range(size):
        found[i] |= wide


def bursting(
    products: Floats, snapshots: int, columns: Complexes, root: Complexes, leaks: Floats, busy: Mask
) -> Mask:
    """The channels whose beams rise in some window by more than the `busy` channels explain.

    `leaks` is the linear model at the sample covariance, and is used up.
    """
    beams, found = lapack.zpotrs(root, columns, lower=True)[0], np.zeros(len(busy), np.bool_)
    sums = np.zeros((3, len(products) + 2, len(busy)))
    _scan(products, snapshots, beams.real.copy(), beams.imag.copy(), leaks, busy, sums, found)
    return found
