"""The messages of one fused run."""

import math
import secrets
import time
from collections.abc import Sequence

from receiver.bus.events import EventDetector
from receiver.bus.messages import (
    SCHEMA_VERSION,
    Addresses,
    Clock,
    Decision,
    GrantRecord,
    Health,
    Message,
    Model,
    ReceiverHealth,
    Run,
    Summary,
    known_levels,
)
from receiver.fusion.emissions import EmissionMerger
from receiver.fusion.layout import Layout
from receiver.fusion.rule import Verdict
from receiver.loop.tally import GrantScore, Tally
from receiver.occupancy.meter import OccupancyMeter
from receiver.settings.fusing import FuseSettings
from receiver.settings.published import published


def describe(
    settings: FuseSettings,
    names: list[str],
    runs: Sequence[Run],
    layout: Layout,
    clock: Clock,
    addresses: Addresses,
) -> Run:
    centers_hz, widths_hz = layout.frequencies_hz, layout.widths_hz
    direct = all(run.branches == run.channels for run in runs)
    # Readers look for these in any run. With an offset, they do not take the levels for dBFS.
    in_force = published(settings.in_force() | {"policy": "fuse", "seed": None, "level_offset": 0})
    return Run(
        version=SCHEMA_VERSION,
        run=secrets.token_hex(8),
        time_ns=time.time_ns(),
        settings=in_force,
        source=f"fusion of {len(names)}",
        inputs=names,
        channels=len(centers_hz),
        branches=min(len(centers_hz), sum(len(centers_hz) if direct else r.branches for r in runs)),
        snapshots=min(run.snapshots for run in runs),
        dwells=1,
        rate_hz=sum(widths_hz),
        center_hz=(centers_hz[0] + centers_hz[-1]) / 2 if layout.axis == "radio" else 0.0,
        frequencies_hz=centers_hz,
        widths_hz=widths_hz,
        slot_s=layout.slot_s,
        slots=settings.shared.slots,
        noise_floor=runs[0].noise_floor,
        emulated=any(run.emulated for run in runs),
        clock=clock,
        axis=layout.axis,
        grant_s=layout.grant_s,
        **addresses,
    )


class FusedRun:
    def __init__(self, run: Run, settings: FuseSettings, longest_slot_s: float) -> None:
        self.run, self._settings = run, settings
        grant_slots = math.ceil((run.grant_s or 0) / run.slot_s - 1e-6)
        self.tally, self._grants = Tally(grant_slots), GrantScore(grant_slots)
        self._granted, self._stated_risk = 0, 0.0
        self._events = EventDetector(run.frequencies_hz, settings.shared.event_hold)
        self.emissions = EmissionMerger(run, longest_slot_s, self._events.number)
        self._meter = OccupancyMeter(run, settings.shared.occupancy_interval, self._events.number)
        self._started_s = time.monotonic()
        self._origin_ns: int | None = None
        self._last: Decision | None = None
        self._delay_sum_s = self._delay_max_s = 0.0
        self._timed_slots = self._late_slots = 0

    def decide(self, start_ns: int, end_ns: int, verdict: Verdict, delay_s: float) -> list[Message]:
        """`delay_s` has passed since the slot's end."""
        if (last := self._last) is None or self._origin_ns is None:
            self._origin_ns = start_ns
        elif start_ns < last.time_ns:
            # The clock was set back, and offsets still only rise.
            self._origin_ns = start_ns - round((last.offset_s + last.duration_s) * 1e9)
        lasting = delay_s < (self.run.grant_s or 0)
        self._last = decision = Decision(
            version=SCHEMA_VERSION,
            run=self.run.run,
            slot=self.tally.slots,
            time_ns=start_ns,
            offset_s=(start_ns - self._origin_ns) / 1e9,
            duration_s=(end_ns - start_ns) / 1e9,
            sensed=verdict.sensed.tolist(),
            idle=verdict.idle.tolist(),
            busy=verdict.busy.tolist(),
            p_busy=verdict.p_busy.tolist(),
            power_db=known_levels(verdict.power_db.tolist()),
            noise_db=known_levels(verdict.noise_db.tolist()),
            belief=verdict.belief.tolist(),
            status=verdict.status,
            truth=None if verdict.truth is None else verdict.truth.tolist(),
            granted=verdict.granted.tolist() if lasting else [],
            p_collision=verdict.p_collision.tolist() if lasting else [],
        )
        self.tally.add(decision)
        self._grants.add(decision, decision.busy)
        self._granted += len(decision.granted)
        self._stated_risk += sum(decision.p_collision)
        self._delay_sum_s += delay_s
        self._delay_max_s = max(self._delay_max_s, delay_s)
        self._timed_slots += 1
        self._late_slots += delay_s > self._settings.max_delay + self.run.slot_s
        return [
            decision,
            *self._events.follow(decision),
            *self.emissions.follow(decision),
            *self._meter.follow(decision),
        ]

    def finish(self) -> list[Message]:
        if self._last is None:
            return []
        return [*self.emissions.finish(self._last), *self._meter.finish()]

    def health(self, receivers: list[ReceiverHealth]) -> Health:
        mean_s, worst_s = self._delay_sum_s / max(self._timed_slots, 1), self._delay_max_s
        self._delay_sum_s, self._delay_max_s, self._timed_slots = 0.0, 0.0, 0
        return Health(
            version=SCHEMA_VERSION,
            run=self.run.run,
            time_ns=time.time_ns(),
            slots=self.tally.slots,
            latency_ms=round(mean_s * 1e3, 3),
            max_latency_ms=round(worst_s * 1e3, 3),
            lost_samples=0,
            late_slots=self._late_slots,
            device="none",
            grants=self._grant_record(),
            receivers=receivers,
        )

    def _grant_record(self) -> GrantRecord:
        judged = self._grants.judged
        return GrantRecord(
            per_slot=round(self.tally.granted_per_slot, 4),
            grant_s=self.run.grant_s or 0,
            promised_rate=self._settings.shared.max_collision,
            expected_rate=round(self._stated_risk / self._granted, 6) if judged else None,
            seen_rate=round(self._grants.collided / judged, 6) if judged else None,
            tightening=1,
            least_risk=None,
        )

    def summary(self, ended: str, error: str | None, receivers: list[ReceiverHealth]) -> Summary:
        tally = self.tally
        return Summary(
            version=SCHEMA_VERSION,
            run=self.run.run,
            ended=ended,
            error=error,
            slots=tally.slots,
            elapsed_s=round(time.monotonic() - self._started_s, 6),
            idle_per_slot=tally.idle_per_slot,
            busy_per_slot=tally.busy_per_slot,
            statuses=dict(tally.statuses),
            lost_samples=0,
            late_slots=self._late_slots,
            unread_samples=0,
            score=tally.score,
            model=Model([], []),
            sequence=self._events.next_sequence,
            grants=self._grant_record(),
            receivers=receivers,
        )
