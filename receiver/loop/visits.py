"""How long channels go without a look."""

import numpy as np

from receiver.bus.messages import Decision
from receiver.status import Status


class Visits:
    """A look counts only if it gave a reading. The run's start and end count as visits.

    The centre of a `tuned` band has no reading under a DC spike, so any good slot counts there.
    """

    def __init__(self, channels: int, tuned: bool = False) -> None:
        self._center = channels // 2 if tuned else None
        # Rows of slots and of seconds.
        self._last = np.zeros((2, channels))
        self._longest = np.zeros(2)

    def add(self, decision: Decision) -> None:
        now = np.array([[decision.slot], [decision.offset_s]])
        self._longest = np.maximum(self._longest, now[:, 0] - self._last.min(axis=1))
        levels = zip(decision.sensed, decision.power_db, strict=True)
        center = self._center if decision.status is Status.OK else None
        read = [c for c, level in levels if level is not None or c == center]
        self._last[:, decision.idle + read] = now

    @property
    def longest_gap_slots(self) -> int:
        return int(self._longest[0])

    @property
    def longest_gap_s(self) -> float:
        return round(float(self._longest[1]), 6)
