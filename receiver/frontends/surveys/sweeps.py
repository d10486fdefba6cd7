"""What every survey is read into, and how a log's hops are joined into sweeps."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from policy.interfaces import Floats
from receiver.frontends.surveys.rows import MOST_BINS, SurveyError

# The layout, the floor and the pace come from this many cells, which are read ahead.
HEAD_CELLS = 1 << 21
# What a row costs beyond its cells, so that narrow files do not read further ahead.
_ROW_CELLS = 32
_LEAST_HEAD_SWEEPS = 4
_MOST_HOPS = 1 << 14
#: The date and the time, as written.
Stamp = tuple[str, str]


class Sweep(NamedTuple):
    line: int
    values: Floats
    stamp: Stamp | None = None


class Hop(NamedTuple):
    line: int
    stamp: Stamp | None
    #: Tells it from the other hops of its sweep.
    start_hz: float
    centers_hz: Floats
    #: None for a failed hop, and for a short row, which does not tell which levels it lacks.
    levels: Floats | None


@dataclass(frozen=True, slots=True)
class Survey:
    head: list[Sweep]
    #: None where the head is the whole file.
    rest: Iterator[Sweep] | None
    #: Each value's centre, in any order, and a bin's width.
    centers_hz: Floats | None = None
    bin_hz: float | None = None
    #: Whether it is a log, whose values are always levels, rather than a table.
    logged: bool = False
    #: How many bins each hop has, if all have as many.
    hop_bins: int | None = None


def read_ahead(sweeps: Iterator[Sweep], cells: int) -> tuple[list[Sweep], Iterator[Sweep] | None]:
    """The head and the rest of sweeps that are about so many cells each."""
    count = max(HEAD_CELLS // (cells + _ROW_CELLS) + 1, _LEAST_HEAD_SWEEPS)
    head = list(itertools.islice(sweeps, count))
    return head, sweeps if len(head) == count else None


def _read_band(hops: Iterator[Hop]) -> list[Hop]:
    """Enough hops to show the whole band."""
    head, visits, cells, bins = [], dict[float, int](), 0, 0
    for hop in hops:
        head.append(hop)
        visits[hop.start_hz] = visit = visits.get(hop.start_hz, 0) + 1
        cells += len(hop.centers_hz) + _ROW_CELLS
        bins += len(hop.centers_hz) * (visit == 1)
        if bins > MOST_BINS or len(visits) > _MOST_HOPS:
            limit = f"the limit of {MOST_BINS:,} bins or {_MOST_HOPS:,} hops"
            raise SurveyError(f"line {hop.line} takes a sweep over {limit}; use wider bins")
        if cells > HEAD_CELLS and visit >= _LEAST_HEAD_SWEEPS:
            break
    # Sorted so, each hop's rows stand together, with the same times as another hop's.
    groups = itertools.islice(itertools.groupby(head, lambda hop: hop.start_hz), len(visits) + 1)
    runs = [{hop.stamp for hop in run} for _, run in groups]
    if len(runs) == len(visits) and any(len(a & b) > 1 for a, b in itertools.pairwise(runs)):
        raise SurveyError("is sorted by frequency, which parts its sweeps; sort it by time")
    return head


def _opener(head: list[Hop], count: int) -> float | None:
    """The hop that sweeps begin with, or None if there is one hop or they come in any order."""
    starts = [hop.start_hz for hop in head]
    ticks = [i for i in range(1, len(head)) if head[i].stamp != head[i - 1].stamp]
    rounds = [starts[i : i + count] for i in range(0, len(head), count)]
    if all(len(set(r)) == len(r) for r in rounds) and len({r[0] for r in rounds}) > 1:
        # A fixed order that has lost a few rows looks shuffled, but each hop keeps its successor.
        successors = {pair for hops in rounds for pair in itertools.pairwise(hops)}
        if {i % count for i in ticks} == {0} or successors - {*itertools.pairwise(rounds[0] * 2)}:
            return None
    # A log may begin in mid-sweep. That shows where the time only ever changes at the lowest hop.
    first = min(starts) if {starts[i] for i in ticks} == {min(starts)} else starts[0]
    return first if count > 1 else None


def _join(hops: Iterable[Hop], band: dict[float, Floats], opener: float | None) -> Iterator[Sweep]:
    """Times do not mark sweeps, nor does a step down in frequency. Returning to a hop does."""
    *firsts, size = itertools.accumulate(map(len, band.values()), initial=0)
    places, unknown = dict(zip(band, firsts, strict=True)), np.full(size, np.nan)
    sweep, last, seen = None, None, set[float]()
    for hop, following in itertools.pairwise(itertools.chain(hops, [None])):
        assert hop is not None
        line, stamp, start_hz, centers_hz, levels = hop
        if last is None or opener is None:
            begins = start_hz in seen
        elif start_hz == opener:
            begins = last.start_hz != opener or stamp != last.stamp
        elif begins := start_hz in seen:
            # A sweep that has lost its first hop goes on repeating; a stray repeat does not.
            upcoming = opener if following is None else following.start_hz
            stray = stamp == last.stamp and (upcoming == opener or start_hz == last.start_hz)
            begins = (upcoming in seen or upcoming == opener) and not stray
        if begins and sweep:
            yield sweep
        if begins or not sweep:
            sweep, seen = Sweep(line, unknown.copy(), stamp), set()
        known = band.get(start_hz, unknown[:0])
        if centers_hz is not known and not np.array_equal(centers_hz, known[: len(centers_hz)]):
            raise SurveyError(f"line {line} leaves the band that the log began with; split it")
        if levels is not None:
            target = sweep.values[places[start_hz] : places[start_hz] + len(levels)]
            if start_hz in seen:
                levels = np.maximum(*(np.where(np.isinf(v), np.nan, v) for v in (target, levels)))
            target[:] = levels
        seen.add(start_hz)
        last = hop
        if following is None:
            yield sweep


def join(hops: Iterator[Hop], bin_hz: float) -> Survey:
    ahead = _read_band(hops)
    longest_last = sorted(ahead, key=lambda hop: len(hop.centers_hz), reverse=True)[::-1]
    band = dict(sorted({hop.start_hz: hop.centers_hz for hop in longest_last}.items()))
    centers_hz = np.concatenate(list(band.values()))
    joined = _join(itertools.chain(ahead, hops), band, _opener(ahead, len(band)))
    head, rest = read_ahead(joined, len(centers_hz) + _ROW_CELLS * len(band))
    sizes = set(map(len, band.values()))
    return Survey(head, rest, centers_hz, bin_hz, True, sizes.pop() if len(sizes) == 1 else None)
