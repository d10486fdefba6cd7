"""What a receiver measures in one slot. Each channel's noise has power 1."""

import functools

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.complexfloating]

# The share of its channel that a rendered transmitter fills.
_OCCUPIED_WIDTH = 0.7
# Snapshots over which a rendered transmitter fades in and out, to keep key clicks in channel.
_RAMP_SNAPSHOTS = 4
_SYMBOL_SNAPSHOTS = 4
_QPSK = np.array([1, 1j, -1, -1j])


def gaussian(rows: int, columns: int, rng: np.random.Generator) -> NDArray[np.complex128]:
    return rng.normal(0, 0.5**0.5, (rows, 2 * columns)).view(np.complex128)


def modulated(snapshots: int, kinds: NDArray[np.int64], rng: np.random.Generator) -> Samples:
    """A column of unit power for each of `kinds`, modulo 4: QPSK, FSK, on-off keying, a carrier."""
    symbols = rng.integers(0, 4, (-(-snapshots // _SYMBOL_SNAPSHOTS), len(kinds)))
    symbols = symbols.repeat(_SYMBOL_SNAPSHOTS, axis=0)[:snapshots]
    kinds, bits = kinds % 4, symbols % 2
    # Every other symbol is inverted, as Manchester coding does, so that half of them are on.
    halves = np.arange(snapshots)[:, None] // (_SYMBOL_SNAPSHOTS // 2) % 2
    envelope = np.where(
        kinds == 0, _QPSK[symbols], np.where(kinds == 2, 2**0.5 * (bits ^ halves), 1)
    )
    steps = rng.uniform(-0.2, 0.2, len(kinds)) + (kinds == 1) * (bits - 0.5) / _SYMBOL_SNAPSHOTS
    turns = (rng.random(len(kinds)) + steps.cumsum(axis=0)) % 1
    angles = (2 * np.pi * turns).astype(np.float32)
    return np.asarray(envelope * (np.cos(angles) + 1j * np.sin(angles)))


def scatter_root(covariance: Samples, snapshots: int, rng: np.random.Generator) -> Samples:
    """At most K rows whose outer products sum as those of Gaussian snapshots do (Bartlett)."""
    branches = len(covariance)
    rows = min(branches, snapshots)
    triangle = gaussian(rows, branches, rng) * _above_diagonal(rows, branches)
    triangle.flat[:: branches + 1] = np.sqrt(rng.standard_gamma(snapshots - np.arange(rows)))
    return np.asarray(triangle @ np.linalg.cholesky(covariance).T)


@functools.cache
def _above_diagonal(rows: int, columns: int) -> NDArray[np.float64]:
    return np.triu(np.ones((rows, columns)), 1)


def channel_powers(
    snr: NDArray[np.float64], snapshots: int, noisy: bool, rng: np.random.Generator
) -> NDArray[np.float64]:
    """The mean power of `snapshots` samples of each channel, drawn from its exact law."""
    return (snr + noisy) * rng.gamma(snapshots, 1 / snapshots, len(snr))


def branch_samples(
    snr: NDArray[np.float64],
    mixture: Samples,
    snapshots: int,
    noisy: bool,
    rng: np.random.Generator,
) -> Samples:
    """Eq. 1 of Bagheri & Scaglione, snapshots by branches, with every channel's noise folded in."""
    busy = snr.nonzero()[0]
    sources = mixture[:, busy] * np.sqrt(snr[busy])
    if noisy:
        # K sources with the covariance B B^H are the same in law as L noises, and cheaper.
        sources = np.hstack([sources, np.linalg.cholesky(mixture @ mixture.conj().T)])
    return np.asarray(gaussian(snapshots, sources.shape[1], rng) @ sources.T)


def render_iq(
    snr: NDArray[np.float64], snapshots: int, rng: np.random.Generator
) -> NDArray[np.complex64]:
    """One slot of the whole band as N * `snapshots` IQ samples.

    Channel i is centred on (i - N // 2) / N cycles a sample.
    """
    channels = len(snr)
    length = channels * snapshots
    reach = int(_OCCUPIED_WIDTH * snapshots / 2)
    offsets = np.arange(-reach, reach + 1)
    bins = (np.arange(channels)[:, None] - channels // 2) * snapshots + offsets
    spectrum = np.zeros(length, np.complex128)
    spectrum[bins % length] = (
        gaussian(channels, len(offsets), rng) * np.sqrt(snr / len(offsets))[:, None]
    )

    from_start = (np.arange(length) + 0.5) / (channels * _RAMP_SNAPSHOTS)
    envelope = np.sin(np.pi / 2 * np.minimum(np.minimum(from_start, from_start[::-1]), 1)) ** 2
    envelope /= np.sqrt(np.mean(envelope**2))
    signals = np.fft.ifft(spectrum, norm="forward") * envelope
    iq: NDArray[np.complex128] = signals + channels**0.5 * gaussian(1, length, rng)[0]
    return iq.astype(np.complex64)
