"""A stretch of decisions, as arrays."""

from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from receiver.status import Status

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

UNSENSED, UNKNOWN, IDLE, BUSY = range(4)
_Count = Annotated[int, msgspec.Meta(ge=0, le=10**15)]
_Channel = Annotated[int, msgspec.Meta(ge=0, le=1 << 20)]


class Slot(msgspec.Struct, tag_field="type", tag="decision", gc=False):
    """The part of a decision that a report needs. Most of a decision's numbers stay unparsed."""

    run: str
    slot: _Count
    # A spreadsheet or pandas saves so long a number as 1.8E+18.
    time_ns: Annotated[float, msgspec.Meta(ge=-1e19, le=1e19)]
    duration_s: float
    sensed: list[_Channel]
    idle: list[_Channel]
    busy: list[_Channel]
    status: Status
    p_busy: msgspec.Raw
    belief: msgspec.Raw

    @property
    def channels(self) -> int:
        return bytes(self.belief).count(b",") + 1


def cells(groups: list[list[int]]) -> tuple[Integers, Integers]:
    """The row and the channel of each member of each group."""
    rows = np.repeat(np.arange(len(groups)), np.fromiter(map(len, groups), np.int64, len(groups)))
    return rows, np.fromiter(chain.from_iterable(groups), np.int64, len(rows))


@dataclass(frozen=True, slots=True)
class Calls:
    slots: list[Slot]
    #: Each slot's place on the report's time axis, rising.
    places: Integers
    #: Slots by channels.
    states: NDArray[np.uint8]

    @classmethod
    def of(cls, slots: list[Slot], first_place: int, channels: int) -> Self:
        states = np.zeros((len(slots), channels), np.uint8)
        for state, groups in (
            (UNKNOWN, [slot.sensed for slot in slots]),
            (IDLE, [slot.idle for slot in slots]),
            (BUSY, [slot.busy for slot in slots]),
        ):
            rows, columns = cells(groups)
            known = columns < channels
            states[rows[known], columns[known]] = state
        return cls(slots, np.array([slot.slot for slot in slots]) + first_place, states)

    def rows_with(self, status: Status) -> Integers:
        return np.flatnonzero([slot.status is status for slot in self.slots])
