"""What a receiver measures in one slot. Signals are Gaussian; each channel's noise has power 1."""

import numpy as np
from numpy.typing import NDArray

# The share of its channel that a rendered transmitter fills.
_OCCUPIED_WIDTH = 0.7
# Snapshots over which a rendered transmitter fades in and out, to keep key clicks in channel.
_RAMP_SNAPSHOTS = 4


def _gaussian(rows: int, columns: int, rng: np.random.Generator) -> NDArray[np.complex128]:
    return rng.normal(0, 0.5**0.5, (rows, 2 * columns)).view(np.complex128)


def channel_powers(
    snr: NDArray[np.float64], snapshots: int, noisy: bool, rng: np.random.Generator
) -> NDArray[np.float64]:
    """The mean power of `snapshots` samples of each channel, drawn from its exact law."""
    return (snr + noisy) * rng.gamma(snapshots, 1 / snapshots, len(snr))


def branch_samples(
    snr: NDArray[np.float64],
    mixture: NDArray[np.complexfloating],
    snapshots: int,
    noisy: bool,
    rng: np.random.Generator,
) -> NDArray[np.complexfloating]:
    """Eq. 1 of Bagheri & Scaglione, snapshots by branches, with every channel's noise folded in."""
    busy = snr.nonzero()[0]
    sources = mixture[:, busy] * np.sqrt(snr[busy])
    if noisy:
        # K sources with the covariance B B^H are the same in law as L noises, and cheaper.
        sources = np.hstack([sources, np.linalg.cholesky(mixture @ mixture.conj().T)])
    return np.asarray(_gaussian(snapshots, sources.shape[1], rng) @ sources.T)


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
        _gaussian(channels, len(offsets), rng) * np.sqrt(snr / len(offsets))[:, None]
    )

    from_start = (np.arange(length) + 0.5) / (channels * _RAMP_SNAPSHOTS)
    envelope = np.sin(np.pi / 2 * np.minimum(np.minimum(from_start, from_start[::-1]), 1)) ** 2
    envelope /= np.sqrt(np.mean(envelope**2))
    signals = np.fft.ifft(spectrum, norm="forward") * envelope
    iq: NDArray[np.complex128] = signals + channels**0.5 * _gaussian(1, length, rng)[0]
    return iq.astype(np.complex64)
