"""Reads the logs of rtl_power, soapy_power and hackrf_sweep.

A row is one hop: date, time, Hz low, Hz high, Hz step, samples, then a level for each bin.
"""

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from statistics import multimode
from typing import NamedTuple

import numpy as np

from policy.interfaces import Floats
from receiver.frontends.surveys.rows import MOST_BINS, Row, SurveyError, filled, number, numbers
from receiver.frontends.surveys.sweeps import HEAD_CELLS, ROW_CELLS, Survey, Sweep

_FIRST_LEVEL = 6
_LEAST_HEAD_SWEEPS = 3
_MOST_HOPS = 1 << 14


class _Tuning(NamedTuple):
    low_hz: float
    high_hz: float
    step_hz: float

    @property
    def bins(self) -> float:
        return (self.high_hz - self.low_hz) / self.step_hz


class _Hop(NamedTuple):
    line: int
    stamp: tuple[str, str]
    tuning: _Tuning
    levels: Floats
    #: How many of the levels come before any empty cells at the row's end.
    written: int
    open_ended: bool


@functools.lru_cache(maxsize=4096)
def _tuning(*cells: str) -> _Tuning | None:
    tuning = _Tuning(*(number(cell) or 0.0 for cell in cells))
    # A table's levels never reach a thousand.
    plausible = -1e12 < tuning.low_hz < tuning.high_hz < 1e12 and tuning.high_hz >= 1000
    return tuning if plausible and 1e-3 < tuning.step_hz < 1e12 else None


def _tuning_of(row: Row) -> _Tuning | None:
    return _tuning(*row.cells[2:5]) if len(row.cells) > _FIRST_LEVEL else None


def _in_other_units(row: Row) -> bool:
    """Whether a row is a hop with its edges in MHz or GHz, and perhaps its step too."""
    if len(row.cells) <= _FIRST_LEVEL + 1 or ":" not in row.cells[1]:
        return False
    low, high, step, samples = (number(cell) or 0.0 for cell in row.cells[2:_FIRST_LEVEL])
    if not (0 < low < high < 1e5 and step > 0 and samples >= 1 and samples % 1 == 0):
        return False
    spare = [
        filled(row.cells) - _FIRST_LEVEL - (high - low) * unit / step for unit in (1e6, 1e9, 1)
    ]
    return any(-0.5 < levels < 1.5 for levels in spare[: 2 if high >= 1000 else 3])


def is_log(sample: list[Row]) -> bool:
    if sample and all(map(_in_other_units, sample[-3:])):
        raise SurveyError(f"line {sample[-1].line} gives its frequencies in another unit; use Hz")
    # A table's heading may list frequencies, but gives no time before them.
    return any(_tuning_of(row) and not (number(row.cells[1]) or 0) > 1000 for row in sample[-3:])


def _is_heading(row: Row) -> bool:
    return sum(bool(cell.strip()) and number(cell) is not None for cell in row.cells[2:8]) < 3


def _hops(rows: Iterable[Row]) -> Iterator[_Hop]:
    titles = set()
    started = False
    for row in rows:
        cells = row.cells
        if (tuning := _tuning_of(row)) is None:
            if not started and _is_heading(row):
                titles.add(tuple(cells))
            # Logs that were joined repeat their titles.
            elif tuple(cells) not in titles and not (row.open_ended and len(cells) <= _FIRST_LEVEL):
                raise SurveyError(
                    f"line {row.line} does not start with date, time, Hz low, Hz high, Hz step and "
                    "samples, each in full and without thousands marks; correct or remove it"
                )
            continue
        started = True
        levels = numbers(row, _FIRST_LEVEL, len(cells) - _FIRST_LEVEL)
        if number(cells[5]) == 0:
            levels[:] = np.nan
        written = filled(cells) - _FIRST_LEVEL
        yield _Hop(row.line, (cells[0], cells[1]), tuning, levels, written, row.open_ended)


def _read_ahead(hops: Iterator[_Hop]) -> tuple[list[_Hop], bool]:
    """Enough hops to show the whole band, and whether they are all."""
    head, visits = [], Counter[_Tuning]()
    cells, bins, most_visits = 0, 0.0, 0
    for hop in hops:
        head.append(hop)
        visits[hop.tuning] += 1
        most_visits = max(most_visits, visits[hop.tuning])
        cells += len(hop.levels) + ROW_CELLS
        if visits[hop.tuning] == 1:
            bins += max(hop.tuning.bins, len(hop.levels) - 1)
        if bins > MOST_BINS or len(visits) > _MOST_HOPS:
            raise SurveyError(
                f"line {hop.line} takes a sweep over the limit of {MOST_BINS:,} bins "
                f"or {_MOST_HOPS:,} hops; survey with wider bins"
            )
        if cells > HEAD_CELLS and most_visits > _LEAST_HEAD_SWEEPS:
            return head, False
    return head, True


def _count_bins(hops: list[_Hop]) -> tuple[int, int]:
    """The bins in hops of one shape, and the values in a row of theirs."""
    tuning = hops[0].tuning
    # The step is rounded to 0.01 Hz.
    slack = 0.5 + tuning.bins * 0.005 / tuning.step_hz
    whole = [hop for hop in hops if not hop.open_ended or hop.written > tuning.bins - slack]
    if not any(hop.written > 0 for hop in whole):
        return max(1, round(tuning.bins)), round(tuning.bins) + 1
    values = max(multimode(hop.written for hop in whole if hop.written > 0))
    if values < tuning.bins - slack:
        # Where the last bins are always blank, only the empty cells show that they exist.
        values = max(values, min(round(tuning.bins), *(len(hop.levels) for hop in whole)))
    # rtl_power writes its last bin twice. With --crop it keeps up to two more than its range says.
    repeats = values - 1 >= max(1, tuning.bins - slack)
    if not -slack <= values - tuning.bins <= 3 + slack:
        raise SurveyError(
            f"line {hops[0].line} has {values:,} levels where its frequencies give "
            f"{tuning.bins:,.0f} bins; export the log with every digit and decimal points"
        )
    if repeats:
        ends = [hop.levels[values - 2 : values].tolist() for hop in whole if hop.written == values]
        repeats = 2 * sum(abs(last - copy) > 0.02 for last, copy in ends) < len(ends)
    return values - repeats, values


class _Layout:
    """Where each hop's levels go in a sweep."""

    def __init__(self, head: list[_Hop]) -> None:
        shapes = defaultdict(list)
        for hop in head:
            shapes[round(hop.tuning.bins), hop.tuning.step_hz].append(hop)
        self._places: dict[_Tuning, tuple[int, int, int]] = {}
        self.size, centers_hz, widths_hz = 0, [], []
        for hops in shapes.values():
            bins, values = _count_bins(hops)
            for tuning in sorted({hop.tuning for hop in hops}):
                low_hz, high_hz, step_hz = tuning
                if abs((high_hz - low_hz) / bins - step_hz) <= 0.005:
                    step_hz = (high_hz - low_hz) / bins
                offsets_hz = (np.arange(bins) - (bins - 1) / 2) * step_hz
                centers_hz.append((low_hz + high_hz) / 2 + offsets_hz)
                widths_hz.append(step_hz)
                self._places[tuning] = self.size, bins, values
                self.size += bins
        self.centers_hz = np.concatenate(centers_hz)
        self.bin_hz = float(np.median(widths_hz))

    def place(self, hop: _Hop, sweep: Floats, again: bool) -> None:
        if hop.tuning not in self._places:
            raise SurveyError(
                f"line {hop.line} leaves the band that the log began with; split the file there"
            )
        start, bins, values = self._places[hop.tuning]
        if hop.written > max(values, bins + 1):
            raise SurveyError(
                f"line {hop.line} has {hop.written:,} levels where its hop has {values:,}; "
                "correct or remove it"
            )
        levels = hop.levels[:bins]
        if len(levels) < bins:
            # A cut row ends in a number that may lack digits. In any other short row there is no
            # telling which levels are missing.
            levels = levels[: -1 if hop.open_ended else 0]
        target = sweep[start : start + len(levels)]
        if again:
            levels = np.maximum(*(np.where(np.isinf(v), np.nan, v) for v in (target, levels)))
        target[:] = levels


def _shuffled(head: list[_Hop], count: int) -> bool:
    """Whether every sweep has all `count` hops, but in an order of its own."""
    rounds = [[hop.tuning for hop in head[i : i + count]] for i in range(0, len(head), count)]
    if any(len(set(hops)) < len(hops) for hops in rounds) or len({r[0] for r in rounds}) == 1:
        return False
    # A fixed order that has lost a few rows looks the same, but each hop keeps its successor.
    successors = {pair for hops in rounds for pair in itertools.pairwise(hops)}
    usual = set(itertools.pairwise(rounds[0] * 2))
    changes = {i % count for i in range(1, len(head)) if head[i].stamp != head[i - 1].stamp}
    return changes == {0} or not successors <= usual


def _sorted_by_frequency(head: list[_Hop]) -> bool:
    """Whether each hop's rows stand together, with the same times as another hop's."""
    groups = [list(hops) for _, hops in itertools.groupby(head, lambda hop: hop.tuning)]
    if len(groups) > len({hop.tuning for hop in head}):
        return False
    stamps = [{hop.stamp for hop in hops} for hops in groups]
    return any(len(one & other) > 1 for one, other in itertools.pairwise(stamps))


def _opener(head: list[_Hop]) -> _Tuning | None:
    """The hop that sweeps begin with, or None if there is one hop or they come in any order."""
    tunings = [hop.tuning for hop in head]
    if (count := len(set(tunings))) == 1 or _shuffled(head, count):
        return None
    # A log may begin in mid-sweep. That shows where the time only ever changes at the lowest hop.
    dated = {hop.tuning for last, hop in itertools.pairwise(head) if hop.stamp != last.stamp}
    return min(tunings) if dated == {min(tunings)} else tunings[0]


def _sweeps(hops: Iterable[_Hop], layout: _Layout, opener: _Tuning | None) -> Iterator[Sweep]:
    """Times do not mark sweeps, nor does a step down in frequency. Returning to a hop does."""
    seen: set[_Tuning] = set()
    sweep, last = None, None
    for hop, following in itertools.pairwise(itertools.chain(hops, [None])):
        assert hop is not None
        if last is None or opener is None:
            begins = last is None or hop.tuning in seen
        elif hop.tuning == opener:
            begins = last.tuning != opener or hop.stamp != last.stamp
        else:
            # A sweep that has lost its first hop goes on repeating; a stray repeat does not.
            upcoming = opener if following is None else following.tuning
            stray = hop.stamp == last.stamp and (upcoming == opener or hop.tuning == last.tuning)
            begins = hop.tuning in seen and (upcoming in seen or upcoming == opener) and not stray
        if sweep is None or begins:
            if sweep is not None:
                yield sweep
            sweep = Sweep(hop.line, np.full(layout.size, math.nan), hop.stamp)
            seen.clear()
        layout.place(hop, sweep.values, hop.tuning in seen)
        seen.add(hop.tuning)
        last = hop
    if sweep is not None:
        yield sweep


def read_log(rows: Iterable[Row]) -> Survey:
    hops = _hops(rows)
    ahead, whole = _read_ahead(hops)
    if _sorted_by_frequency(ahead):
        raise SurveyError(
            "is sorted by frequency, which parts its sweeps; sort it by date and time"
        )
    layout = _Layout(ahead)
    sweeps = _sweeps(itertools.chain(ahead, hops), layout, _opener(ahead))
    head = []
    for sweep in sweeps:
        head.append(sweep)
        # Sweeps with few of their hops take more room than their rows did.
        full = len(head) * layout.size > 2 * HEAD_CELLS and len(head) > _LEAST_HEAD_SWEEPS
        if full or (not whole and sweep.line >= ahead[-1].line):
            return Survey(head, sweeps, layout.centers_hz, layout.bin_hz, logged=True)
    return Survey(head, None, layout.centers_hz, layout.bin_hz, logged=True)
