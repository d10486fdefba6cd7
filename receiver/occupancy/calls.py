"""A stretch of decisions, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Protocol, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from receiver.emissions.clipping import above_products
from receiver.status import Status

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Levels = NDArray[np.float32]

UNSENSED, UNKNOWN, IDLE, BUSY = range(4)
Count = Annotated[int, msgspec.Meta(ge=0, le=10**15)]
_Channel = Annotated[int, msgspec.Meta(ge=0, le=1 << 20)]
Seconds = Annotated[float, msgspec.Meta(ge=-1e11, le=1e11)]
# A spreadsheet or pandas saves so long a number as 1.8E+18.
TimeNs = Annotated[float, msgspec.Meta(ge=-1e19, le=1e19)]
LOUDEST_DB = 1000
ONLY_BUSY_CALLED = (Status.CALIBRATING, Status.CLIPPED)


class Slot(msgspec.Struct, tag_field="type", tag="decision", gc=False):
    """The part of a decision that a report needs. Its probabilities stay unparsed."""

    run: str
    slot: Count
    time_ns: TimeNs
    offset_s: Seconds
    duration_s: Seconds
    sensed: list[_Channel]
    idle: list[_Channel]
    busy: list[_Channel]
    status: Status
    power_db: list[float | None]
    noise_db: list[float | None]
    p_busy: msgspec.Raw
    belief: msgspec.Raw
    granted: list[_Channel] = []

    def __post_init__(self) -> None:
        if not len(self.sensed) == len(self.power_db) == len(self.noise_db):
            raise ValueError("a level for each sensed channel")

    @property
    def channels(self) -> int:
        return bytes(self.belief).count(b",") + 1


class Decided(Protocol):
    @property
    def slot(self) -> int: ...
    @property
    def status(self) -> Status: ...
    @property
    def sensed(self) -> list[int]: ...
    @property
    def idle(self) -> list[int]: ...
    @property
    def busy(self) -> list[int]: ...
    @property
    def power_db(self) -> list[float | None]: ...
    @property
    def noise_db(self) -> list[float | None]: ...


def cells(groups: list[list[int]]) -> tuple[Integers, Integers]:
    """The row and the channel of each member of each group."""
    rows = np.repeat(np.arange(len(groups)), np.fromiter(map(len, groups), np.int64, len(groups)))
    return rows, np.fromiter(chain.from_iterable(groups), np.int64, len(rows))


@dataclass(frozen=True, slots=True)
class Calls:
    statuses: list[Status]
    #: Each slot's place on the report's time axis, rising; and its time on the report's clock.
    places: Integers
    times_s: Floats
    #: Slots by channels. An unknown level is NaN.
    states: NDArray[np.uint8]
    power_db: Levels
    noise_db: Levels
    #: Whether each slot allowed idle calls.
    good: NDArray[np.bool_]

    @classmethod
    def of(cls, slots: Sequence[Decided], first_place: int, times_s: Floats, channels: int) -> Self:
        # A last column takes whatever a damaged record puts beyond the band.
        states = np.zeros((len(slots), channels + 1), np.uint8)
        levels = np.full((2, *states.shape), np.nan, np.float32)
        for state, groups in (
            (UNKNOWN, [slot.sensed for slot in slots]),
            (IDLE, [slot.idle for slot in slots]),
            (BUSY, [slot.busy for slot in slots]),
        ):
            rows, columns = cells(groups)
            where = rows * (channels + 1) + np.minimum(columns, channels)
            states.reshape(-1)[where] = state
            if state == UNKNOWN:
                both = chain((slot.power_db for slot in slots), (slot.noise_db for slot in slots))
                values = np.fromiter(chain.from_iterable(both), np.float64, 2 * len(where))
                levels.reshape(2, -1)[:, where] = values.reshape(2, -1).clip(
                    -LOUDEST_DB, LOUDEST_DB
                )
        places = np.array([slot.slot for slot in slots]) + first_place
        statuses = [slot.status for slot in slots]
        good = np.array([status is Status.OK for status in statuses])
        return cls(
            statuses, places, times_s, states[:, :-1], levels[0, :, :-1], levels[1, :, :-1], good
        )

    def rows_with(self, *statuses: Status) -> Integers:
        return np.flatnonzero([status in statuses for status in self.statuses])

    def surely_busy(self) -> tuple[Integers, NDArray[np.bool_]]:
        """The slots whose busy calls hold though none could be idle, and those calls.

        They do not hold where the whole floor has risen, or where clipping may have made them.
        """
        rows = self.rows_with(*ONLY_BUSY_CALLED)
        unclipped = ~np.isin(rows, self.rows_with(Status.CLIPPED))[:, None]
        strong = above_products(self.power_db[rows], self.noise_db[rows])
        return rows, (self.states[rows] == BUSY) & (unclipped | strong)
