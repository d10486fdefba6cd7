"""Running totals of a run's decisions."""

from collections import Counter

from receiver.bus.messages import Decision, Score
from receiver.status import Status


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


class Tally:
    def __init__(self) -> None:
        self.slots = 0
        self.statuses: Counter[Status] = Counter()
        self._idle_calls = self._busy_calls = 0
        self._knows_truth = False
        self._false_idles = self._busy_sensed = self._collisions = 0
        self._last_idle: list[int] = []

    def add(self, decision: Decision) -> None:
        self.slots += 1
        self.statuses[decision.status] += 1
        self._idle_calls += len(decision.idle)
        self._busy_calls += len(decision.busy)
        if decision.truth is not None:
            truth = set(decision.truth)
            self._knows_truth = True
            self._false_idles += len(truth.intersection(decision.idle))
            self._busy_sensed += len(truth.intersection(decision.sensed))
            self._collisions += len(truth.intersection(self._last_idle))
            self._last_idle = decision.idle.copy()

    @property
    def idle_per_slot(self) -> float:
        return _ratio(self._idle_calls, self.slots)

    @property
    def busy_per_slot(self) -> float:
        return _ratio(self._busy_calls, self.slots)

    @property
    def score(self) -> Score | None:
        if not self._knows_truth:
            return None
        return Score(
            throughput=_ratio(self._idle_calls - self._false_idles, self.slots),
            false_idle_rate=_ratio(self._false_idles, self._idle_calls),
            miss_rate=_ratio(self._false_idles, self._busy_sensed),
            collision_rate=_ratio(self._collisions, self._idle_calls - len(self._last_idle)),
        )
