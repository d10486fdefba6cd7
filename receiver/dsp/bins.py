"""From fine bins to the cells that follow the noise floor, and to a plan's channels."""

import numpy as np
from numba import njit

from policy.interfaces import Floats


@njit("f8[::1](f8[::1], i8, i8, i8)", cache=True)
def cell_means(power: Floats, cells: int, spike_start: int, spike_stop: int) -> Floats:
    """The spike's bins count as their neighbours do. The first cell straddles both band edges."""
    size, means = len(power) // cells, np.zeros(cells)
    beside_spike = (power[spike_start - 1] + power[spike_stop]) / 2
    for b in range(len(power)):
        level = beside_spike if spike_start <= b < spike_stop else power[b]
        means[(b + size // 2) // size % cells] += level / size
    return means


@njit("f8[::1](f8[::1], i8)", cache=True)
def bin_levels(cell_levels: Floats, size: int) -> Floats:
    """Interpolates in dB, as skirts fall, to `size` bins a cell."""
    cells = len(cell_levels)
    levels = np.empty(cells * size)
    for cell in range(cells):
        level = cell_levels[cell]
        step = (cell_levels[(cell + 1) % cells] / level) ** (1 / size)
        for b in range(cell * size, (cell + 1) * size):
            levels[b] = level
            level *= step
    return levels


@njit("f8[:, ::1](f8[:, ::1], f8[::1], f8[::1])", cache=True)
def channel_means(by_bin: Floats, low: Floats, high: Floats) -> Floats:
    """Each row's mean over each channel, then a row of how many bins that took.

    `low` and `high` are the channels' edges, in bins from the centre. A bin counts even if most of
    it is outside, as a signal just inside may fall there.
    """
    rows, bins = by_bin.shape
    means = np.zeros((rows + 1, len(low)))
    for c in range(len(low)):
        first = min(max(round(low[c]) + bins // 2, 0), bins - 1)
        last = min(max(round(high[c]) + bins // 2, 0), bins - 1)
        means[rows, c] = last + 1 - first
        for row in range(rows):
            for b in range(first, last + 1):
                means[row, c] += by_bin[row, b] / means[rows, c]
    return means
