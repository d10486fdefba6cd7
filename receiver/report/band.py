"""The totals of the runs that share a basis, end to end."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from receiver.bus.messages import Model
from receiver.occupancy.calls import BUSY, IDLE, UNKNOWN, Calls, Floats, Integers, Slot
from receiver.occupancy.kinds import kinds_of
from receiver.report.basis import Basis, Request
from receiver.report.channels import ChannelTotals
from receiver.report.emitters import Emissions
from receiver.report.levels import LevelDistribution
from receiver.report.runs import HealthSeries, RunTotals
from receiver.report.shares import Intervals, Timetable
from receiver.report.spans import Spans
from receiver.report.sums import Interval, Sums
from receiver.report.waterfall import Waterfall
from receiver.status import Status

QUARTERS_A_DAY = 96
# A spreadsheet keeps only the first six digits of `time_ns`.
_SPREADSHEET_NS = 1e13


class Band:
    def __init__(self, basis: Basis, request: Request) -> None:
        self.basis, channels = basis, basis.channels
        self.runs: list[RunTotals] = []
        self.model: Model | None = None
        self.statuses: Counter[Status] = Counter()
        self.health, self.emissions = HealthSeries(), Emissions()
        self.waterfall, self.totals = Waterfall(channels), ChannelTotals(channels)
        self.levels, self.spans = LevelDistribution(channels), Spans(basis, request.bandwidth_hz)
        self.counts = np.zeros((4, channels), np.int64)
        self.intervals = Intervals(channels, basis.slot_s, request.interval_s)
        self.quarters = Timetable()
        #: Cells that were sensed and got no call.
        self.unknown = 0
        #: The time without data within runs.
        self.gaps_s = 0.0
        #: Slots on the time axis, with those missing in the middle of a run.
        self.span = 0
        #: The time on the report's clock from which each run counts its offsets.
        self.zeros_s: dict[str, float] = {}
        self.end_s = 0.0
        self._run = ""
        self._first_place = 0

    def add(self, slots: list[Slot], run: RunTotals) -> None:
        continues, times_s = self._place(slots, slots[0].slot, run)
        calls = Calls.of(slots, self._first_place, times_s, self.basis.channels)
        self._advance(calls.places, times_s, 1, self.basis.slot_s, continues)
        self.statuses.update([slot.status for slot in slots])
        run.logged += len(slots)
        run.idle_calls += int(np.count_nonzero(calls.states == IDLE))
        run.busy_calls += int(np.count_nonzero(calls.states[calls.good] == BUSY))
        self.unknown += int(np.count_nonzero(calls.states == UNKNOWN))
        self.waterfall.add(calls, [slot.granted for slot in slots])
        self.spans.add(calls)
        self.totals.add(calls, slots)
        self.levels.add_slots(calls.power_db, calls.noise_db)
        self._count(times_s, kinds_of(calls), 0)

    def add_sums(self, intervals: list[Interval], run: RunTotals) -> None:
        continues, times_s = self._place(intervals, intervals[0].first_slot, run)
        sums = Sums.of(intervals, self._first_place, slot_s := self.basis.slot_s)
        durations_s = np.array([each.duration_s for each in intervals])
        self._advance(sums.places, times_s, sums.slots, durations_s, continues)
        within_s = durations_s - sums.slots * slot_s
        self._note_gaps(within_s, True)
        self.statuses += Counter(dict(zip(Status, sums.statuses.sum(axis=0).tolist(), strict=True)))
        run.logged += int(sums.statuses.sum())
        run.idle_calls += int(sums.idle.sum())
        run.busy_calls += int(sums.busy.sum())
        self.unknown += int((sums.sensed - sums.idle - sums.busy).clip(0).sum())
        self.waterfall.add_sums(sums, times_s)
        self.spans.add_sums(sums)
        self.totals.add_sums(sums)
        self.levels.add(sums.mean_db, sums.noise_db, sums.sensed)
        self.levels.reach(sums.min_db, sums.max_db)
        self._count(times_s, sums.kinds, float(np.median(durations_s)) - 2 * slot_s)

    def _place(
        self, records: list[Slot] | list[Interval], first_slot: int, run: RunTotals
    ) -> tuple[bool, Floats]:
        """Whether they continue the run before them, and their times on the report's clock."""
        first, continues = records[0], run.id == self._run
        if not continues:
            self.totals.end_run()
            self._run, self._first_place = run.id, self.span - first_slot
        if run.id not in self.zeros_s:
            run.first_place = self.span
            # Undated runs follow each other.
            start_s = first.time_ns / 1e9 - first.offset_s if self.basis.dated else self.end_s
            self.zeros_s[run.id] = start_s
        times_ns = np.array([each.time_ns for each in records])
        # The clock may have been set in mid-run, which the offsets do not show.
        if self.basis.dated and (times_ns % _SPREADSHEET_NS).any():
            return continues, times_ns / 1e9
        return continues, self.zeros_s[run.id] + np.array([each.offset_s for each in records])

    def _count(self, times_s: Floats, kinds: NDArray[Any], each_s: float) -> None:
        self.counts += kinds.sum(axis=0)
        self.intervals.add_at(times_s, kinds, each_s)
        if self.basis.dated:
            self.quarters.add((times_s // 900).astype(np.int64) % QUARTERS_A_DAY, kinds)

    def _advance(
        self,
        places: Integers,
        times_s: Floats,
        slots: Integers | int,
        durations_s: Floats | float,
        continues: bool,
    ) -> None:
        ends, ends_s = places + slots, times_s + durations_s
        late_s = times_s - np.append(self.end_s if self.span else times_s[0], ends_s[:-1])
        late_s -= (places - np.append(self.span, ends[:-1])) * self.basis.slot_s
        self._note_gaps(late_s, continues)
        self.span, self.end_s = int(ends[-1]), float(ends_s[-1])

    def _note_gaps(self, late_s: Floats, continues: bool) -> None:
        basis, slot_s = self.basis, self.basis.slot_s
        # A survey's clock may count whole seconds, and sweeps and hops take uneven times.
        least_s = max(2 * slot_s, 1.0) if basis.surveyed or basis.hops else slot_s / 2
        within_s = late_s if continues else late_s[1:]
        self.gaps_s += float(within_s[within_s > least_s].sum())
