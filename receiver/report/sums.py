"""A stretch of `occupancy` messages, as arrays of the slots that they count."""

from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from receiver.occupancy.calls import (
    LOUDEST_DB,
    ONLY_BUSY_CALLED,
    Count,
    Floats,
    Integers,
    Levels,
    Seconds,
    TimeNs,
)
from receiver.occupancy.kinds import CALLED_BUSY, HIDDEN, NOT_BUSY
from receiver.occupancy.succession import OCTAVES
from receiver.status import Status

_TIMES = ("observed_s", "busy_s", "idle_s", "sensed_s", "called_s", "granted_s")
_LEVELS = ("min_db", "mean_db", "max_db", "noise_db")
_LISTS = (*_TIMES, *_LEVELS, "longest_idle_s", "idle_stretches", "transitions")


class Interval(msgspec.Struct, tag_field="type", tag="occupancy", gc=False):
    """An `occupancy` message, within the bounds that a report can work with."""

    run: str
    first_slot: Count
    slots: Annotated[int, msgspec.Meta(ge=1, le=10**15)]
    time_ns: TimeNs
    offset_s: Seconds
    duration_s: Seconds
    statuses: dict[Status, Count]
    observed_s: list[float]
    busy_s: list[float]
    idle_s: list[float]
    granted_s: list[float]
    min_db: list[float | None]
    mean_db: list[float | None]
    max_db: list[float | None]
    noise_db: list[float | None]
    longest_idle_s: list[float]
    idle_stretches: list[list[Count]]
    transitions: list[list[Count]]
    sensed_s: list[float] | None = None
    called_s: list[float] | None = None

    def __post_init__(self) -> None:
        self.sensed_s = self.sensed_s or self.observed_s
        self.called_s = self.called_s or self.observed_s
        if {len(getattr(self, name)) for name in _LISTS} != {self.channels or 1}:
            raise ValueError("an entry for each channel")

    @property
    def channels(self) -> int:
        return len(self.observed_s)


@dataclass(frozen=True, slots=True)
class Sums:
    #: For each interval: its first slot's place on the report's time axis; how many places it
    #: spans; and its slots by `Status`.
    places: Integers
    slots: Integers
    statuses: Integers
    #: Intervals by kinds by channels.
    kinds: Integers
    #: Intervals by channels.
    idle: Integers
    busy: Integers
    sensed: Integers
    granted: Integers
    min_db: Levels
    mean_db: Levels
    max_db: Levels
    noise_db: Levels
    #: For each channel, over all the intervals.
    longest_stretch: Integers
    stretches: Integers
    transitions: Integers

    @classmethod
    def of(cls, intervals: list[Interval], first_place: int, slot_s: float) -> Self:
        shape = len(intervals), intervals[0].channels

        def table(name: str) -> Floats:
            values = chain.from_iterable([getattr(each, name) for each in intervals])
            return np.fromiter(values, np.float64, shape[0] * shape[1]).reshape(shape)

        def counted(name: str, most: Any) -> Integers:
            return np.asarray(np.rint(table(name).clip(0, most * slot_s) / slot_s), np.int64)

        slots = np.array([each.slots for each in intervals])
        places = np.array([each.first_slot for each in intervals]) + first_place
        observed, busy, idle, sensed, called, granted = (
            counted(name, slots[:, None]) for name in _TIMES
        )
        kinds = np.zeros((shape[0], 4, shape[1]), np.int64)
        kinds[:, CALLED_BUSY], kinds[:, NOT_BUSY] = busy, (observed - busy).clip(0)
        only_busy = [any(map(each.statuses.get, ONLY_BUSY_CALLED)) for each in intervals]
        kinds[:, HIDDEN] = sensed * (observed == 0) * np.array(only_busy)[:, None]
        min_db, mean_db, max_db, noise_db = (
            table(name).clip(-LOUDEST_DB, LOUDEST_DB).astype(np.float32) for name in _LEVELS
        )
        return cls(
            places=places,
            slots=slots,
            statuses=np.array([[each.statuses.get(s, 0) for s in Status] for each in intervals]),
            kinds=kinds,
            idle=idle,
            busy=(called - idle).clip(0),
            sensed=sensed,
            granted=granted,
            min_db=min_db,
            mean_db=mean_db,
            max_db=max_db,
            noise_db=noise_db,
            longest_stretch=counted("longest_idle_s", places[-1] + slots[-1]).max(axis=0),
            stretches=_total([each.idle_stretches for each in intervals], OCTAVES),
            transitions=_total([each.transitions for each in intervals], 4 * OCTAVES),
        )


def _total(tables: list[list[list[int]]], width: int) -> Integers:
    """Channels by `width`, of tables whose rows lack their last zeros."""
    rows, channels = list(chain.from_iterable(tables)), len(tables[0])
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    counts = np.fromiter(chain.from_iterable(rows), np.int64, lengths.sum())
    columns = np.arange(len(counts)) - np.repeat(lengths.cumsum() - lengths, lengths)
    cells = np.repeat(np.arange(len(rows)) % channels * width, lengths) + columns.clip(0, width - 1)
    return np.bincount(cells, counts, channels * width).astype(np.int64).reshape(channels, width)
