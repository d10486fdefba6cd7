"""Running totals of a run's decisions."""

from collections import Counter, deque

from receiver.bus.messages import Decision, Score
from receiver.status import Status


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


class GrantScore:
    """Holds each slot's grants against the truth of the slots that they cover.

    Time lost between slots has no truth, so a grant is judged on the rest, if there is any.
    """

    def __init__(self, grant_slots: int) -> None:
        self._grant_slots = grant_slots
        #: A slot's number, its grants, and the time from which a slot lies beyond them.
        self._open: deque[tuple[int, tuple[int, ...], float]] = deque()
        self._last_busy: dict[int, int] = {}
        self.judged = self.collided = 0

    def add(self, decision: Decision, truth: list[int]) -> None:
        while self._open and self._open[0][2] < decision.offset_s:
            self._close(decision.slot - 1)
        if self._open:
            self._last_busy.update(dict.fromkeys(truth, decision.slot))
            if self._open[0][0] + self._grant_slots <= decision.slot:
                self._close(decision.slot)
        if decision.granted:
            ends_s = decision.offset_s + (self._grant_slots + 0.5) * decision.duration_s
            self._open.append((decision.slot, tuple(decision.granted), ends_s))

    def _close(self, last_slot: int) -> None:
        slot, granted, _ = self._open.popleft()
        if last_slot > slot:
            self.judged += len(granted)
            self.collided += sum([self._last_busy.get(c, slot) > slot for c in granted])


class Tally:
    """`grant_slots` is how long a grant lasts."""

    def __init__(self, grant_slots: int = 1) -> None:
        self.slots = 0
        self.statuses: Counter[Status] = Counter()
        self._idle_calls = self._busy_calls = 0
        self._knows_truth = False
        self._false_idles = self._busy_sensed = self._collisions = 0
        self._last_idle: list[int] = []
        self._granted = 0
        self._grants = GrantScore(grant_slots)

    def add(self, decision: Decision) -> None:
        self.slots += 1
        self.statuses[decision.status] += 1
        self._idle_calls += len(decision.idle)
        self._busy_calls += len(decision.busy)
        self._granted += len(decision.granted)
        if decision.truth is not None:
            truth = set(decision.truth)
            self._knows_truth = True
            self._false_idles += len(truth.intersection(decision.idle))
            self._busy_sensed += len(truth.intersection(decision.sensed))
            self._collisions += len(truth.intersection(self._last_idle))
            self._last_idle = decision.idle.copy()
            self._grants.add(decision, decision.truth)

    @property
    def idle_per_slot(self) -> float:
        return _ratio(self._idle_calls, self.slots)

    @property
    def busy_per_slot(self) -> float:
        return _ratio(self._busy_calls, self.slots)

    @property
    def granted_per_slot(self) -> float:
        return _ratio(self._granted, self.slots)

    @property
    def score(self) -> Score | None:
        if not self._knows_truth:
            return None
        return Score(
            throughput=_ratio(self._idle_calls - self._false_idles, self.slots),
            false_idle_rate=_ratio(self._false_idles, self._idle_calls),
            miss_rate=_ratio(self._false_idles, self._busy_sensed),
            collision_rate=_ratio(self._collisions, self._idle_calls - len(self._last_idle)),
            granted=_ratio(self._grants.judged - self._grants.collided, self.slots),
            grant_collision_rate=_ratio(self._grants.collided, self._grants.judged),
        )
