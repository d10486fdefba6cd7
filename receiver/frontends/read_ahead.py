"""Measures a recording several dwells at a time, where the plan cannot change.

A dwell's samples sweep the rest of the loop out of the processor's cache. Taking turns less often
makes a whole run about an eighth faster.
"""

from collections import deque

from policy.interfaces import Plan
from receiver.errors import RunError
from receiver.frontends.interfaces import Dwell, FrontEnd
from receiver.settings import Settings
from receiver.settings.sensing import POLICIES

_MOST_DWELLS, _MOST_SAMPLES = 32, 1 << 21


class _ReadAhead:
    def __init__(self, front_end: FrontEnd, slots: int | None) -> None:
        self._front_end, self.band = front_end, front_end.band
        needed = slots * self.band.dwells if slots else _MOST_DWELLS
        self._dwells = max(1, min(_MOST_DWELLS, _MOST_SAMPLES // self.band.dwell_samples, needed))
        self._ready: deque[Dwell | RunError | None] = deque()

    def measure(self, plan: Plan) -> Dwell | None:
        if not self._ready:
            self._measure_several(plan)
        if isinstance(outcome := self._ready.popleft(), RunError):
            raise outcome
        return outcome

    def _measure_several(self, plan: Plan) -> None:
        try:
            for _ in range(self._dwells):
                self._ready.append(dwell := self._front_end.measure(plan))
                if dwell is None:
                    return
        except RunError as failure:
            # The dwells before a damaged part of the file are still decided.
            self._ready.append(failure)

    def close(self) -> None:
        self._front_end.close()


def reading_ahead(front_end: FrontEnd, settings: Settings) -> FrontEnd:
    """`front_end` itself, unless every dwell of an unpaced recording senses every channel."""
    band = front_end.band
    is_recording = band.stream.samples is not None and not settings.emulated
    # With a branch for each channel, every built-in policy senses them all.
    plan_is_fixed = settings.branch_count == band.channels and settings.policy in POLICIES
    keeps_step = settings.realtime or settings.record
    return (
        _ReadAhead(front_end, settings.slots)
        if is_recording and plan_is_fixed and not keeps_step
        else front_end
    )
