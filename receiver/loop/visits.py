"""How long channels go without being observed."""

import numpy as np

from receiver.bus.messages import Decision


class Visits:
    """A visit counts only if it gave a reading. The run's start and end count as visits."""

    def __init__(self, channels: int) -> None:
        # Rows of slots and of seconds.
        self._last = np.zeros((2, channels))
        self._longest = np.zeros(2)

    def add(self, decision: Decision) -> None:
        now = np.array([[decision.slot], [decision.offset_s]])
        self._longest = np.maximum(self._longest, now[:, 0] - self._last.min(axis=1))
        levels = zip(decision.sensed, decision.power_db, strict=True)
        read = [c for c, level in levels if level is not None]
        self._last[:, decision.idle + read] = now

    @property
    def longest_gap_slots(self) -> int:
        return int(self._longest[0])

    @property
    def longest_gap_s(self) -> float:
        return round(float(self._longest[1]), 6)
