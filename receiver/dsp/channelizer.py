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

TAPS = 16
# The -6 dB point, in channel widths from the centre. Past 0.5, so that a narrow signal on the
# border of two channels is not lost to both.
_CUTOFF = 0.575
_KAISER_BETA = 7.5
# Blocks of this many samples stay in cache from the filter, through the FFT, to their user.
_BLOCK_SAMPLES = 16384
_LEAST_BLOCK_ROWS = 64
_TILE_WIDTH = 128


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


@njit("void(f4[:, ::1], f4[:, ::1], f4[:, ::1])", cache=True, fastmath=True)
def _fold(rows: NDArray[np.float32], taps: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    """out[m, c] = sum over t of taps[t, c] * rows[m + t, c].

    Columns are copied in narrow tiles first: rows a power of two apart evict each other from
    the cache, which is five times slower at 1,024 channels.
    """
    snapshots, columns = out.shape
    stride = min(columns, _TILE_WIDTH)
    tile = np.empty((len(rows), stride), np.float32)
    weights = np.empty((TAPS, stride), np.float32)
    for first in range(0, columns, stride):
        width = min(stride, columns - first)
        for t in range(TAPS):
            source = taps[t, first:]
            for c in range(width):
                weights[t, c] = source[c]
        if stride == columns:
            tile = rows
        else:
            for m in range(len(rows)):
                source = rows[m, first:]
                for c in range(width):
                    tile[m, c] = source[c]
        for m in range(snapshots):
            target = out[m, first:]
            for c in range(width):
                total = np.float32(0)
                for t in range(TAPS):
                    total += weights[t, c] * tile[m + t, c]
                target[c] = total


@njit("void(f4[:, ::1], f8[::1])", cache=True, fastmath=True)
def _add_energy(block: NDArray[np.float32], energy: NDArray[np.float64]) -> None:
    squares = np.zeros(block.shape[1], np.float32)
    for m in range(len(block)):
        for c in range(len(squares)):
            squares[c] += block[m, c] * block[m, c]
    for i in range(len(energy)):
        energy[i] += squares[2 * i] + squares[2 * i + 1]


class Channelizer:
    """Splits rows of wideband samples into N channels. It keeps no samples between calls."""

    def __init__(self, channels: int) -> None:
        prototype = prototype_filter(channels)
        self._taps = np.repeat(prototype.reshape(TAPS, channels), 2, axis=1).astype(np.float32)
        block_rows = max(_LEAST_BLOCK_ROWS, _BLOCK_SAMPLES // channels)
        self._block = np.empty((block_rows, channels), np.complex64)
        #: The column of `blocks` that holds each channel.
        self.columns = (np.arange(channels) - channels // 2) % channels
        at_border = prototype @ np.exp(1j * np.pi * np.arange(len(prototype)) / channels)
        #: The share of its SNR that a narrow signal keeps at the worst place, a channel's border.
        self.worst_gain = float(abs(at_border) ** 2 / (channels * prototype @ prototype))

    def blocks(self, rows: NDArray[np.complex64]) -> Iterator[NDArray[np.complex64]]:
        """Snapshots by `columns`, a block at a time. Each block overwrites the one before."""
        snapshots = len(rows) - TAPS + 1
        for first in range(0, snapshots, len(self._block)):
            block = self._block[: snapshots - first]
            window = rows[first : first + len(block) + TAPS - 1]
            _fold(window.view(np.float32), self._taps, block.view(np.float32))
            yield scipy.fft.fft(block, overwrite_x=True)

    def power(self, rows: NDArray[np.complex64]) -> NDArray[np.float64]:
        """The mean power of each channel, in rising frequency."""
        energy = np.zeros(len(self.columns))
        for block in self.blocks(rows):
            _add_energy(block.view(np.float32), energy)
        return energy[self.columns] / (len(rows) - TAPS + 1)
