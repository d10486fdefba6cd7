"""The counts of cells in parts of the time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from receiver.occupancy.calls import Floats, Integers

# Each divides the next, so that intervals can be merged as a log grows.
_ROUND_S = (
    *(factor * 10.0**power for power in range(-6, 2) for factor in (1, 5)[: 1 + (power < 1)]),
    *(30, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86400),
)
_LEAST_SLOTS_AN_INTERVAL = 8
_USUAL_INTERVALS, _MOST_INTERVALS, _MOST_CELLS = 200, 5000, 2_000_000


class Timetable:
    """Counts for each part of the time that has any, by its number."""

    def __init__(self) -> None:
        self.counts: dict[int, Integers] = {}

    def add(self, numbers: Integers, kinds: NDArray[Any]) -> None:
        """`kinds` is times by kinds by channels."""
        starts = np.flatnonzero(np.diff(numbers, prepend=numbers[0] - 1))
        for number, part in zip(numbers[starts].tolist(), np.split(kinds, starts[1:]), strict=True):
            self._credit(number, part.sum(axis=0))

    def merge(self, factor: int) -> None:
        parts, self.counts = self.counts, {}
        for number, counts in parts.items():
            self._credit(number // factor, counts)

    def _credit(self, number: int, counts: Integers) -> None:
        self.counts[number] = self.counts.get(number, 0) + counts


class Intervals(Timetable):
    """They begin at whole multiples of their length, which grows so that there stay few."""

    def __init__(self, channels: int, slot_s: float, asked_s: float | None) -> None:
        super().__init__()
        least_s = _LEAST_SLOTS_AN_INTERVAL * slot_s
        self.length_s = asked_s or next((s for s in _ROUND_S if s >= least_s), _ROUND_S[-1])
        self._most = min(_MOST_INTERVALS if asked_s else _USUAL_INTERVALS, _MOST_CELLS // channels)

    def add_at(self, times_s: Floats, kinds: NDArray[Any], least_s: float = 0) -> None:
        """`least_s` is how long each of the times lasts."""
        # The nudge keeps a slot that starts on a border from being rounded to the interval before.
        numbers = np.floor(times_s / self.length_s + 1e-9).astype(np.int64)
        most = max(self._most, 2)
        while self.length_s < least_s or len(self.counts.keys() | set(numbers.tolist())) > most:
            factor = 2
            if self.length_s in _ROUND_S[:-1]:
                longer_s = _ROUND_S[_ROUND_S.index(self.length_s) + 1]
                factor, self.length_s = round(longer_s / self.length_s), longer_s
            else:
                self.length_s *= factor
            self.merge(factor)
            numbers //= factor
        self.add(numbers, kinds)
