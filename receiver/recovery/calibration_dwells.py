"""When a receiver that cannot see its whole band at once asks for a dwell to learn the noise."""

import numpy as np

from policy.hopping import plan_for
from policy.interfaces import Indices, Plan
from policy.windows import Windows

# They come closer together at first, while each still improves the floor.
_FIRST_GAP, _LAST_GAP = 12, 64
# A tuning that gives no samples this often is no longer waited for.
_TRIES = 3


class PartialDwells:
    """Now and then, the K channels that have waited longest to be observed unmixed."""

    def __init__(self, channels: int, branches: int) -> None:
        self._branches, self._last_observed = branches, np.full(channels, -1)
        self._dwell = self._due = 0
        self._gap = _FIRST_GAP

    def next(self, urgent: bool) -> Plan | None:
        self._dwell += 1
        if not urgent:
            if self._dwell < self._due:
                return None
            self._gap = min(self._gap + 2, _LAST_GAP)
        self._due = self._dwell + self._gap
        return Plan(np.sort(self._last_observed.argsort(kind="stable")[: self._branches]))

    def observed(self, channels: Indices) -> None:
        self._last_observed[channels] = self._dwell

    def hurry(self) -> None:
        self._due, self._gap = self._dwell, self._gap // 2


class HoppingDwells:
    """At the start, each tuner tries each window: any may be the one that shows the floor."""

    def __init__(self, windows: Windows) -> None:
        self._windows = windows
        self._tries_left = np.full((windows.tuners, len(windows.bounds)), _TRIES)

    @property
    def waiting(self) -> bool:
        return bool(self._tries_left.any())

    def next(self) -> Plan | None:
        if not self.waiting:
            return None
        windows, chosen = self._windows, list[int]()
        for tuner, tries_left in enumerate(self._tries_left):
            # Each tuner starts in its own part of the band. A retry waits for the first tries.
            order = np.roll(windows.cover, -tuner * windows.sweep_slots)
            order = order[~np.isin(order, chosen)]
            chosen.append(int(order[tries_left[order].argmax()]))
            tries_left[chosen[-1]] = max(tries_left[chosen[-1]] - 1, 0)
        return plan_for(windows, chosen)

    def observed(self, tunings: list[tuple[int, int]]) -> None:
        for tuner, window in tunings:
            self._tries_left[tuner, window] = 0
