"""Sums of a spectrogram over tiles of every size. Sizes double from one to the next."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from policy.interfaces import Indices

Plane = NDArray[np.float32]


@njit(
    "void(f4[:, ::1], f4[::1], i8[::1], i8[::1], f4, f4[::1], f4[:, ::1], f4[:, ::1], f4[:, ::1])",
    cache=True,
    fastmath=True,
)
def _accumulate(
    power: Plane,
    inverse_floor: Plane,
    first: Indices,
    last: Indices,
    largest: np.float32,
    ratio: Plane,
    by_bin: Plane,
    sums: Plane,
    by_channel: Plane,
) -> None:
    for r in range(len(power)):
        row, before, after = power[r], by_bin[r], by_bin[r + 1]
        for j in range(len(ratio)):
            ratio[j] = min(row[j] * inverse_floor[j], largest)
        for j in range(len(ratio)):
            after[j] = before[j] + ratio[j]
        for i in range(len(first)):
            total = np.float32(0)
            for j in range(np.uint64(first[i]), np.uint64(last[i] + 1)):
                total += ratio[j]
            sums[r, i], by_channel[r + 1, i] = total, by_channel[r, i] + total


def running_sums(rows: int, columns: int) -> Plane:
    """Room for a table whose row r sums the first r rows of another."""
    table = np.empty((rows + 1, columns), np.float32)
    table[0] = 0
    return table


def accumulate(
    power: Plane, inverse_floor: Plane, first: Indices, last: Indices, largest: float
) -> tuple[Plane, Plane, Plane]:
    """Of the power over the floor: running sums by bin, sums by channel, and their running sums."""
    rows, columns = power.shape
    by_bin, by_channel = running_sums(rows, columns), running_sums(rows, len(first))
    ratio, sums = np.empty(columns, np.float32), np.empty((rows, len(first)), np.float32)
    _accumulate(power, inverse_floor, first, last, largest, ratio, by_bin, sums, by_channel)  # type: ignore[arg-type]
    return by_bin, sums, by_channel


@njit("void(f4[:, ::1], f4[:, ::1], i8, i4[:, :, ::1])", cache=True, fastmath=True)
def _peaks(below: Plane, spare: Plane, smallest: int, peaks: NDArray[np.int32]) -> None:
    """Sums are compared by their bits: a maximum of floats compiles to slow masked stores."""
    rows, (lengths, widths, columns) = len(below) - 1, peaks.shape
    # Tiles that are large enough begin and end only on every so many rows, or on the last ones.
    stride = max(smallest >> widths, 1)
    stride = stride if rows % stride == 0 and smallest & (smallest - 1) == 0 else 1
    for w in range(widths):
        if w:
            for r in range(0, rows + 1, stride):
                left, right, wider = below[r], below[r, 1 << (w - 1) :], spare[r]
                for j in range(len(right)):
                    wider[j] = left[j] + right[j]
            below, spare = spare, below
        for d in range(lengths):
            length = min(1 << d, rows)
            step, peak = max(length // 2, 1), peaks[d, w]
            for start in range(0, (rows - length + step) * (length << w >= smallest), step):
                top = min(start, rows - length)
                upper, lower = below[top], below[top + length]
                for j in range(columns):
                    peak[j] = max(peak[j], np.float32(lower[j] - upper[j]).view(np.int32))


def peaks(below: Plane, widths: int, smallest: int = 1) -> Plane:
    """Entry [d, w, j]: the largest sum over 2^d rows, or all, and the 2^w columns from j.

    `below` holds running sums, and is used up. Spans of rows overlap by half, and the last ends
    with the dwell. Tiles of fewer than `smallest` entries are left at 0, and those that would reach
    past the last column mean nothing.
    """
    found = np.zeros(((len(below) - 2).bit_length() + 1, widths, below.shape[1]), np.float32)
    _peaks(below, np.empty_like(below), smallest, found.view(np.int32))
    return found
