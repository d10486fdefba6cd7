"""How much more a tuner's noise varies than Gaussian noise would, as impulsive noise does."""

import math

import numpy as np
from numpy.typing import NDArray

from receiver.dsp.grid import Grid
from receiver.recovery.noise.quiet import STEP

# Rows are compared over groups of this many bins, and this many rows of a dwell suffice.
_GROUP, _ROWS = 16, 9
_FEWEST_CHANGES = 64
# Beyond this many times the variance, what is uneven in time is left for the detector to find.
_MOST = 3.0
# It is measured in every dwell at first, and then remembers as many measurements.
_MEMORY = 16
_GAUSSIAN_MEDIAN = 0.6745


class Dispersion:
    """From the median change between one row and the next, which a few pulses do not move."""

    def __init__(self, grid: Grid) -> None:
        start = grid.margin + grid.bins // 8
        self._passband = slice(start, start + grid.bins * 3 // 4 // _GROUP * _GROUP)
        self._expected = _GAUSSIAN_MEDIAN**2 * grid.error / _GROUP / 2
        self._dwells, self._measured, self._mean = 0, 0, 1.0
        #: The factor on the variance of a tile that is several bins wide.
        self.factor = 1.0

    def learn(self, power: NDArray[np.float32], floor: float) -> bool:
        """Whether the factor has changed. `floor` is the logarithm of a bin's noise, if known."""
        self._dwells += 1
        rows = power[:_ROWS, self._passband]
        if (self._measured >= _MEMORY and self._dwells % _MEMORY) or not rows.size:
            return False
        groups = rows.reshape(len(rows), -1, _GROUP).sum(axis=2)
        groups = groups[:, groups.mean(axis=0) < _GROUP * math.exp(floor + STEP)]
        if groups[1:].size < _FEWEST_CHANGES:
            return False
        self._measured += 1
        changes = np.abs(groups[1:] - groups[:-1]) / (groups[1:] + groups[:-1] + 1e-38)
        measured = min(float(np.median(changes)) ** 2 / self._expected, 2 * _MOST)
        self._mean += (measured - self._mean) / min(self._measured + 1, _MEMORY)
        # In steps of a quarter, so that chance leaves Gaussian noise at 1.
        factor, before = min(max(int(4 * self._mean) / 4, 1.0), _MOST), self.factor
        self.factor = factor
        return factor != before
