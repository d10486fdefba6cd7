"""Sums a stream of decisions into `occupancy` messages."""

import math
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from receiver.bus.messages import SCHEMA_VERSION, Decision, Occupancy, Run, known_levels
from receiver.occupancy import counting
from receiver.occupancy.calls import Floats, Integers
from receiver.occupancy.kinds import CALLED_BUSY, busy_and_all, ratio
from receiver.status import Status


class OccupancyMeter:
    """Takes the decisions of `run`, in order. `number` gives a message its place in the sequence.

    Intervals begin at whole multiples of their length: on the clock if the run is dated, and else
    in the stream. A slot belongs to the one in which it starts. With a length of 0 there are none.
    """

    def __init__(self, run: Run, interval_s: float, number: Callable[[], int]) -> None:
        self._slot_s, self._dated = run.slot_s, run.clock in ("utc", "local")
        self._interval_ns, self._number = round(interval_s * 1e9), number
        self._sums = counting.IntervalSums(len(run.frequencies_hz))
        self._statuses: Counter[Status] = Counter()
        self._interval: int | None = None

    def follow(self, decision: Decision, arrays: counting.Arrays | None = None) -> list[Occupancy]:
        """The messages that come after a decision: most often none."""
        if not self._interval_ns:
            return []
        start_ns = decision.time_ns if self._dated else round(decision.offset_s * 1e9)
        messages = []
        if (interval := start_ns // self._interval_ns) != self._interval:
            if self._statuses:
                messages.append(self._close(decision.slot))
            self._interval, self._first = interval, decision
        self._last = decision
        self._statuses[decision.status] += 1
        self._sums.add(decision, arrays or counting.arrays_of(decision))
        return messages

    def finish(self) -> list[Occupancy]:
        """The last interval, as far as it has come."""
        if not self._statuses:
            return []
        self._sums.end_run()
        return [self._close(self._last.slot)]

    def _close(self, latest_slot: int) -> Occupancy:
        first, last, sums = self._first, self._last, self._sums
        counts, levels = sums.counts, sums.levels
        busy, observed = busy_and_all(counts[: counting.SENSED])
        mean_power = ratio(levels[counting.POWER], counts[counting.POWERS])

        def unless_observed(slots: Integers) -> list[float] | None:
            return None if np.array_equal(slots, observed) else self._seconds(slots)

        message = Occupancy(
            version=SCHEMA_VERSION,
            run=first.run,
            slot=latest_slot,
            first_slot=first.slot,
            slots=last.slot - first.slot + 1,
            time_ns=first.time_ns,
            offset_s=first.offset_s,
            duration_s=round(last.offset_s + last.duration_s - first.offset_s, 9),
            statuses=dict(self._statuses),
            observed_s=self._seconds(observed),
            busy_s=self._seconds(busy),
            idle_s=self._seconds(counts[counting.IDLE_CALLS]),
            sensed_s=unless_observed(counts[counting.SENSED]),
            called_s=unless_observed(counts[counting.IDLE_CALLS] + counts[CALLED_BUSY]),
            granted_s=self._seconds(counts[counting.GRANTED]),
            min_db=_decibels(levels[counting.LOWEST]),
            mean_db=_decibels(10 * np.log10(mean_power)),
            max_db=_decibels(levels[counting.HIGHEST]),
            noise_db=_decibels(ratio(levels[counting.FLOOR], counts[counting.FLOORS])),
            longest_idle_s=self._seconds(sums.longest_stretch),
            idle_stretches=_without_last_zeros(sums.stretches),
            transitions=_without_last_zeros(sums.transitions),
            sequence=self._number(),
        )
        self._statuses.clear()
        sums.begin_interval()
        return message

    def _seconds(self, slots: Floats | Integers) -> list[float]:
        """With enough decimals to tell the count of slots."""
        decimals = max(-math.floor(math.log10(self._slot_s / 1.1)), 3)
        seconds: list[float] = (slots * self._slot_s).round(decimals).tolist()
        return seconds


def _decibels(levels: Floats) -> list[float | None]:
    return known_levels(levels.round(2).tolist())


def _without_last_zeros(counts: Integers) -> list[list[int]]:
    """A list for each column."""
    places = np.arange(1, len(counts) + 1, dtype=np.uint8)[:, None]
    lengths = ((counts > 0) * places).max(axis=0, initial=0)
    flat, ends = counts.T[lengths[:, None] >= places.T].tolist(), lengths.cumsum().tolist()
    return [flat[start:end] for start, end in pairwise([0, *ends])]
