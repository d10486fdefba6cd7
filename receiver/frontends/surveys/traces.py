"""Reads lines of frequency and level: an analyser's trace, or rtl_power_fftw's blocks of them."""

import re
from collections.abc import Iterator

import numpy as np

from receiver.frontends.surveys.rows import MOST_BINS, Row, SurveyError, filled, number, records
from receiver.frontends.surveys.stamps import find_stamp
from receiver.frontends.surveys.sweeps import Hop, Survey, join
from receiver.frontends.surveys.tables import FREQUENCY_NAME, LABEL_NAME
from receiver.notices import notice

_UNITS_HZ = {"Hz": 1.0, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9}
_Point = tuple[Row, float, float]


def _point(row: Row, width: int = 2) -> _Point | None:
    if len(cells := row.labels()) < 2 or (len(cells) > width and filled(cells) > width):
        return None
    hz, level = number(cells[0]), number(cells[1])
    # Cut to 4, a level of 45 would pass for idle.
    level = np.nan if row.open_ended and cells[1].strip().isdigit() else level
    return (row, hz, level) if hz is not None and level is not None and 0 <= hz < 1e12 else None


def _hops(points: Iterator[_Point], unit_hz: float, direction: float) -> Iterator[Hop]:
    """A hop ends where the frequency turns back, or at the comments that date the next."""
    point = next(points, None)
    while point:
        first, frequencies, levels = point[0], [point[1]], [point[2]]
        while (point := next(points, None)) and len(levels) <= MOST_BINS:
            if direction * (point[1] - frequencies[-1]) < 0 or find_stamp(point[0].comments):
                break
            frequencies.append(point[1])
            levels.append(point[2])
        centers_hz, stamp = np.array(frequencies) * unit_hz, find_stamp(first.comments)
        yield Hop(first.line, stamp, centers_hz[0], centers_hz, np.array(levels))


def read(sample: list[Row], rows: Iterator[Row]) -> Survey | None:
    # Several traces side by side are known too, so that they are refused and not read as a table.
    points = [point for row in sample if (point := _point(row, width=5))]
    if len(points) < 2 or points[-1][0] not in sample[-2:]:
        return None
    first, (_, frequencies, levels) = points[0][0], map(np.array, zip(*points, strict=True))
    above = [row.cells for row in sample[: sample.index(first)]]
    headings = [c[0] for c in above if filled(c) == 2 and not re.match(r"\s*-?\d", c[1])]
    name = ["", *headings, *re.findall(r"(?i)#\W*(freq.*?hz)", first.comments)][-1].strip().lower()
    steps = np.diff(frequencies)
    step = float(np.median(steps))
    ordered = np.mean((steps * step > 0) | (frequencies[1:] == frequencies[0])) >= 0.9 and step != 0
    counts = first.cells[0].strip().isdigit() and set(steps) <= {0, 1}
    in_hz = abs(step) > 1000 or (abs(step) >= 100 and frequencies.max() >= 1e7)
    in_mhz = not counts and frequencies.min() >= 10 and frequencies.max() <= 2e4
    paired = _point(first) and (levels < 0).all() and not (counts and frequencies[0] <= 1)
    swept = ordered and len(points) >= 10 and (in_hz or in_mhz) and not set(levels) <= {0, 1}
    if not FREQUENCY_NAME.fullmatch(name) and (LABEL_NAME.fullmatch(name) or not (paired or swept)):
        return None
    if not ordered:
        raise SurveyError("lists frequencies out of order; sort each sweep by frequency")
    named = (unit for unit in _UNITS_HZ if unit.lower() in re.findall("[kmg]?hz", name))
    if not (unit := next(named, "Hz" if in_hz else "MHz" if in_mhz else None)):
        raise SurveyError("does not name its first column; add a heading like kHz,dB or time,dB")
    notice(f"the survey is taken as a list of levels at frequencies in {unit}")
    hops = _hops(records(rows, _point, "a frequency and one level"), _UNITS_HZ[unit], step)
    return join(hops, round(abs(step) * _UNITS_HZ[unit], 3))
