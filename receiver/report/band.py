"""The totals of the runs that share a basis, end to end."""

import heapq
from collections import Counter

import numpy as np

from receiver.bus.messages import Model
from receiver.occupancy.calls import BUSY, IDLE, UNKNOWN, Calls, Slot
from receiver.occupancy.kinds import count, kinds_of
from receiver.report.basis import Basis, Request
from receiver.report.channels import ChannelTotals
from receiver.report.emitters import Emissions
from receiver.report.levels import LevelDistribution
from receiver.report.runs import HealthSeries, RunTotals
from receiver.report.shares import Intervals, Timetable
from receiver.report.spans import Spans
from receiver.report.waterfall import Waterfall
from receiver.status import Status

QUARTERS_A_DAY = 96
_MOST_GAPS = 100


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
        #: The time without data within runs; and the longest such gaps, each with its place.
        self.gaps_s = 0.0
        self.gaps: list[tuple[float, int]] = []
        #: Slots on the time axis, with those missing in the middle of a run.
        self.span = 0
        #: The time on the report's clock from which each run counts its offsets.
        self.zeros_s: dict[str, float] = {}
        self.end_s = 0.0
        self._run = ""
        self._first_place = 0

    def add(self, slots: list[Slot], run: RunTotals) -> None:
        first, continues = slots[0], run.id == self._run
        if not continues:
            self.totals.end_run()
            self._run, self._first_place = run.id, self.span - first.slot
        if run.id not in self.zeros_s:
            run.first_place = self.span
            # Undated runs follow each other.
            start_s = first.time_ns / 1e9 - first.offset_s if self.basis.dated else self.end_s
            self.zeros_s[run.id] = start_s
        times_s = self.zeros_s[run.id] + np.array([slot.offset_s for slot in slots])
        calls = Calls.of(slots, self._first_place, times_s, self.basis.channels)
        self._find_gaps(calls, continues)
        self.span, self.end_s = int(calls.places[-1]) + 1, times_s[-1] + self.basis.slot_s
        self.statuses.update([slot.status for slot in slots])
        run.logged += len(slots)
        run.idle_calls += int(np.count_nonzero(calls.states == IDLE))
        run.busy_calls += int(np.count_nonzero(calls.states[calls.good] == BUSY))
        self.unknown += int(np.count_nonzero(calls.states == UNKNOWN))
        self.waterfall.add(calls)
        self.spans.add(calls)
        self.totals.add(calls, slots)
        self.levels.add_slots(calls.power_db, calls.noise_db)
        self.counts += count(kinds := kinds_of(calls))
        self.intervals.add_at(times_s, kinds)
        if self.basis.dated:
            self.quarters.add((times_s // 900).astype(np.int64) % QUARTERS_A_DAY, kinds)

    def _find_gaps(self, calls: Calls, continues: bool) -> None:
        basis, slot_s = self.basis, self.basis.slot_s
        before_s = self.end_s - slot_s if self.span else calls.times_s[0]
        late_s = np.diff(calls.times_s, prepend=before_s)
        late_s -= np.diff(calls.places, prepend=self.span - 1) * slot_s
        # A survey's clock may count whole seconds, and sweeps and hops take uneven times.
        least_s = max(2 * slot_s, 1.0) if basis.surveyed or basis.hops else slot_s / 2
        for row in np.flatnonzero(late_s > least_s).tolist():
            self.gaps_s += float(late_s[row]) * (continues or row > 0)
            push = heapq.heappush if len(self.gaps) < _MOST_GAPS else heapq.heappushpop
            push(self.gaps, (float(late_s[row]), int(calls.places[row])))
