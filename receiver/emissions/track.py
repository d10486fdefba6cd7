"""What the readers of emissions know of one that lasts: where it has been, and when it is sent."""

from typing import NamedTuple

#: An emission is reported once it has lasted this long, and again as often.
LONG_S = 1.0
# Where slots are long, these reports keep this many slots apart.
_LEAST_SLOTS_APART = 10


def report_interval_s(slot_s: float) -> float:
    """The time between two reports of an emission that lasts."""
    return max(LONG_S, _LEAST_SLOTS_APART * slot_s)


class Track(NamedTuple):
    id: int
    start_s: float
    end_s: float
    center_hz: float
    bandwidth_hz: float
