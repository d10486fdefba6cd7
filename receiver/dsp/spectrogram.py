"""The power of IQ samples by time and frequency, from a short polyphase filter bank."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from receiver.dsp.channelizer import FilterBank, low_pass
from receiver.dsp.grid import ROW_TAPS, Grid

# The -6 dB point, in bins, at which the bins' responses add up to a constant within 0.05 dB.
_CUTOFF = 0.62


@njit("void(f4[:, ::1], i8, i8, f4[:, ::1])", cache=True, fastmath=True)
def _square(spectra: NDArray[np.float32], bins: int, first: int, out: NDArray[np.float32]) -> None:
    """Column j of `out` gets the power of FFT bin (first + j) modulo `bins`."""
    for m in range(len(spectra)):
        values, column = spectra[m], 0
        while column < out.shape[1]:
            start = (first + column) % bins
            count = min(bins - start, out.shape[1] - column)
            source, target = values[2 * start :], out[m, column:]
            for i in range(count):
                target[i] = source[2 * i] ** 2 + source[2 * i + 1] ** 2
            column += count


class Analyser:
    """A row's bins add up to the power of its samples."""

    def __init__(self, grid: Grid) -> None:
        prototype = low_pass(grid.bins, ROW_TAPS, _CUTOFF)
        prototype /= np.sqrt(grid.bins * prototype @ prototype)
        self._grid, self._bank = grid, FilterBank(prototype.reshape(ROW_TAPS, grid.bins))

    def power(self, samples: NDArray[np.complex64]) -> NDArray[np.float32]:
        """Rows by the grid's columns. Samples past the last whole row are left out."""
        grid = self._grid
        rows = samples[: len(samples) // grid.bins * grid.bins].reshape(-1, grid.bins)
        power, done = np.empty((len(rows) - ROW_TAPS + 1, grid.columns), np.float32), 0
        for block in self._bank.blocks(rows):
            _square(
                block.view(np.float32), grid.bins, -grid.center_column % grid.bins, power[done:]
            )
            done += len(block)
        return power
