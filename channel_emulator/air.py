"""Signals that keep to no slot and no channel, as IQ, and the tuner that records them.

Frequencies are in cycles a sample, and times in samples. The noise has power 1.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from channel_emulator.occupancy import Floats
from channel_emulator.signals import Samples, gaussian

# A tuner's skirts begin this far from its centre.
_SHOULDER = 0.4


def white(length: int, rng: np.random.Generator) -> Samples:
    return gaussian(1, length, rng).ravel()


def ofdm(length: int, carriers: int, prefix: int, rng: np.random.Generator) -> Samples:
    """QPSK on every carrier, so flat over the whole rate, with a cyclic prefix."""
    symbols = 1j ** rng.integers(0, 4, (length // carriers + 1, carriers))
    useful = np.fft.ifft(symbols, norm="ortho")
    return useful[:, np.arange(-prefix, carriers)].ravel()[:length]


def _turning(frequencies: Floats) -> Samples:
    return np.asarray(np.exp(2j * np.pi * frequencies.cumsum()))


def fsk(length: int, width: float, rng: np.random.Generator) -> Samples:
    """Two tones, with a modulation index of 1, that take up about `width`."""
    symbols = (np.arange(length) * width / 3).astype(np.int64)
    tones = rng.choice([-1, 1], symbols[-1] + 1)[symbols] * width / 6
    return _turning(tones)


def chirps(length: int, width: float, chips: int, rng: np.random.Generator) -> Samples:
    """LoRa's sweeps over `width`, each of `chips` and starting at a place of its own."""
    symbols, within = np.divmod(np.arange(length) * width / chips, 1)
    starts = rng.random(int(symbols[-1]) + 1)[symbols.astype(np.int64)]
    return _turning(((within + starts) % 1 - 0.5) * width)


@dataclass(frozen=True, slots=True)
class Transmission:
    start: int
    end: int
    low: float
    high: float
    #: Over its own width, while it is on.
    snr: float


class Air:
    """Noise, to which transmitters are added. `truth` lists what they sent."""

    def __init__(self, length: int, rng: np.random.Generator) -> None:
        self._rng, self.iq = rng, white(length, rng)
        self.truth: list[Transmission] = []

    def add(
        self,
        center: float,
        width: float,
        snr_db: float,
        spells: Iterable[tuple[int, int]] | None = None,
        waveform: Samples | None = None,
    ) -> None:
        """`waveform` is centred on 0, and Gaussian by default. It is on throughout by default."""
        length, snr = len(self.iq), 10 ** (snr_db / 10)
        spells = [(0, length)] if spells is None else list(spells)
        waveform = white(length, self._rng) if waveform is None else waveform
        inside = np.abs(np.fft.fftfreq(length)) <= width / 2
        scale = (snr * width * length**2 / (np.abs(np.fft.fft(waveform)[inside]) ** 2).sum()) ** 0.5
        keyed = np.zeros(length, np.complex128)
        for start, end in spells:
            keyed[start:end] = waveform[start:end]
            self.truth.append(Transmission(start, end, center - width / 2, center + width / 2, snr))
        shifted = np.roll(np.fft.fft(keyed) * inside, round(center * length))
        self.iq = self.iq + scale * np.fft.ifft(shifted)


@dataclass(frozen=True, slots=True)
class Tuner:
    """Amplitudes are relative to the noise's."""

    #: How far the band's edges lie below its passband, and the passband's ripple each way.
    skirt_db: float = 6.0
    ripple_db: float = 0.4
    offset: complex = 0.1 + 0.1j
    #: The amplitude of each signal's mirror image.
    image: complex = 0.0
    #: The converter's bits, and how many of its steps the noise's amplitude takes.
    bits: int = 12
    noise_steps: float = 20.0

    def record(self, iq: Samples, gain: Floats | float = 1.0) -> NDArray[np.complex64]:
        """At a full scale of 1. `gain` is an amplitude, or one for each sample."""
        frequency = np.fft.fftfreq(len(iq))
        beyond = ((np.abs(frequency) - _SHOULDER) / (0.5 - _SHOULDER)).clip(0)
        response_db = self.ripple_db * np.sin(4 * np.pi * frequency + 1) - self.skirt_db * beyond**2
        analog = (np.fft.ifft(np.fft.fft(iq) * 10 ** (response_db / 20)) + self.offset) * gain
        steps = (analog + self.image * analog.conj()).view(np.float64) * self.noise_steps
        half = 2 ** (self.bits - 1)
        digital = (np.floor(steps).clip(-half, half - 1) + 0.5) / half
        return np.asarray(digital, np.float32).view(np.complex64)
