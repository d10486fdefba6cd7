"""Takes in messages one by one, and keeps only totals: one set for each band that they cover."""

from dataclasses import dataclass, field

import msgspec

from receiver.bus.messages import Emission, Event, Gap, Health, Message, Run, Summary
from receiver.errors import InputError
from receiver.occupancy.calls import Slot
from receiver.report.band import Band
from receiver.report.basis import Basis, Request
from receiver.report.runs import RunTotals, source_name, without_folders
from receiver.report.sums import Interval

_CHUNK_BYTES, _CHUNK_CELLS = 2_000_000, 1_000_000
_MOST_EARLY_BYTES = 64_000_000
_MOST_BANDS = 64
_EVENT_START = b'{"type":"event"'
# This many unreadable lines before a readable one mean a file of another kind.
_MOST_LEADING_DAMAGE = 1000

# Not strict, because pandas saves a whole number as 7.0 in a column that has empty cells.
_read = msgspec.json.Decoder(
    Run | Slot | Event | Emission | Interval | Health | Summary | Gap, strict=False
).decode


@dataclass(slots=True)
class Digest:
    name: str
    request: Request
    bands: dict[Basis, Band] = field(default_factory=dict)
    damaged: int = 0
    _runs: dict[str, RunTotals] = field(default_factory=dict)
    _band_of: dict[str, Band] = field(default_factory=dict)
    _run: RunTotals = field(default_factory=lambda: RunTotals(""))
    _chunk: list[Slot] = field(default_factory=list)
    _intervals: list[Interval] = field(default_factory=list)
    _chunk_bytes: int = 0
    #: Whether the latest slot was one that another log had already given.
    _repeating: bool = False

    @property
    def is_hopeless(self) -> bool:
        return self.damaged > _MOST_LEADING_DAMAGE and not self._runs

    def send(self, message: Message, encoded: bytes) -> None:
        self.take(encoded)

    def take(self, record: bytes) -> None:
        # There may be several to a slot, and they are only counted.
        if record.startswith(_EVENT_START):
            self._run.events += not self._repeating
            return
        try:
            message = _read(record)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            self.damaged += 1
            return
        if message.run != self._run.id:
            self._flush()
            self._repeating = False
            self._run = self._runs.setdefault(message.run, RunTotals(message.run))
        run = self._run
        if not run.id.startswith(self.request.run):
            return
        if isinstance(message, Slot):
            self._repeating = message.slot < run.next_slot
            if not self._repeating:
                if self._intervals:
                    self._flush()
                run.begin_at(message.slot)
                run.next_slot = message.slot + 1
                self._chunk.append(message)
                self._chunk_bytes += len(record)
            # A listener that joined late may have logged decisions before their `run`.
            if self._chunk_bytes > (_CHUNK_BYTES if run.id in self._band_of else _MOST_EARLY_BYTES):
                self._flush()
        elif isinstance(message, Interval):
            self._take_interval(message, run, len(record))
        elif isinstance(message, Event):
            run.events += not self._repeating
        elif isinstance(message, Emission):
            if (band := self._band_of.get(run.id)) and message.sequence > run.last_emission:
                run.last_emission = message.sequence
                band.emissions.add(message)
        elif not (self._repeating and isinstance(message, Health)):
            self._note(message, run)

    def _take_interval(self, interval: Interval, run: RunTotals, size: int) -> None:
        """It counts only where its decisions were not logged."""
        if interval.first_slot < run.next_slot:
            return
        band = self._band_of.get(run.id)
        if not band or band.basis.channels != interval.channels or not band.basis.slot_s > 0:
            self.damaged += 1
            return
        if self._chunk or self._chunk_bytes > _CHUNK_BYTES:
            self._flush()
        run.begin_at(interval.first_slot)
        run.next_slot = interval.first_slot + interval.slots
        self._intervals.append(interval)
        self._chunk_bytes += size

    def finish(self) -> None:
        self._flush()
        self.bands = {basis: band for basis, band in self.bands.items() if band.span}
        if not self.bands and self.request.run and self._runs:
            known = ", ".join(f"{run!r:.20}" for run in list(self._runs)[-5:])
            raise InputError(f"{self.name} has no decisions of that --run; its last are {known}")
        if not self.bands:
            unread = f", only {self.damaged:,} records that cannot be read" * bool(self.damaged)
            raise InputError(
                f"{self.name} holds no decisions{unread}; give a log written with --log, "
                "and with decision or occupancy in any --log-only"
            )
        for band in self.bands.values():
            band.totals.end_run()
        for run in self._runs.values():
            run.slots -= run.first_slot or 0

    def _note(self, message: Run | Health | Summary | Gap, run: RunTotals) -> None:
        if isinstance(message, Run):
            run.source, run.policy = source_name(message.title), str(message.settings.get("policy"))
            run.time_ns = message.time_ns
            if run.id not in self._band_of and message.frequencies_hz:
                self._join(run, Basis.of(message))
            return
        if isinstance(message, Gap):
            run.begin_at(message.first_slot)
            run.slots = max(run.slots, message.last_slot + 1)
            return
        known_band = self._band_of.get(run.id)
        if isinstance(message, Health):
            run.max_latency_ms = max(run.max_latency_ms or 0, message.max_latency_ms)
            if known_band:
                lost = message.lost_samples - run.lost_samples
                known_band.health.add(message.latency_ms, message.max_latency_ms, lost)
        else:
            run.ended, run.score = message.ended, message.score
            run.error = message.error and without_folders(message.error)
            model = message.model
            if known_band and len(model.p00) == len(model.p10) == known_band.basis.channels:
                known_band.model = model
        run.slots = max(run.slots, message.slots)
        run.late_slots, run.lost_samples = message.late_slots, message.lost_samples

    def _join(self, run: RunTotals, basis: Basis) -> Band:
        if basis not in self.bands:
            if len(self.bands) == _MOST_BANDS:
                raise InputError(
                    f"{self.name} covers over {_MOST_BANDS} different bands; choose one with --run"
                )
            self.bands[basis] = Band(basis, self.request)
        band = self._band_of[run.id] = self.bands[basis]
        band.runs.append(run)
        return band

    def _flush(self) -> None:
        chunk, intervals, run = self._chunk, self._intervals, self._run
        if intervals:
            self._band_of[run.id].add_sums(intervals, run)
        elif chunk:
            first = chunk[0]
            band = self._band_of.get(run.id)
            band = band or self._join(run, Basis(first.channels, first.duration_s))
            step = max(1, _CHUNK_CELLS // band.basis.channels)
            for start in range(0, len(chunk), step):
                band.add(chunk[start : start + step], run)
        run.slots = max(run.slots, run.next_slot)
        self._chunk, self._intervals, self._chunk_bytes = [], [], 0
