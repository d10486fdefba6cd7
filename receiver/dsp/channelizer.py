"""A critically sampled polyphase channelizer.

Samples arrive as rows of N. One snapshot of all N channels takes TAPS consecutive rows, so R
rows give R - TAPS + 1 snapshots. Channel i is centred on (i - N // 2) / N cycles a sample, and
a tone there comes out with its own amplitude.
"""

from collections.abc import Iterator

import numpy as np
import scipy.fft
from numba import njit
from numpy.typing import NDArray

from receiver.dsp.polyphase import GROUP, STRIP, fold
from receiver.dsp.polyphase import TAPS as TAPS

# The -6 dB point, in channel widths from the centre. Past 0.5, so that a narrow signal on the
# border of two channels is not lost to both.
_CUTOFF = 0.575
_KAISER_BETA = 7.5
# Blocks of this many samples stay in cache from the filter, through the FFT, to their user.
_BLOCK_SAMPLES = 32768
_LEAST_BLOCK_ROWS = 64


def prototype_filter(channels: int) -> NDArray[np.float64]:
    """The low-pass filter that every channel shares: a Kaiser-windowed sinc of unit gain."""
    length = channels * TAPS
    if channels == 1:
        # The channel is the whole band, and any low-pass of even length has a null at its edge.
        return np.where(np.arange(length) == length // 2, 1.0, 0.0)
    time = (np.arange(length) - (length - 1) / 2) / channels
    taps = np.sinc(2 * _CUTOFF * time) * np.kaiser(length, _KAISER_BETA)
    taps /= taps.sum()
    return taps


@njit("void(f4[:, ::1], f8[::1])", cache=True, fastmath=True)
def _add_energy(block: NDArray[np.float32], energy: NDArray[np.float64]) -> None:
    squares = np.zeros(2 * len(energy), np.float32)
    for m in range(len(block)):
        for c in range(len(squares)):
            squares[c] += block[m, c] * block[m, c]
    for i in range(len(energy)):
        energy[i] += squares[2 * i] + squares[2 * i + 1]


class Channelizer:
    """Splits rows of wideband samples into N channels. It keeps no samples between calls."""

    def __init__(self, channels: int) -> None:
        prototype = prototype_filter(channels)
        # An odd number of cache lines to a row keeps a column out of any one set of the cache.
        width = -(-2 * channels // STRIP) * STRIP + STRIP // 2
        self._taps = np.zeros((TAPS, width), np.float32)
        self._taps[:, : 2 * channels] = np.repeat(prototype.reshape(TAPS, channels), 2, axis=1)
        block_rows = max(_LEAST_BLOCK_ROWS, _BLOCK_SAMPLES // channels // GROUP * GROUP)
        self._block = np.zeros((block_rows, width // 2), np.complex64)
        #: The column of `blocks` that holds each channel.
        self.columns = (np.arange(channels) - channels // 2) % channels
        at_border = prototype @ np.exp(1j * np.pi * np.arange(len(prototype)) / channels)
        #: The share of its SNR that a narrow signal keeps at the worst place, a channel's border.
        self.worst_gain = float(abs(at_border) ** 2 / (channels * prototype @ prototype))

    def blocks(self, rows: NDArray[np.complex64]) -> Iterator[NDArray[np.complex64]]:
        """Snapshots by `columns` and padding, a block at a time. Each overwrites the last."""
        snapshots = len(rows) - TAPS + 1
        for first in range(0, snapshots, len(self._block)):
            block = self._block[: snapshots - first]
            window = rows[first : first + len(block) + TAPS - 1]
            fold(window.view(np.float32), self._taps, self._block.view(np.float32))
            spectra = scipy.fft.fft(block[:, : rows.shape[1]], overwrite_x=True)
            # SciPy works in place, but another backend need not.
            if not np.may_share_memory(spectra, block):
                block[:, : rows.shape[1]] = spectra
            yield block

    def power(self, rows: NDArray[np.complex64]) -> NDArray[np.float64]:
        """The mean power of each channel, in rising frequency."""
        energy = np.zeros(len(self.columns))
        for block in self.blocks(rows):
            _add_energy(block.view(np.float32), energy)
        return energy[self.columns] / (len(rows) - TAPS + 1)
