"""What is kept of each run, and of the receiver's health."""

import re
from dataclasses import dataclass

from receiver.bus.messages import Score

_MOST_HEALTH_POINTS = 600
_FOLDERS = re.compile(r"(?<![\w:/.])(~\w*|\.\.?)?/([^/\s]+/)+")


def without_folders(text: str) -> str:
    """A report is shared, and a path tells of its maker's machine and name."""
    return _FOLDERS.sub("", text)


def source_name(title: str) -> str:
    if title.startswith(("soapy:", "zmq:")):
        return without_folders(title)
    return re.split(r"[/\\]", title)[-1]


@dataclass(slots=True)
class RunTotals:
    id: str
    source: str = "unknown"
    policy: str = "unknown"
    #: When it was set up; and where its first logged slot lies on the report's time axis.
    time_ns: int | None = None
    first_place: int = 0
    logged: int = 0
    #: How many slots the run is known to have had.
    slots: int = 0
    events: int = 0
    idle_calls: int = 0
    busy_calls: int = 0
    late_slots: int = 0
    lost_samples: int = 0
    max_latency_ms: float | None = None
    ended: str = "no summary"
    error: str | None = None
    score: Score | None = None
    #: Slots before the first that the logs name are in other files, and were not lost.
    first_slot: int | None = None
    next_slot: int = 0
    last_emission: int = -1

    def begin_at(self, slot: int) -> None:
        if self.first_slot is None:
            self.first_slot = slot


class HealthSeries:
    """The worst of each stretch of reports. The stretches lengthen so that there stay few."""

    def __init__(self) -> None:
        #: Mean latency, worst latency and samples lost.
        self.points: list[tuple[float, ...]] = []
        self.reports = 0
        self._reports_a_point = 1

    def add(self, *point: float) -> None:
        if self.reports == _MOST_HEALTH_POINTS * self._reports_a_point:
            self.points = list(map(_worst, self.points[::2], self.points[1::2]))
            self._reports_a_point *= 2
        if self.reports % self._reports_a_point:
            point = _worst(self.points.pop(), point)
        self.points.append(point)
        self.reports += 1


def _worst(one: tuple[float, ...], other: tuple[float, ...]) -> tuple[float, ...]:
    return max(one[0], other[0]), max(one[1], other[1]), one[2] + other[2]
