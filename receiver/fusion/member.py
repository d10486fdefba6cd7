"""One receiver of those that are fused: its calls that are still needed, and its state."""

from collections import deque

from receiver.bus.messages import Decision, ReceiverHealth, ReceiverState, Run
from receiver.fusion.calls import Call
from receiver.fusion.clock_check import ClockCheck
from receiver.fusion.layout import Links
from receiver.fusion.rule import Testimony
from receiver.settings.band import names_a_survey

# Sweeps take uneven times, so the next slot may end this many slots after the last.
_NEXT_SLOT = 1.5
# A log whose time goes back further than this has a wrong clock, and not just a coarse one.
_COARSE_CLOCK_NS = 1_000_000_000
_LONGEST_RETUNE_NS = 250_000_000


class Member:
    """Only a live one has a `clock`."""

    def __init__(self, name: str, clock: ClockCheck | None) -> None:
        self.name, self.clock = name, clock
        self.run: Run | None = None
        self.state: ReceiverState = "silent"
        self.calls: deque[Call] = deque()
        #: Calls that came too late or by a wrong clock, moved to when they came.
        self.displaced: deque[Call] = deque()
        #: Where its latest slot ended; and when the next one should have.
        self.horizon_ns = self.due_ns = -(1 << 80)
        self.lag_s: float | None = None
        self.missed_slots = 0
        #: Whether its log has been read to the end.
        self.exhausted = False
        self.links: Links | None = None
        self._trouble: tuple[ReceiverState, float | None] | None = None
        self._sweeps = False
        self._end_offset_s = 0.0

    def report(self) -> ReceiverHealth:
        """With any trouble that it has had since the last report, even if that is over."""
        trouble, self._trouble = self._trouble if self.state == "ok" else None, None
        state, lag_s = trouble or (self.state, self.lag_s)
        return ReceiverHealth(self.name, state, lag_s and round(lag_s, 4), self.missed_slots)

    def begin(self, run: Run) -> None:
        self.run = run
        self._sweeps = names_a_survey(run.source, str(run.settings.get("format") or ""))
        if self.state == "ended":
            self.state = "silent"
        if self.clock:
            self.clock.doubt()

    def pause_until(self, time_ns: int) -> None:
        """Its log has nothing before then."""
        self.horizon_ns = max(self.horizon_ns, time_ns)
        if self.state == "ok":
            self.state = "silent"

    def link(self, links: Links) -> None:
        """Calls that were carried over by other links no longer fit."""
        if not (self.links and self.links.equals(links)):
            self.forget()
        self.links = links

    def forget(self) -> None:
        self.calls.clear()
        self.displaced.clear()

    def take(self, decision: Decision, start_ns: int, fused_ns: int, now_ns: int) -> None:
        """`fused_ns` is where the last fused slot ended."""
        assert self.run
        assert self.links
        call = Call.of(decision, start_ns, self.run.channels, self.links)
        length_ns, gap_ns = call.end_ns - start_ns, start_ns - self.horizon_ns
        # A sweep stands for the time since the last, and a clock's corrections lose no samples.
        unbroken = self._sweeps or abs(decision.offset_s - self._end_offset_s) < 1e-6
        if unbroken and abs(gap_ns) < length_ns / 2:
            call.start_ns = self.horizon_ns
        self._end_offset_s = decision.offset_s + decision.duration_s
        set_back = gap_ns < -(length_ns + _COARSE_CLOCK_NS * self._sweeps)
        if self.clock:
            if set_back:
                self.clock.doubt()
            self.lag_s = (now_ns - call.end_ns) / 1e9
            self.state = self.clock.judge(self.lag_s)
            self.due_ns = now_ns if self.state != "ok" else call.end_ns
            self.due_ns += round(_NEXT_SLOT * length_ns)
            self.horizon_ns = call.end_ns
        else:
            self.state = "wrong-clock" if set_back else "ok"
            self.horizon_ns = max(self.horizon_ns, call.end_ns)
            self._trouble = (self.state, None) if set_back else self._trouble
        in_order = not self.calls or call.end_ns > self.calls[-1].end_ns
        if self.state == "ok" and call.end_ns > fused_ns and in_order:
            self.calls.append(call)
        elif self.clock:
            self.displaced.append(call.displaced(max(now_ns - length_ns, fused_ns)))
        elif not set_back:
            self.displaced.append(call.displaced(max(start_ns, fused_ns)))

    def drop_before(self, time_ns: int) -> None:
        for calls in (self.calls, self.displaced):
            while calls and calls[0].end_ns <= time_ns:
                calls.popleft()

    def testify(self, start_ns: int, end_ns: int, rounding_ns: int) -> Testimony:
        """What ended before `start_ns` has been dropped."""
        end_ns -= rounding_ns
        found = [call for call in self.displaced if call.start_ns < end_ns]
        reached_ns = start_ns
        for call in self.calls:
            if call.start_ns >= end_ns:
                break
            found.append(call)
            if call.start_ns <= reached_ns + rounding_ns:
                reached_ns = call.end_ns
        complete = reached_ns >= end_ns
        if not complete:
            self.missed_slots += 1
            # Joining takes a moment, which is no trouble.
            if self.state != "ok" and (self.clock is None or self.clock.has_agreed):
                self._trouble = (self.state, self.lag_s)
            elif self.calls and self.calls[0].start_ns > end_ns + _LONGEST_RETUNE_NS:
                self._trouble = ("silent", self.lag_s)
        return Testimony(found, complete)
