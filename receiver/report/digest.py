"""Reads a log once, and keeps only totals: one set for each band that its runs covered."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from receiver.bus.log import read_records
from receiver.bus.messages import Event, Gap, Health, Model, Run, Score, Summary
from receiver.errors import InputError
from receiver.report.calls import Calls, Slot
from receiver.report.channels import ChannelTotals
from receiver.report.waterfall import Waterfall
from receiver.status import Status

_CHUNK_BYTES, _CHUNK_CELLS = 4_000_000, 4_000_000
_MOST_EARLY_BYTES = 64_000_000
_MOST_BANDS = 64
_EVENT_START = b'{"type":"event"'
_MOST_HEALTH_POINTS = 600
# This many unreadable lines before a readable one mean a file of another kind.
_MOST_LEADING_DAMAGE = 1000

# Not strict, because pandas saves a whole number as 7.0 in a column that has empty cells.
_read = msgspec.json.Decoder(Run | Slot | Event | Health | Summary | Gap, strict=False).decode


@dataclass(slots=True)
class RunTotals:
    id: str
    source: str = "unknown"
    policy: str = "unknown"
    first_time_ns: float | None = None
    logged: int = 0
    #: How many slots the run is known to have had.
    slots: int = 0
    events: int = 0
    late_slots: int = 0
    lost_samples: int = 0
    max_latency_ms: float | None = None
    ended: str = "no summary"
    error: str | None = None
    score: Score | None = None
    next_slot: int = 0


class HealthSeries:
    """The worst of each stretch of reports. The stretches lengthen so that there stay few."""

    def __init__(self) -> None:
        #: Mean latency, worst latency and samples lost.
        self.points: list[tuple[float, ...]] = []
        self.reports = 0
        self._reports_a_point = 1

    def add(self, *point: float) -> None:
        if self.reports == _MOST_HEALTH_POINTS * self._reports_a_point:
            self.points = list(map(_worst, self.points[::2], self.points[1::2]))
            self._reports_a_point *= 2
        if self.reports % self._reports_a_point:
            point = _worst(self.points.pop(), point)
        self.points.append(point)
        self.reports += 1


def _worst(one: tuple[float, ...], other: tuple[float, ...]) -> tuple[float, ...]:
    return max(one[0], other[0]), max(one[1], other[1]), one[2] + other[2]


class Band:
    """The runs that share their channels and slot length, end to end."""

    def __init__(self, frequencies_hz: list[float] | None, channels: int, slot_s: float) -> None:
        self.frequencies_hz, self.channels, self.slot_s = frequencies_hz, channels, slot_s
        self.lone_width_hz = 1.0
        self.runs: list[RunTotals] = []
        self.model: Model | None = None
        self.statuses: Counter[Status] = Counter()
        self.health = HealthSeries()
        self.waterfall, self.totals = Waterfall(channels), ChannelTotals(channels)
        #: Slots on the time axis, with those missing in the middle of a run.
        self.span = 0
        self._run = ""
        self._first_place = 0

    def add(self, slots: list[Slot]) -> None:
        if slots[0].run != self._run:
            self.totals.end_run()
            self._run, self._first_place = slots[0].run, self.span - slots[0].slot
        calls = Calls.of(slots, self._first_place, self.channels)
        self.span = int(calls.places[-1]) + 1
        self.statuses.update([slot.status for slot in slots])
        self.waterfall.add(calls)
        self.totals.add(calls)


@dataclass(slots=True)
class Digest:
    path: Path
    bands: dict[tuple[object, ...], Band] = field(default_factory=dict)
    damaged: int = 0
    _runs: dict[str, RunTotals] = field(default_factory=dict)
    _band_of: dict[str, Band] = field(default_factory=dict)
    _chunk: list[Slot] = field(default_factory=list)

    def read(self) -> None:
        run, room_bytes, chunk = RunTotals(""), 0, self._chunk
        for record in read_records(self.path):
            # There may be several to a slot, and they are only counted.
            if record.startswith(_EVENT_START):
                run.events += 1
                continue
            try:
                message = _read(record)
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                self.damaged += 1
                if self.damaged > _MOST_LEADING_DAMAGE and not self._runs:
                    break
                continue
            if message.run != run.id:
                self._flush()
                run = self._runs.setdefault(message.run, RunTotals(message.run))
                room_bytes = _MOST_EARLY_BYTES
            if isinstance(message, Slot):
                if message.slot < run.next_slot:
                    continue
                run.next_slot = message.slot + 1
                chunk.append(message)
                room_bytes -= len(record)
                # A listener that joined late may have logged decisions before their `run`.
                if room_bytes < 0 or (
                    room_bytes < _MOST_EARLY_BYTES - _CHUNK_BYTES and run.id in self._band_of
                ):
                    self._flush()
                    room_bytes = _MOST_EARLY_BYTES
            elif isinstance(message, Event):
                run.events += 1
            else:
                self._note(message, run)
        self._flush()
        self.bands = {key: band for key, band in self.bands.items() if band.span}
        if not self.bands:
            unread = f", only {self.damaged:,} records that cannot be read" * bool(self.damaged)
            raise InputError(
                f"{self.path} holds no decisions{unread}; give a log written with --log"
            )
        for band in self.bands.values():
            band.totals.end_run()

    def _note(self, message: Run | Health | Summary | Gap, run: RunTotals) -> None:
        if isinstance(message, Run):
            run.source, run.policy = message.title, str(message.settings.get("policy"))
            if run.id not in self._band_of and (axis := message.frequencies_hz):
                band = self._join(run, axis, len(axis), message.slot_s)
                band.lone_width_hz = message.rate_hz
            return
        if isinstance(message, Gap):
            run.slots = max(run.slots, message.last_slot + 1)
            return
        known_band = self._band_of.get(run.id)
        if isinstance(message, Health):
            run.max_latency_ms = max(run.max_latency_ms or 0, message.max_latency_ms)
            if known_band:
                lost = message.lost_samples - run.lost_samples
                known_band.health.add(message.latency_ms, message.max_latency_ms, lost)
        else:
            run.ended, run.error, run.score = message.ended, message.error, message.score
            model = message.model
            if known_band and len(model.p00) == len(model.p10) == known_band.channels:
                known_band.model = model
        run.slots = max(run.slots, message.slots)
        run.late_slots, run.lost_samples = message.late_slots, message.lost_samples

    def _join(self, run: RunTotals, axis: list[float] | None, channels: int, slot_s: float) -> Band:
        key = (channels, slot_s, *(axis or ()))
        if key not in self.bands:
            if len(self.bands) == _MOST_BANDS:
                raise InputError(
                    f"{self.path} covers over {_MOST_BANDS} different bands; split it by run"
                )
            self.bands[key] = Band(axis, channels, slot_s)
        band = self._band_of[run.id] = self.bands[key]
        band.runs.append(run)
        return band

    def _flush(self) -> None:
        if not (chunk := self._chunk):
            return
        first, run = chunk[0], self._runs[chunk[0].run]
        band = self._band_of.get(run.id) or self._join(run, None, first.channels, first.duration_s)
        if run.first_time_ns is None:
            run.first_time_ns = first.time_ns
        run.logged += len(chunk)
        run.slots = max(run.slots, run.next_slot)
        step = max(1, _CHUNK_CELLS // band.channels)
        for start in range(0, len(chunk), step):
            band.add(chunk[start : start + step])
        chunk.clear()
