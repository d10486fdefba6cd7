"""A critically sampled polyphase channelizer.

Samples arrive as rows of N. One snapshot of all N channels takes TAPS consecutive rows, so R
rows give R - TAPS + 1 snapshots. Channel i is centred on (i - N // 2) / N cycles a sample, and
a tone there comes out with its own amplitude.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit
from numpy.typing import NDArray

from policy.interfaces import Floats, Indices
from receiver.dsp.buffers import aligned_zeros
from receiver.dsp.polyphase import GROUP, STRIP, fold
from receiver.dsp.polyphase import TAPS as TAPS
from receiver.dsp.transform import transform_for

# The -6 dB point, in channel widths from the centre. Past 0.5, so that a narrow signal on the
# border of two channels is not lost to both.
_CUTOFF = 0.575
_KAISER_BETA = 7.5
_LEAST_BLOCK_ROWS = 64


def low_pass(channels: int, taps: int, cutoff: float) -> NDArray[np.float64]:
    """A Kaiser-windowed sinc of unit gain, with `taps` a channel and `cutoff` in channels."""
    length = channels * taps
    time = (np.arange(length) - (length - 1) / 2) / channels
    weights = np.sinc(2 * cutoff * time) * np.kaiser(length, _KAISER_BETA)
    weights /= weights.sum()
    return weights


def prototype_filter(channels: int) -> NDArray[np.float64]:
    """The low-pass filter that every channel shares."""
    if channels == 1:
        # The channel is the whole band, and any low-pass of even length has a null at its edge.
        return np.where(np.arange(TAPS) == TAPS // 2, 1.0, 0.0)
    return low_pass(channels, TAPS, _CUTOFF)


# Only the calibration and the benchmark need it, so it is compiled on demand.
@njit(cache=True, fastmath=True)
def _add_power(
    spectra: NDArray[np.complex64], columns: Indices, weight: float, power: Floats
) -> None:
    block = spectra.view(np.float32)
    squares = np.zeros(2 * len(power), np.float32)
    # Four rows at a time, since storing the sums takes longer than adding to them.
    in_fours = len(block) // 4 * 4
    for m in range(0, in_fours, 4):
        first, second, third, fourth = block[m], block[m + 1], block[m + 2], block[m + 3]
        for c in range(len(squares)):
            squares[c] += first[c] ** 2 + second[c] ** 2 + third[c] ** 2 + fourth[c] ** 2
    for m in range(in_fours, len(block)):
        for c in range(len(squares)):
            squares[c] += block[m, c] ** 2
    for i, column in enumerate(columns):
        power[i] += weight * (squares[2 * column] + squares[2 * column + 1])


class FilterBank:
    """Filters rows of samples by `taps`, and transforms them. It keeps no samples between calls."""

    def __init__(self, taps: NDArray[np.float64]) -> None:
        channels = taps.shape[1]
        # An odd number of cache lines to a row keeps a column out of any one set of the cache.
        width = -(-2 * channels // STRIP) * STRIP + STRIP // 2
        self._taps = aligned_zeros((len(taps), width), np.float32)
        self._taps[:, : 2 * channels] = np.repeat(taps, 2, axis=1)
        least_rows = _LEAST_BLOCK_ROWS * len(taps) // TAPS
        transform = transform_for(channels)
        block_rows = transform.BLOCK_SAMPLES // channels // GROUP * GROUP
        block = aligned_zeros((max(least_rows, block_rows), width // 2), np.complex64)
        self._folded = block.view(np.float32)
        self._transform = transform(block, channels)

    def blocks(self, rows: NDArray[np.complex64]) -> Iterator[NDArray[np.complex64]]:
        """Snapshots by FFT bins and padding, a block at a time. Each overwrites the last."""
        values, extra = rows.view(np.float32), len(self._taps) - 1
        for first in range(0, len(rows) - extra, len(self._folded)):
            part = values[first : first + len(self._folded) + extra]
            fold(part, self._taps, self._folded)
            yield self._transform(len(part) - extra)


class Channelizer(FilterBank):
    """Splits rows of wideband samples into N channels."""

    def __init__(self, channels: int) -> None:
        prototype = prototype_filter(channels)
        super().__init__(prototype.reshape(TAPS, channels))
        #: The column of `blocks` that holds each channel.
        self.columns = (np.arange(channels) - channels // 2) % channels
        #: The noise bandwidth of a channel, in channel widths.
        self.noise_width = float(channels * prototype @ prototype)
        at_border = prototype @ np.exp(1j * np.pi * np.arange(len(prototype)) / channels)
        #: The share of its SNR that a narrow signal keeps at the worst place, a channel's border.
        self.worst_gain = float(abs(at_border) ** 2 / self.noise_width)

    def power(self, rows: NDArray[np.complex64]) -> NDArray[np.float64]:
        """The mean power of each channel, in rising frequency."""
        power = np.zeros(len(self.columns))
        for block in self.blocks(rows):
            _add_power(block, self.columns, 1 / (len(rows) - TAPS + 1), power)
        return power
