"""When within a slot a signal was on, and what band it occupied, from the slot's spectrogram."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from policy.interfaces import Floats

# The occupied bandwidth leaves this share of the power outside at each edge.
_OUTSIDE_SHARE = 0.005
# A row or a column is part of the signal if it stands this many standard deviations over the noise,
# and has this share of the strongest one's power, below which lies the filters' own spill.
_SIGMAS, _LEAST_ROW_SHARE, _LEAST_COLUMN_SHARE = 2.0, 1e-2, 1e-3
# A stretch must stand out by this much more in all, since the noise of few bins is skewed.
_BURST_SIGMAS = 8.0


@njit(cache=True, fastmath=False)
def _stretches(excess: Floats, sigma: float, least_share: float, hold: int) -> Floats:
    """Rows of first and end, found by a CUSUM test and joined over gaps of up to `hold`.

    A signal too weak for most of its power to show so is taken to fill them all.
    """
    size, level, total = len(excess), least_share * excess[0], 0.0
    for value in excess:
        level, total = max(level, least_share * value), total + value
    level = max(level, _SIGMAS * sigma)
    found, count, inside = np.empty((size + 1, 2)), 0, 0.0
    first, end, score, best = 0, 0, 0.0, 0.0
    for i in range(size + 1):
        score += excess[i] - level if i < size else -np.inf
        if score > best:
            best, end = score, i + 1
        elif score <= 0 or i - end >= hold:
            if best > _BURST_SIGMAS * sigma:
                inside += best + level * (end - first)
                if not count or first - found[count - 1, 1] > hold:
                    found[count, 0], count = first, count + 1
                found[count - 1, 1] = end
            first, score, best = i + 1, 0.0, 0.0
    if not count or 2 * inside < total:
        found[0, 0], found[0, 1], count = 0, size, 1
    return found[:count]


@njit(cache=True, error_model="numpy", fastmath=True)
def _excess(power: NDArray[np.float32], first: int, floor: Floats, start: int, stop: int) -> Floats:
    """Each column's mean over some rows, less its floor, in units of that."""
    excess = np.zeros(len(floor))
    for r in range(start, stop):
        row = power[r, first : first + len(floor)]
        for j in range(len(floor)):
            excess[j] += row[j]
    for j in range(len(floor)):
        excess[j] = excess[j] / (floor[j] * (stop - start)) - 1
    return excess


@njit("f8[:, ::1](f4[:, ::1], i8, f8[::1], f8, f8)", cache=True, error_model="numpy", fastmath=True)
def bursts(
    power: NDArray[np.float32], first: int, floor: Floats, error: float, gap: float
) -> Floats:
    """Of the columns from `first` that `floor` covers; `error` is the variance of one cell.

    Bursts are parted by more than `gap` over their bandwidth.
    A row for each: its first row and end; its first column and end; the power that it adds
    to a mean row; and the noise in its columns.
    """
    rows, columns = len(power), len(floor)
    # Rows are weighed by the signal's own spectrum, so that a narrow one is not lost.
    weights, by_row = _excess(power, first, floor, 0, rows), np.empty(rows)
    total = variance = 0.0
    for j in range(columns):
        weight = max(weights[j], 1e-9)
        total, variance, weights[j] = (
            total + weight,
            variance + error * weight**2,
            weight / floor[j],
        )
    for r in range(rows):
        row, weighed = power[r, first : first + columns], 0.0
        for j in range(columns):
            weighed += weights[j] * row[j]
        by_row[r] = weighed - total
    hold = int(gap * variance / error / total**2) + 1
    times = _stretches(by_row, variance**0.5, _LEAST_ROW_SHARE, hold)
    found = np.empty((len(times), 6))
    for b in range(len(times)):
        start, stop = int(times[b, 0]), int(times[b, 1])
        excess = _excess(power, first, floor, start, stop)
        band = _stretches(excess, (error / (stop - start)) ** 0.5, _LEAST_COLUMN_SHARE, columns)
        low, high, signal, noise = int(band[0, 0]), int(band[0, 1]), 0.0, 0.0
        for j in range(low, high):
            excess[j] *= floor[j]
            signal += excess[j]
        outside = excess[low]
        while low + 1 < high and outside < _OUTSIDE_SHARE * signal:
            low += 1
            outside += excess[low]
        outside = excess[high - 1]
        while low + 1 < high and outside < _OUTSIDE_SHARE * signal:
            high -= 1
            outside += excess[high - 1]
        for j in range(low, high):
            noise += floor[j]
        found[b, 0], found[b, 1], found[b, 2], found[b, 3] = start, stop, first + low, first + high
        found[b, 4], found[b, 5] = signal, noise
    return found
