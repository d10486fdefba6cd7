"""What a receiver measures in one slot. Each channel's noise has power 1."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from channel_emulator.occupancy import Floats

Samples = NDArray[np.complexfloating]

# The share of its channel that a rendered transmitter fills.
_OCCUPIED_WIDTH = 0.7
# Snapshots over which a rendered transmitter fades in and out, to keep key clicks in channel.
_RAMP_SNAPSHOTS = 4
_SYMBOL_SNAPSHOTS = 4
_QPSK = np.array([1, 1j, -1, -1j])


def gaussian(rows: int, columns: int, rng: np.random.Generator) -> NDArray[np.complex128]:
    parts: Floats = rng.standard_normal((rows, 2 * columns)) * 0.5**0.5
    return parts.view(np.complex128)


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


@njit("c16[:, ::1](c16[:, :], f8[::1], f8[:, ::1], f8[::1])", cache=True)
def _bartlett(sources: Samples, power: Floats, normals: Floats, squares: Floats) -> Samples:
    triangle = normals.view(np.complex128) * 0.5**0.5
    for row in range(len(squares)):
        triangle[row, :row] = 0
        triangle[row, row] = squares[row] ** 0.5
    scaled = np.ascontiguousarray(sources) * np.sqrt(power)
    root: Samples = triangle @ np.linalg.cholesky(scaled @ scaled.conj().T).T
    return root


def scatter_root(
    sources: Samples, power: Floats, snapshots: int, rng: np.random.Generator
) -> Samples:
    """At most K rows whose outer products sum as those of the snapshots of Gaussian sources do.

    `sources` is branches by sources. This is Bartlett's way to draw a Wishart matrix.
    """
    rows = min(len(sources), snapshots)
    squares = rng.standard_gamma(snapshots - np.arange(rows, dtype=np.float64))
    return _bartlett(sources, power, rng.standard_normal((rows, 2 * len(sources))), squares)


@njit("c16[:, ::1](f8[::1], c16[:, :], f8[:, ::1])", cache=True)
def _mix(snr: Floats, mixture: Samples, normals: Floats) -> Samples:
    samples = np.zeros((len(normals), len(mixture)), np.complex128)
    for place, i in enumerate(snr.nonzero()[0]):
        for m in range(len(samples)):
            value = complex(normals[m, 2 * place], normals[m, 2 * place + 1]) * (snr[i] / 2) ** 0.5
            for k in range(len(mixture)):
                samples[m, k] += mixture[k, i] * value
    return samples


def channel_powers(
    snr: NDArray[np.float64], snapshots: int, noisy: bool, rng: np.random.Generator
) -> NDArray[np.float64]:
    """The mean power of `snapshots` samples of each channel, drawn from its exact law."""
    return (snr + noisy) * rng.standard_gamma(snapshots, len(snr)) / snapshots


def branch_samples(
    snr: NDArray[np.float64],
    mixture: Samples,
    snapshots: int,
    noisy: bool,
    rng: np.random.Generator,
) -> Samples:
    """Eq. 1 of Bagheri & Scaglione, snapshots by branches, with every channel's noise folded in."""
    samples = _mix(snr, mixture, rng.standard_normal((snapshots, 2 * np.count_nonzero(snr))))
    if noisy:
        # K sources with the covariance B B^H are the same in law as L noises, and cheaper.
        root = np.linalg.cholesky(mixture @ mixture.conj().T)
        samples += gaussian(snapshots, len(mixture), rng) @ root.T
    return samples


def render_iq(
    snr: NDArray[np.float64],
    snapshots: int,
    rng: np.random.Generator,
    signals: Samples | None = None,
    response: Floats | None = None,
) -> NDArray[np.complex64]:
    """One slot of the whole band as N * `snapshots` IQ samples.

    Channel i is centred on (i - N // 2) / N cycles a sample. `signals` are snapshots by channels,
    in place of Gaussian ones. `response` is the power gain at each channel's centre.
    """
    channels = len(snr)
    length = channels * snapshots
    reach = int(_OCCUPIED_WIDTH * snapshots / 2)
    offsets = np.arange(-reach, reach + 1)
    centers = np.arange(channels) - channels // 2
    if signals is None:
        spectra = gaussian(channels, len(offsets), rng) * np.sqrt(snr / len(offsets))[:, None]
    else:
        spectra = np.fft.fft(signals.T)[:, offsets]
        kept = (np.abs(spectra) ** 2).sum(axis=1)
        spectra *= np.sqrt(snr / np.where(kept, kept, 1))[:, None]
    spectrum = np.zeros(length, np.complex128)
    spectrum[(centers[:, None] * snapshots + offsets) % length] = spectra

    from_start = (np.arange(length) + 0.5) / (channels * _RAMP_SNAPSHOTS)
    envelope = np.sin(np.pi / 2 * np.minimum(np.minimum(from_start, from_start[::-1]), 1)) ** 2
    envelope /= np.sqrt(np.mean(envelope**2))
    iq = np.fft.ifft(spectrum, norm="forward") * envelope
    iq += channels**0.5 * gaussian(1, length, rng)[0]
    if response is not None:
        levels = np.interp(np.fft.fftfreq(length), centers / channels, np.log(response), period=1)
        iq = np.fft.ifft(np.fft.fft(iq) * np.exp(levels / 2))
    return np.asarray(iq, np.complex64)
