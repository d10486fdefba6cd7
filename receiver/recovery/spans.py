"""Where channels lie among the bins of a tuning, and what the cells' floor comes to in each."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from policy.interfaces import Floats, Indices
from receiver.dsp.grid import Grid
from receiver.frontends.interfaces import Band
from receiver.recovery.interfaces import Mask


class Spans(NamedTuple):
    """Each channel's edges, in columns; and the first and last column that it touches.

    A bin counts even if most of it is outside, as a signal just inside may fall there.
    """

    low: Floats
    high: Floats
    first: Indices
    last: Indices
    #: Whether the channel lies within the radio's analog filter.
    passed: Mask

    def of(self, channels: Indices) -> "Spans":
        return self if len(channels) == len(self.low) else Spans._make(a[channels] for a in self)


def spans_of(band: Band, grid: Grid, center_hz: float, channels: Indices) -> Spans:
    if grid.margin and band.centers_hz and band.widths_hz:
        centers = np.array([band.centers_hz[c] - center_hz for c in channels.tolist()])
        widths = np.array([band.widths_hz[c] for c in channels.tolist()]) / grid.bin_hz
        centers /= grid.bin_hz
    else:
        widths = np.full(len(channels), grid.bins / band.channels)
        centers = (channels - band.channels // 2) * widths
    reach = (band.stream.heard_hz or math.inf) / 2 / grid.bin_hz if grid.margin else math.inf
    passed = (np.abs(centers) + widths / 2 <= reach + 0.5) | (reach >= grid.bins / 2)
    low, high = (
        (grid.center_column + centers + side * widths / 2).clip(-0.5, grid.columns - 0.5)
        for side in (-1, 1)
    )
    first, last = np.floor(low + 0.501).astype(np.int64), np.ceil(high - 0.501).astype(np.int64)
    return Spans(low, high, first, last, passed)


@njit("f4[::1](f8[::1], i8, i8, i8)", cache=True, error_model="numpy")
def column_floors(log_floor: Floats, columns: int, first: int, size: int) -> NDArray[np.float32]:
    """Interpolates between the cells, each of `size` columns, of which cell 0 starts at `first`."""
    cells, levels = len(log_floor), np.exp(log_floor)
    floors, middle = np.empty(columns, np.float32), first + size // 2
    # An even cell's middle lies between two columns.
    late = (1 - size % 2) / 2
    cell, into = divmod(-middle % (cells * size), size)
    for j in range(columns):
        above = cell + 1 if cell + 1 < cells else 0
        floors[j] = levels[cell] + (levels[above] - levels[cell]) * (into + late) / size
        cell, into = (cell, into + 1) if into + 1 < size else (above, 0)
    return floors


@njit("f8[::1](f4[::1], f8[::1], f8[::1], i8[::1], i8[::1])", cache=True)
def channel_sums(
    by_column: NDArray[np.float32], low: Floats, high: Floats, first: Indices, last: Indices
) -> Floats:
    """A bin on a channel's edge counts by the share of it that is inside."""
    sums = np.zeros(len(low))
    for i in range(len(low)):
        for j in range(first[i], last[i] + 1):
            sums[i] += by_column[j] * (min(j + 0.5, high[i]) - max(j - 0.5, low[i]))
    return sums


@njit("f8[::1](f8[::1], i8[::1], i8[::1], i8, i8)", cache=True)
def channel_maxima(by_cell: Floats, first: Indices, last: Indices, start: int, size: int) -> Floats:
    """The largest value among each channel's cells. Cell 0 has `size` columns from `start`."""
    maxima = np.zeros(len(first))
    for i in range(len(first)):
        # The bins on its edges are mostly its neighbours'.
        inset = 1 if last[i] - first[i] > 1 else 0
        for cell in range(
            (first[i] + inset - start) // size, (last[i] - inset - start) // size + 1
        ):
            maxima[i] = max(maxima[i], by_cell[cell % len(by_cell)])
    return maxima
