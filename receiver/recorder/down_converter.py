"""Cuts one band out of a stream: tunes to it, filters it and lowers the rate."""

import numpy as np
from numpy.typing import NDArray

from receiver.recorder.ring import Ring

# With this many taps for each output sample, a Kaiser window that stops 75 dB falls from the
# passband to the stop band over this share of the output rate.
_TAPS, _KAISER_BETA, _TRANSITION = 32, 7.5, 0.15
# Decoders of on-off keying want several samples in their shortest pulse.
_OVERSAMPLING = 4


class DownConverter:
    """Output n has the time of input n * `step`. Frequencies are in cycles an input sample."""

    def __init__(self, center: float, width: float) -> None:
        self.step = step = max(int(1 / (_OVERSAMPLING * width)), 1)
        cutoff = width / 2 + _TRANSITION / step / 2
        #: A band that fills the stream is left as it is.
        self.center, cutoff = (center, cutoff) if cutoff < 0.5 else (0.0, 0.5)
        times = np.arange(_TAPS * step) - _TAPS // 2 * step
        taps = np.sinc(2 * cutoff * times) * np.kaiser(len(times) + 1, _KAISER_BETA)[:-1]
        tuned = taps / taps.sum() * np.exp(-2j * np.pi * self.center * times)
        self._taps = tuned.reshape(_TAPS, step).astype(np.complex64)
        #: How many inputs an output needs beyond its own time.
        self.reach = _TAPS // 2 * step

    def convert(self, ring: Ring, first: int, end: int) -> NDArray[np.complex64]:
        """The outputs from `first` to `end`."""
        inputs = ring.read(first * self.step - self.reach, (end - 1) * self.step + self.reach)
        products = self._taps @ inputs.reshape(-1, self.step).T
        out = np.zeros(end - first, np.complex64)
        for tap, row in enumerate(products):
            out += row[tap : tap + len(out)]
        turns = self.center * self.step * np.arange(first, end) % 1
        out *= np.exp(-2j * np.pi * turns)
        return out
