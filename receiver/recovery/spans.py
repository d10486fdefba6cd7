"""Where channels lie among the bins of a tuning, and what the cells' floor comes to in each."""

import copy
import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from policy.interfaces import Floats, Indices
from receiver.dsp.grid import Grid
from receiver.frontends.interfaces import Band
from receiver.recovery.interfaces import Mask


class Spans:
    """Each channel's edges, in columns; and whether it lies within the radio's analog filter."""

    def __init__(self, low: Floats, high: Floats, passed: Mask) -> None:
        self.low, self.high, self.passed, self.widths = low, high, passed, high - low
        #: The columns that it touches: a signal just inside may fall in one that is mostly outside.
        self.first = np.floor(low + 0.501).astype(np.int64)
        self.last = np.ceil(high - 0.501).astype(np.int64)
        self.bins = self.last + 1 - self.first
        self.least_bins, self.most_bins = int(self.bins.min()), int(self.bins.max())

    def of(self, channels: Indices) -> "Spans":
        if len(channels) == len(self.low):
            return self
        some = copy.copy(self)
        for name in ("low", "high", "passed", "widths", "first", "last", "bins"):
            setattr(some, name, getattr(self, name)[channels])
        return some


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
    return Spans(low, high, passed)


@njit("void(f8[::1], i8, i8, f4[::1])", cache=True, error_model="numpy")
def _interpolate(levels: Floats, first: int, size: int, floors: NDArray[np.float32]) -> None:
    cells, middle = len(levels), first + size // 2
    # An even cell's middle lies between two columns.
    late, before = (1 - size % 2) / 2, -middle % (cells * size)
    cell, into = before // size, before % size
    for j in range(len(floors)):
        above = cell + 1 if cell + 1 < cells else 0
        floors[j] = levels[cell] + (levels[above] - levels[cell]) * (into + late) * (1 / size)
        cell, into = (cell, into + 1) if into + 1 < size else (above, 0)


def column_floors(log_floor: Floats, grid: Grid) -> NDArray[np.float32]:
    """Interpolates between the cells."""
    floors = np.empty(grid.columns, np.float32)
    _interpolate(np.exp(log_floor), grid.first_cell_column, grid.cell_bins, floors)
    return floors


@njit("void(f4[::1], f8[::1], f8[::1], i8[::1], i8[::1], f8[::1])", cache=True)
def _sum_spans(
    by_column: NDArray[np.float32],
    low: Floats,
    high: Floats,
    first: Indices,
    last: Indices,
    sums: Floats,
) -> None:
    for i in range(len(low)):
        total = 0.0
        for j in range(np.uint64(first[i]), np.uint64(last[i] + 1)):
            total += by_column[j] * (min(j + 0.5, high[i]) - max(j - 0.5, low[i]))
        sums[i] = total


def channel_sums(by_column: NDArray[np.float32], spans: Spans) -> Floats:
    """A bin on a channel's edge counts by the share of it that is inside."""
    sums = np.empty(len(spans.low))
    _sum_spans(by_column, spans.low, spans.high, spans.first, spans.last, sums)
    return sums


@njit("void(f8[::1], b1[::1], i8[::1], i8[::1], f8[::1], i8, i8, f8[::1], b1[::1])", cache=True)
def _worst_cells(
    variance: Floats,
    cell_heard: Mask,
    first: Indices,
    last: Indices,
    widths: Floats,
    start: int,
    size: int,
    worst: Floats,
    heard: Mask,
) -> None:
    cells = len(variance)
    for i in range(len(first)):
        # The bins on its edges are mostly its neighbours'.
        inset, most = 1 if last[i] - first[i] > 1 else 0, 0.0
        for c in range((first[i] + inset - start) // size, (last[i] - inset - start) // size + 1):
            cell = c - cells if c >= cells else c
            most = max(most, variance[cell])
            heard[i] = heard[i] and cell_heard[cell] and variance[cell] < np.inf
        # The errors of a wide channel's cells partly average out.
        worst[i] = most / math.sqrt(max(widths[i] / size, 1.0))


def channel_doubts(variance: Floats, heard: Mask, spans: Spans, grid: Grid) -> tuple[Floats, Mask]:
    """From those of the cells: the variance of each channel's floor, and whether it is heard."""
    found = np.empty(len(spans.low)), spans.passed.copy()
    cells = grid.first_cell_column, grid.cell_bins
    _worst_cells(variance, heard, spans.first, spans.last, spans.widths, *cells, *found)
    return found
