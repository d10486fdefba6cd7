"""Cuts time into fused slots, each as soon as the receivers have spoken for it."""

from collections.abc import Sequence

from receiver.fusion.member import Member

# Slots that overlap or lie apart by less than this share of a fused one merely touch.
_ROUNDING = 1e-3
_BEFORE_ALL_NS = -(1 << 70)


class Timeline:
    """Fused slots follow those of the first receiver whose slots are `slot_s` long, so that its
    calls are kept whole. Without one they run on at that length, and skip what nobody observed.
    """

    def __init__(self, members: Sequence[Member], slot_s: float) -> None:
        self._members, self._slot_ns = members, round(slot_s * 1e9)
        self.rounding_ns = round(self._slot_ns * _ROUNDING)
        self._leaders = [m for m in members if m.run and abs(m.run.slot_s / slot_s - 1) < _ROUNDING]
        self.fused_ns = _BEFORE_ALL_NS

    def start_over(self) -> None:
        """For when the clock has been set back."""
        self.fused_ns = _BEFORE_ALL_NS
        for member in self._members:
            member.forget()
            member.state = "silent" if member.state == "ok" else member.state

    def next_slot(self, awaited: Sequence[Member]) -> tuple[tuple[int, int] | None, list[Member]]:
        """Its start and end; or else those of `awaited` that must be heard from first."""
        passed_ns = self.fused_ns + self.rounding_ns
        if behind := [member for member in awaited if member.horizon_ns <= passed_ns]:
            return None, behind
        for member in self._members:
            member.drop_before(passed_ns)
        starts = [q[0].start_ns for m in self._members for q in (m.calls, m.displaced) if q]
        if not starts:
            return None, []
        start_ns = max(self.fused_ns, min(starts))
        end_ns = start_ns + self._slot_ns
        for leader in self._leaders:
            if leader.calls and (call := leader.calls[0]).start_ns < end_ns - self.rounding_ns:
                start_ns, end_ns = max(start_ns, call.start_ns), call.end_ns
                break
        behind = [member for member in awaited if member.horizon_ns < end_ns - self.rounding_ns]
        return None if behind else (start_ns, end_ns), behind
