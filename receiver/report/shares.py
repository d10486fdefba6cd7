"""Occupancy as a count of cells, over the whole time or in parts of it."""

import numpy as np
from numpy.typing import NDArray

from receiver.report.calls import BUSY, IDLE, UNKNOWN, UNSENSED, Calls, Floats, Integers

#: In a good slot a cell was measured and not called busy, or called busy. Where only busy could be
#: called, it may have hidden a signal, or surely held one.
NOT_BUSY, CALLED_BUSY, HIDDEN, SURE = range(4)
_KINDS = np.arange(4, dtype=np.int8).reshape(4, 1, 1)
# Each divides the next, so that intervals can be merged as a log grows.
_ROUND_S = (
    *(factor * 10.0**power for power in range(-6, 2) for factor in (1, 5)[: 1 + (power < 1)]),
    *(30, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86400),
)
_LEAST_SLOTS_AN_INTERVAL = 8
_USUAL_INTERVALS, _MOST_INTERVALS, _MOST_CELLS = 200, 5000, 2_000_000


def kinds_of(calls: Calls) -> NDArray[np.int8]:
    """Slots by channels; -1 for a cell that tells nothing."""
    states, good = calls.states, calls.good[:, None]
    measured = (states == IDLE) | ((states == UNKNOWN) & ~np.isnan(calls.power_db))
    kinds = np.full(states.shape, -1, np.int8)
    kinds[measured & good], kinds[(states == BUSY) & good] = NOT_BUSY, CALLED_BUSY
    rows, sure = calls.surely_busy()
    kinds[rows] = np.where(sure, SURE, np.where(states[rows] == UNSENSED, -1, HIDDEN))
    return kinds


def count(kinds: NDArray[np.int8]) -> Integers:
    """Kinds by channels."""
    return np.asarray((kinds == _KINDS).sum(axis=1))


def busy_and_all(counts: Integers) -> tuple[Floats, Floats]:
    """How many cells were busy, and of how many. The kinds are on the last axis but one.

    Slots in which only busy could be called are taken to be as busy as the good ones, or as busy
    as they surely were if that is more. To count their busy calls alone would inflate the share.
    """
    not_busy, busy, hidden, sure = np.moveaxis(counts, -2, 0).astype(np.float64)
    good, others = not_busy + busy, (hidden + sure) * (not_busy + busy + sure > 0)
    return busy + np.maximum(sure, others * busy / np.maximum(good, 1)), good + others


def ratio(part: Floats | Integers, whole: Floats | Integers) -> Floats:
    return np.asarray(np.where(whole > 0, part, np.nan) / np.maximum(whole, 1e-300))


class Timetable:
    """Counts for each part of the time that has any, by its number."""

    def __init__(self) -> None:
        self.counts: dict[int, Integers] = {}

    def add(self, numbers: Integers, kinds: NDArray[np.int8]) -> None:
        starts = np.flatnonzero(np.diff(numbers, prepend=numbers[0] - 1))
        for number, part in zip(numbers[starts].tolist(), np.split(kinds, starts[1:]), strict=True):
            self._credit(number, count(part))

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

    def add_at(self, times_s: Floats, kinds: NDArray[np.int8]) -> None:
        # The nudge keeps a slot that starts on a border from being rounded to the interval before.
        numbers = np.floor(times_s / self.length_s + 1e-9).astype(np.int64)
        while len(self.counts.keys() | set(numbers.tolist())) > max(self._most, 2):
            factor = 2
            if self.length_s in _ROUND_S[:-1]:
                longer_s = _ROUND_S[_ROUND_S.index(self.length_s) + 1]
                factor, self.length_s = round(longer_s / self.length_s), longer_s
            else:
                self.length_s *= factor
            self.merge(factor)
            numbers //= factor
        self.add(numbers, kinds)
