"""Turns a spectrogram into one observation for each cell, from the gaps within it if it has any."""

import math

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

from policy.interfaces import Floats, Indices
from receiver.recovery.noise.quiet import DEEP_FALL, SIGMAS, quiet_level, spread_of

# Rows are judged quiet or not over this many parts of the band.
_REGIONS = 8
# Quiet rows are a gap if they hold under this share of the mean power.
_GAP_SHARE = 0.7
# A gap lies deep under the floor at these log odds.
_DEEP_LOG_ODDS = math.log(1e7)


@register_jitable(fastmath=True)
def _row_sum(row: NDArray[np.float32]) -> float:
    total = np.float32(0)
    for i in range(len(row)):
        total += row[i]
    return float(total)


@njit("void(f4[::1], i8, i8, i8[::1], f8[::1])", cache=True)
def _means(
    spectrum: NDArray[np.float32], first: int, size: int, cells: Indices, means: Floats
) -> None:
    for i in range(len(cells)):
        start = first + cells[i] * size
        means[i] = max(_row_sum(spectrum[start : start + size]) / size, 1e-38)


@njit(
    "UniTuple(f8, 2)(f4[:, ::1], f8[::1], i8, i8, i8[::1], i8,"
    " f8[:, ::1], f8[::1], f8[::1], f8, f8, f8)",
    cache=True,
    error_model="numpy",
)
def _use_gaps(
    power: NDArray[np.float32],
    means: Floats,
    first: int,
    size: int,
    cells: Indices,
    region: int,
    saved: Floats,
    floor: Floats,
    levels: Floats,
    sigma: float,
    bias: float,
    depth: float,
) -> tuple[float, float]:
    """Cell c is the `size` columns from first + c * size. `saved` sums its gaps, and their rows.

    Returns how far a deep gap lies under the finite parts of `floor`, and its rows; or zeros.
    """
    rows, fall, deep_rows = len(power), 0.0, 0.0
    for start in range(0, len(cells), region):
        end = min(start + region, len(cells))
        # Cells that were not observed hold zeros, and add nothing.
        low, high = first + cells[start] * size, first + (cells[end - 1] + 1) * size
        highest, lowest = 0.0, np.inf
        for i in range(start, end):
            highest += _GAP_SHARE * means[i] * size
        for r in range(rows):
            levels[r] = _row_sum(power[r, low:high]) + 1e-38
            lowest = min(lowest, levels[r])
        if not lowest < highest:
            continue
        for r in range(rows):
            levels[r] = math.log(levels[r])
        level = quiet_level(levels, sigma, bias, depth)[0]
        if not math.exp(level) < highest:
            continue
        total, count, gap_rows = 1e-38, 0, 0
        for i in range(start, end):
            c, gap_sum, gap_rows = cells[i], 0.0, 0
            for r in range(rows):
                if levels[r] < level + SIGMAS * sigma:
                    gap_sum += _row_sum(power[r, first + c * size :][:size]) / size
                    gap_rows += 1
            saved[0, c] += gap_sum
            saved[1, c] += gap_rows
            if floor[c] < np.inf:
                total += gap_sum * math.exp(-floor[c])
                count += gap_rows
            # Gaps are saved up until they are as long as a dwell, and so as precise.
            if saved[1, c] >= rows:
                means[i] = min(means[i], saved[0, c] / saved[1, c])
                saved[0, c] = saved[1, c] = 0
        # The log-likelihood ratio of a Gamma mean, against one that is only just deep.
        excess, samples = math.log(total / max(count, 1)) + DEEP_FALL, count / region / sigma**2
        if excess < 0 and samples * (math.expm1(excess) - excess) > _DEEP_LOG_ODDS:
            fall, deep_rows = max(fall, DEEP_FALL - excess), max(deep_rows, gap_rows)
    return fall, deep_rows


class Gaps:
    def __init__(self, cells: int, first_column: int, cell_bins: int, independence: float) -> None:
        self._place = first_column, cell_bins
        self._region = -(-cells // _REGIONS)
        self._spread = spread_of(self._region * cell_bins * independence)
        self._saved = np.zeros((2, cells))

    def means(self, spectrum: NDArray[np.float32], cells: Indices) -> Floats:
        """The mean power of a bin in each of `cells`. `spectrum` is the mean of the rows."""
        _means(spectrum, *self._place, cells, means := np.empty(len(cells)))
        return means

    def observe(
        self,
        power: NDArray[np.float32],
        spectrum: NDArray[np.float32],
        cells: Indices,
        floor: Floats,
    ) -> tuple[Floats, tuple[float, float]]:
        """The same, or that of a cell's gaps; and a deep gap's depth under `floor`, and rows."""
        means = self.means(spectrum, cells)
        if len(power) == 1:
            return means, (0.0, 0.0)
        (first, size), room = self._place, np.empty(len(power))
        rest = self._region, self._saved, floor, room, *self._spread[:3]
        return means, _use_gaps(power, means, first, size, cells, *rest)
