"""When within a slot a signal was on, and what band it occupied, from the slot's spectrogram."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from policy import lanes
from policy.compiling import inner, kernel
from policy.interfaces import Indices
from receiver.emissions.sightings import CHANNEL, KEYING_SYMBOLS, SIGHTING, Records

Singles = NDArray[np.float32]

# The occupied bandwidth leaves this share of the power outside at each edge.
_OUTSIDE_SHARE = 0.005
# A row or a column is part of the signal if it stands this many standard deviations over the noise,
# and has this share of the strongest one's power, below which lies the filters' own spill.
_SIGMAS, _LEAST_ROW_SHARE, _LEAST_COLUMN_SHARE = 2.0, 1e-2, 1e-3
# A stretch must stand out by this much more in all, since the noise of few bins is skewed.
_BURST_SIGMAS = 8.0
# A burst of up to this share of a slot is brief.
_BRIEF_SHARE = 0.25
# Columns are taken this many at a time. No spectrogram has fewer.
_WIDTH = 16
_FLOOR, _EXCESS, _WEIGHT = range(3)


class Scratch(NamedTuple):
    """Room for `refine` to work in."""

    by_column: Singles
    by_row: Singles
    #: Where stretches begin and end.
    bounds: Indices

    @classmethod
    def of(cls, rows: int, columns: int) -> Self:
        by_column, by_row = np.zeros((3, columns), np.float32), np.zeros(rows, np.float32)
        return cls(by_column, by_row, np.zeros((rows + 1, 2), np.int64))


@inner
def _stretches(
    excess: Singles, low: int, high: int, sigma: float, share: float, hold: int, found: Indices
) -> int:
    """Lists first and end, found by a CUSUM test and joined over gaps of up to `hold`.

    A signal too weak for most of its power to show so is taken to fill them all.
    """
    level, total = _SIGMAS * sigma, 0.0
    for i in range(low, high):
        level, total = max(level, share * excess[i]), total + excess[i]
    count, inside, first, end, score, best = 0, 0.0, low, low, 0.0, 0.0
    for i in range(low, high + 1):
        score += excess[i] - level if i < high else -1e300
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
        found[0, 0], found[0, 1], count = low, high, 1
    return count


@inner
def _measure_columns(
    power: Singles, low: int, high: int, start: int, stop: int, by_column: Singles
) -> None:
    """Each column's excess: its mean over some rows, less its floor, in units of that."""
    for group in range(low, high, _WIDTH):
        j = min(group, power.shape[1] - _WIDTH)
        sums = lanes.load(power, (start, j), _WIDTH)
        for r in range(start + 1, stop):
            sums = sums + lanes.load(power, (r, j), _WIDTH)
        floor = lanes.load(by_column, (_FLOOR, j), _WIDTH)
        lanes.store(by_column, (_EXCESS, j), sums / (floor * (stop - start)) - 1)


@inner
def _measure_rows(
    power: Singles, low: int, high: int, by_column: Singles, by_row: Singles
) -> float:
    """Each row's excess, weighed by the signal's own spectrum so that a narrow one is not lost.

    Returns the sum of the squares of the weights, which themselves sum to 1.
    """
    total = squares = 0.0
    for j in range(low, high):
        total += max(by_column[_EXCESS, j], 1e-9)
    for r in range(len(power)):
        by_row[r] = -1
    for group in range(low, high, _WIDTH):
        first = min(group, power.shape[1] - _WIDTH)
        for j in range(_WIDTH):
            by_column[_WEIGHT, j] = 0
        for j in range(group, min(group + _WIDTH, high)):
            weight = max(by_column[_EXCESS, j], 1e-9) / total
            by_column[_WEIGHT, j - first] = weight / by_column[_FLOOR, j]
            squares += weight * weight
        weights = lanes.load(by_column, (_WEIGHT, 0), _WIDTH)
        for r in range(len(power)):
            by_row[r] += lanes.total(weights * lanes.load(power, (r, first), _WIDTH))
    return squares


@inner
def _join(sightings: Records, first: int, count: int, brief_s: float) -> bool:
    """Whether the sighting at `count` has been made part of one from `first` on.

    A brief burst has a ragged spectrum. Its parts show by coinciding, and by lying close.
    """
    part = sightings[count]
    part_s = part.end_s - part.start_s
    for i in range(first, count if part_s <= brief_s else first):
        other = sightings[i]
        other_s = other.end_s - other.start_s
        widest_hz = max(other.high_hz - other.low_hz, part.high_hz - part.low_hz)
        coincide = max(other.start_s, part.start_s) < min(other.end_s, part.end_s)
        if (other_s <= brief_s) & coincide & (part.low_hz - other.high_hz < widest_hz):
            other.start_s = min(other.start_s, part.start_s)
            other.end_s = max(other.end_s, part.end_s)
            energy = other.power * other_s + part.power * part_s
            other.power = energy / (other.end_s - other.start_s)
            other.high_hz, other.noise = part.high_hz, other.noise + part.noise
            return True
    return False


@kernel
def refine(
    channels: Records,
    sightings: Records,
    signals: int,
    count: int,
    power: Singles,
    covered: Indices,
    origin_hz: float,
    bin_hz: float,
    zero_s: float,
    error: float,
    gain: float,
    by_column: Singles,
    by_row: Singles,
    bounds: Indices,
) -> int:
    """Replace those of the first `signals` that lie in the `covered` channels by their bursts.

    Each is left with no length, and its bursts follow the `count` sightings. Returns the new count.
    Column j begins j bins above `origin_hz`, and row r begins r / `bin_hz` after `zero_s`. `error`
    is the variance of one cell, and `gain` what the channels' levels have been multiplied by.
    """
    # A plain 0 would have its own copy of each inner function compiled.
    top: Any = np.int64(0)
    rows, columns = power.shape
    for i in range(signals):
        signal = sightings[i]
        start_s, end_s = signal.start_s, signal.end_s
        if (signal.first < covered[0]) | (signal.last > covered[-1]) | (end_s <= start_s):
            continue
        first = end = max(int((signal.low_hz - origin_hz) / bin_hz), 0)
        for c in range(signal.first, signal.last + 1):
            done, end = end, min(math.ceil((channels[c].high_hz - origin_hz) / bin_hz), columns)
            density = channels[c].noise / gain / (channels[c].high_hz - channels[c].low_hz)
            for j in range(done, end):
                by_column[_FLOOR, j] = density * bin_hz
        if end <= first or not signal.noise > 0:
            continue
        signal.end_s = start_s
        _measure_columns(power, first, end, top, rows, by_column)
        squares = _measure_rows(power, first, end, by_column, by_row)
        sigma, hold = math.sqrt(error * squares), int(KEYING_SYMBOLS * squares) + 1
        for b in range(_stretches(by_row, top, rows, sigma, _LEAST_ROW_SHARE, hold, bounds)):
            start, stop = bounds[b, 0], bounds[b, 1]
            if stop - start < rows:
                _measure_columns(power, first, end, start, stop, by_column)
            excess, floor = by_column[_EXCESS], by_column[_FLOOR]
            sigma = math.sqrt(error / (stop - start))
            # With a hold of every column, there is one stretch. It takes the first burst's place.
            _stretches(excess, first, end, sigma, _LEAST_COLUMN_SHARE, columns, bounds)
            low, high, total = bounds[0, 0], bounds[0, 1], 0.0
            for j in range(low, high):
                total += excess[j] * floor[j]
            outside = excess[low] * floor[low]
            while low + 1 < high and outside < _OUTSIDE_SHARE * total:
                low += 1
                outside += excess[low] * floor[low]
            outside = excess[high - 1] * floor[high - 1]
            while low + 1 < high and outside < _OUTSIDE_SHARE * total:
                high -= 1
                outside += excess[high - 1] * floor[high - 1]
            burst = sightings[count]
            burst.first, burst.last = signal.first, signal.last
            burst.power, burst.noise = total * gain, 0.0
            for j in range(low, high):
                burst.noise += floor[j] * gain
            burst.start_s = max(zero_s + start / bin_hz, start_s) if start else start_s
            burst.end_s = min(zero_s + stop / bin_hz, end_s) if stop < rows else end_s
            burst.low_hz, burst.high_hz = origin_hz + low * bin_hz, origin_hz + high * bin_hz
            if burst.end_s > burst.start_s:
                count += not _join(sightings, signals, count, _BRIEF_SHARE * (end_s - start_s))
    return count


def _compile() -> None:
    listed, scratch = (np.zeros(0, CHANNEL), np.zeros(0, SIGHTING), 0, 0), Scratch.of(0, 0)
    refine(*listed, scratch.by_column, np.zeros(0, np.int64), 0.0, 0.0, 0.0, 0.0, 0.0, *scratch)


_compile()
