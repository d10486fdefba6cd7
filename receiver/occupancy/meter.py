"""Sums a stream of decisions into `occupancy` messages."""

import math
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from msgspec import Struct

from receiver.bus.messages import SCHEMA_VERSION, Decision, Occupancy, Run
from receiver.occupancy.calls import IDLE, UNSENSED, Calls, Floats, Integers
from receiver.occupancy.kinds import CALLED_BUSY, busy_and_all, kinds_of
from receiver.occupancy.levels import LevelTotals
from receiver.occupancy.succession import OCTAVES, Observations, Stretches, Succession, octave
from receiver.status import Status

# Enough for NumPy to be quick, and few enough that summing them makes no slot late.
_CELLS_AT_ONCE = 8192


class _Copy(Struct, gc=False):
    """Whoever gets a decision may change its lists."""

    slot: int
    status: Status
    sensed: list[int]
    idle: list[int]
    busy: list[int]
    power_db: list[float | None]
    noise_db: list[float | None]


class _Interval:
    def __init__(self, number: int, first: Decision, channels: int) -> None:
        self.number, self.first, self.last = number, first, first
        self.statuses: Counter[Status] = Counter()
        self.kinds = np.zeros((4, channels), np.int64)
        self.sensed, self.idle, self.granted = np.zeros((3, channels), np.int64)
        self.levels, self.stretches = LevelTotals(channels), Stretches(channels)
        self.transitions = np.zeros((channels, 4 * OCTAVES), np.int64)


class OccupancyMeter:
    """Takes the decisions of `run`, in order. `number` gives a message its place in the sequence.

    Intervals begin at whole multiples of their length: on the clock if the run is dated, and else
    in the stream. A slot belongs to the one in which it starts. With a length of 0 there are none.
    """

    def __init__(self, run: Run, interval_s: float, number: Callable[[], int]) -> None:
        self._channels, self._slot_s = len(run.frequencies_hz), run.slot_s
        self._dated = run.clock in ("utc", "local")
        self._interval_ns, self._number = round(interval_s * 1e9), number
        self._succession = Succession(self._channels)
        self._interval: _Interval | None = None
        self._waiting: list[_Copy] = []
        self._granted: list[int] = []

    def follow(self, decision: Decision) -> list[Occupancy]:
        """The messages that come after a decision: most often none."""
        if not self._interval_ns:
            return []
        start_ns = decision.time_ns if self._dated else round(decision.offset_s * 1e9)
        number, messages = start_ns // self._interval_ns, []
        if self._interval and self._interval.number != number:
            messages.append(self._close(self._interval, decision.slot))
        interval = self._interval = self._interval or _Interval(number, decision, self._channels)
        interval.last = decision
        self._granted += decision.granted
        self._waiting.append(
            _Copy(
                decision.slot,
                decision.status,
                decision.sensed[:],
                decision.idle[:],
                decision.busy[:],
                decision.power_db[:],
                decision.noise_db[:],
            )
        )
        if len(self._waiting) * self._channels >= _CELLS_AT_ONCE:
            self._sum(interval)
        return messages

    def finish(self) -> list[Occupancy]:
        """The last interval, as far as it has come."""
        if not (interval := self._interval):
            return []
        self._sum(interval)
        self._succession.end(interval.stretches)
        return [self._close(interval, interval.last.slot)]

    def _sum(self, interval: _Interval) -> None:
        slots, self._waiting = self._waiting, []
        if not slots:
            return
        calls = Calls.of(slots, 0, np.empty(0), self._channels)
        interval.statuses.update(calls.statuses)
        interval.kinds += kinds_of(calls).sum(axis=0)
        interval.sensed += (calls.states != UNSENSED).sum(axis=0)
        interval.idle += (calls.states == IDLE).sum(axis=0)
        interval.granted += np.bincount(np.array(self._granted, np.int64), None, self._channels)
        self._granted.clear()
        interval.levels.add(calls.power_db, calls.noise_db)
        channels, distances, earlier, later = self._succession.follow(
            Observations.of(calls), interval.stretches
        )
        cells = ((channels * OCTAVES + octave(distances)) * 2 + earlier) * 2 + later
        np.add.at(interval.transitions.reshape(-1), cells, 1)

    def _close(self, interval: _Interval, latest_slot: int) -> Occupancy:
        self._sum(interval)
        self._interval = None
        first, last, levels = interval.first, interval.last, interval.levels
        busy, observed = busy_and_all(interval.kinds)
        longest = np.maximum(interval.stretches.longest, self._succession.open_stretch)

        def unless_observed(slots: Integers) -> list[float] | None:
            return None if np.array_equal(slots, observed) else self._seconds(slots)

        return Occupancy(
            version=SCHEMA_VERSION,
            run=first.run,
            slot=latest_slot,
            first_slot=first.slot,
            slots=last.slot - first.slot + 1,
            time_ns=first.time_ns,
            offset_s=first.offset_s,
            duration_s=round(last.offset_s + last.duration_s - first.offset_s, 9),
            statuses=dict(interval.statuses),
            observed_s=self._seconds(observed),
            busy_s=self._seconds(busy),
            idle_s=self._seconds(interval.idle),
            sensed_s=unless_observed(interval.sensed),
            called_s=unless_observed(interval.idle + interval.kinds[CALLED_BUSY]),
            granted_s=self._seconds(interval.granted),
            min_db=_decibels(levels.lowest),
            mean_db=_decibels(levels.mean_db),
            max_db=_decibels(levels.highest),
            noise_db=_decibels(levels.floor_db),
            longest_idle_s=self._seconds(longest),
            idle_stretches=_without_last_zeros(interval.stretches.counts),
            transitions=_without_last_zeros(interval.transitions),
            sequence=self._number(),
        )

    def _seconds(self, slots: Floats | Integers) -> list[float]:
        """With enough decimals to tell the count of slots."""
        decimals = max(-math.floor(math.log10(self._slot_s / 1.1)), 3)
        seconds: list[float] = (slots * self._slot_s).round(decimals).tolist()
        return seconds


def _decibels(levels: Floats) -> list[float | None]:
    known: list[float | None] = np.where(np.isnan(levels), np.array(None), levels.round(2)).tolist()
    return known


def _without_last_zeros(counts: Integers) -> list[list[int]]:
    used = counts[:, : np.flatnonzero(counts.any(axis=0)).max(initial=0) + 1]
    kept = np.logical_or.accumulate(used[:, ::-1] > 0, axis=1)[:, ::-1]
    flat, ends = used[kept].tolist(), kept.sum(axis=1).cumsum().tolist()
    return [flat[start:end] for start, end in pairwise([0, *ends])]
