"""Takes the receivers' messages and the time, and gives the fused messages. It does no I/O."""

import math
from collections.abc import Callable, Sequence

import msgspec

from receiver.bus.messages import (
    Addresses,
    Clock,
    Decision,
    Emission,
    Health,
    Message,
    ReceiverHealth,
    Run,
    Summary,
    decode,
)
from receiver.errors import InputError
from receiver.fusion.clock_check import ClockCheck
from receiver.fusion.fused_run import FusedRun, describe
from receiver.fusion.layout import Layout, lay_out
from receiver.fusion.member import Member
from receiver.fusion.rule import Rule
from receiver.fusion.timeline import Timeline
from receiver.notices import notice
from receiver.settings.fusing import FuseSettings
from receiver.settings.published import printable

_CLOCKS = {"utc": "UTC", "local": "a clock in no known zone", "offset": "no date"}
_TROUBLES = {
    "ok": "is heard again",
    "late": "is late by {lag_s:.3g} s; check both ends and the link, or raise --max-delay",
    "wrong-clock": "has a wrong clock",
    "silent": "is silent",
    "refused": "refuses the connection; check the address and the keys",
    "ended": "has ended",
}


def _clock(run: Run) -> Clock:
    return run.clock if run.clock in ("utc", "local") else "offset"


def _is_sound(run: Run) -> bool:
    centers_hz, widths_hz = run.frequencies_hz, run.widths_hz or [run.rate_hz] * run.channels
    rises = all(map(float.__lt__, centers_hz, centers_hz[1:]))
    counted = 0 < run.channels == len(centers_hz) == len(widths_hz)
    return counted and rises and min(widths_hz) > 0 and 1e-7 < run.slot_s < 1e7


class Fuser:
    """Call `start` once the receivers that can be expected have sent `run`."""

    def __init__(
        self,
        settings: FuseSettings,
        names: Sequence[str],
        emit: Callable[..., None],
        addresses: Addresses,
    ) -> None:
        if settings.missing >= len(names):
            raise InputError(f"--missing must be less than the {len(names)} that are fused")
        self._settings, self._emit, self._addresses = settings, emit, addresses
        self._live = settings.live
        self.members = [
            Member(name, ClockCheck(settings.max_delay, settings.max_skew) if self._live else None)
            for name in names
        ]
        self.current: FusedRun | None = None
        self._layout: Layout | None = None
        self._clock: Clock = "utc"
        self._patience_ns = round(settings.max_delay * 1e9)
        self._skew_ns = round(settings.max_skew * 1e9)
        self._behind: list[tuple[Member, int]] = []
        self._behind_since_ns = 0
        self._said = dict.fromkeys(names, "ok")
        self._garbled: set[str] = set()

    @property
    def is_done(self) -> bool:
        return self.current is not None and self.current.tally.slots == self._settings.shared.slots

    def start(self) -> None:
        """Also when a receiver begins another run. If its band is new, so is the fused run."""
        settings = self._settings
        self._met = [member for member in self.members if member.run]
        runs = {member.name: member.run for member in self._met if member.run}
        if not self._live:
            self._clock = self._common_clock(runs)
        layout, links = lay_out(runs, settings.slot_time)
        for member in self._met:
            member.link(links[member.name])
            if layout != self._layout:
                member.forget()
        self._rule = Rule(
            len(layout.frequencies_hz),
            list(links.values()),
            len(self.members) - len(runs),
            settings.missing,
            settings.shared.max_false_idle,
            settings.shared.max_collision,
        )
        before = self._timeline if self.current else None
        self._timeline: Timeline = Timeline(self._met, layout.slot_s)
        if before:
            self._timeline.fused_ns = before.fused_ns
        if layout != self._layout:
            self._begin_run(layout, list(runs.values()))

    def _common_clock(self, runs: dict[str, Run]) -> Clock:
        names = {_clock(run): name for name, run in runs.items()}
        if len(names) > 1:
            kinds = ", but ".join(f"{name} has {_CLOCKS[kind]}" for kind, name in names.items())
            raise InputError(f"{kinds}; only logs with one kind of clock can be lined up")
        if "offset" in names and len(runs) > 1 and not self.current:
            notice("the logs have no dates, and are taken to have begun at the same moment")
        return "slots" if all(run.clock == "slots" for run in runs.values()) else next(iter(names))

    def _begin_run(self, layout: Layout, runs: list[Run]) -> None:
        if self.current:
            notice("the receivers' channels or slots have changed, so a new run begins")
            # No summary, at which listeners would leave.
            self._emit(*self.current.finish())
        names = [printable(member.name) for member in self.members]
        run = describe(self._settings, names, runs, layout, self._clock, self._addresses)
        self._layout = layout
        self.current = FusedRun(run, self._settings, max(run.slot_s for run in runs))
        self._emit(run)

    def read(self, member: Member, encoded: bytes) -> Message | None:
        try:
            message: Message = decode(encoded)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            self._note_garbled(member)
            return None
        return message

    def take(self, member: Member, message: Message, now_ns: int) -> None:
        if isinstance(message, Run):
            self._meet(member, message)
        elif not (member.run and member.run.run == message.run):
            return
        elif isinstance(message, Summary):
            member.state = "ended"
        elif isinstance(message, Health):
            if member.clock:
                member.clock.note(message)
        elif self.current and isinstance(message, Decision | Emission):
            try:
                self._place(member, message, now_ns)
            except (ValueError, IndexError, OverflowError):
                self._note_garbled(member)

    def _note_garbled(self, member: Member) -> None:
        if member.name not in self._garbled:
            self._garbled.add(member.name)
            notice(f"{member.name} has messages that cannot be read; they count as missing")

    def _meet(self, member: Member, run: Run) -> None:
        if member.run and member.run.run == run.run:
            return
        if self.current and run.run == self.current.run.run:
            raise InputError(f"{member.name} is this command's own bus; change --bind")
        for other in self.members if self._live else ():
            if other.run and other.run.run == run.run:
                raise InputError(f"{other.name} and {member.name} are one receiver; name it once")
        if not _is_sound(run):
            self._note_garbled(member)
            return
        if member.run and self._clock in ("offset", "slots"):
            notice(f"{member.name} has several runs without dates; only the first is fused")
            member.exhausted, member.state = True, "ended"
            return
        member.begin(run)
        if self.current:
            self.start()

    def _place(self, member: Member, message: Decision | Emission, now_ns: int) -> None:
        assert self.current
        assert member.links
        if not 0 < message.duration_s < math.inf:
            raise ValueError("no length")
        start_ns = message.time_ns
        if self._clock in ("offset", "slots"):
            start_ns = self.current.run.time_ns + round(message.offset_s * 1e9)
        if isinstance(message, Decision):
            member.take(message, start_ns, self._timeline.fused_ns, now_ns)
            return
        if member.state == "wrong-clock":
            if member.lag_s is None:
                return
            start_ns += round(member.lag_s * 1e9)
        if message.power_db is not None:
            middle = (message.first_channel + message.last_channel) // 2
            link = min(int(member.links.own.searchsorted(middle)), len(member.links.own) - 1)
            power_db = message.power_db + self._rule.offset_db(self._met.index(member), link)
            message = msgspec.structs.replace(message, power_db=round(power_db, 2))
        self.current.emissions.take(message, start_ns, member.links)

    def advance(self, now_ns: int) -> list[Member]:
        """Publishes the next slot if it is ready; if not, returns those that it waits for.

        With nothing to publish and nobody to wait for, that is every receiver that has not ended.
        """
        assert self.current
        timeline, overdue_ns = self._timeline, now_ns - self._patience_ns
        if self._live:
            # Spares going through them all at each message, while one is still to be heard from.
            while self._behind:
                member, horizon_ns = self._behind[-1]
                is_due = member.state == "ok" and overdue_ns <= member.due_ns
                if is_due and member.horizon_ns == horizon_ns and now_ns >= self._behind_since_ns:
                    return [member]
                self._behind.pop()
            for member in self._met:
                if member.due_ns < overdue_ns and member.state not in ("ended", "refused"):
                    member.state = "silent"
            if now_ns < timeline.fused_ns - self._skew_ns:
                timeline.start_over()
            awaited = [member for member in self._met if member.state == "ok"]
        else:
            awaited = [member for member in self._met if not member.exhausted]
        slot, behind = timeline.next_slot(awaited)
        if slot is None or (self._live and slot[1] > now_ns + self._skew_ns):
            self._behind = [(member, member.horizon_ns) for member in behind]
            self._behind_since_ns = now_ns
            return behind or self.members
        start_ns, timeline.fused_ns = slot
        for member in self._met:
            member.drop_before(start_ns + timeline.rounding_ns)
        testimonies = [member.testify(*slot, timeline.rounding_ns) for member in self._met]
        for member in self.members if len(self._met) < len(self.members) else ():
            member.missed_slots += not member.run
        delay_s = (now_ns - slot[1]) / 1e9 if self._live else 0.0
        self._emit(*self.current.decide(*slot, self._rule.apply(testimonies), delay_s))
        return []

    def report(self) -> None:
        """Names each receiver whose state has changed, and publishes `health`."""
        receivers = [member.report() for member in self.members]
        for member, health in zip(self.members, receivers, strict=True):
            if self._said[member.name] != health.state:
                self._said[member.name] = health.state
                notice(f"{member.name} {self._trouble(health)}")
        if self.current:
            self._emit(self.current.run, self.current.health(receivers))

    def _trouble(self, health: ReceiverHealth) -> str:
        words = _TROUBLES[health.state].format(lag_s=health.lag_s or 0)
        if health.state != "wrong-clock":
            return words
        if health.lag_s is None:
            return f"{words}: its time goes back, and those slots are left out"
        way = "behind, with its link's delay" if health.lag_s > 0 else "ahead"
        return f"{words}: {abs(health.lag_s):.4g} s {way}; set it, or raise --max-skew"

    def finish(self, ended: str, error: str | None) -> None:
        if self.current:
            receivers = [member.report() for member in self.members]
            last = self.current.finish()
            self._emit(*last, self.current.summary(ended, printable(error), receivers))
