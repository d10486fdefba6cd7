"""A run: opens its parts, turns slot after slot into messages, and closes them again."""

import atexit
import dataclasses
import functools
import os
import secrets
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, Self

import numpy as np
from threadpoolctl import ThreadpoolController

from receiver.assembly import parts
from receiver.assembly.resolving import resolve
from receiver.bus.events import EventDetector
from receiver.bus.messages import (
    SCHEMA_VERSION,
    Decision,
    GrantRecord,
    Health,
    Model,
    Run,
    Sink,
    Summary,
)
from receiver.frontends.opening import open_front_end
from receiver.frontends.soapy import reconnect
from receiver.loop import second_core
from receiver.loop.axes import axis_of, clock_of
from receiver.loop.dating import StreamDate
from receiver.loop.outputs import Outputs, check_outputs
from receiver.loop.tally import Tally
from receiver.loop.timing import SlotClock
from receiver.loop.visits import Visits
from receiver.settings import Settings
from receiver.settings.published import printable, published

_HEALTH_INTERVAL_S = 1.0


class Receiver:
    """Iterate over it for decisions. Options are those of `mabcss run`, with _ for -.

    Once iteration has begun, the summary is sent when the source ends, `slots` is reached,
    `stop` is called or the receiver is closed; `summary` holds it afterwards.
    """

    def __init__(
        self,
        config: Settings | str | os.PathLike[str] | None = None,
        *,
        sinks: Iterable[Sink] = (),
        **options: Any,
    ) -> None:
        if isinstance(config, Settings):
            config, options = None, vars(config) | options
        settings = Settings.load(config, **options)
        if settings.seed is None:
            settings = dataclasses.replace(settings, seed=secrets.randbits(32))
        check_outputs(settings)
        self.summary: Summary | None = None
        self._stop_requested = self._accept_requested = False
        self._lost_samples = 0
        self._id = secrets.token_hex(8)

        world_rng, decoder_rng, policy_rng = np.random.default_rng(settings.seed).spawn(3)
        with ExitStack() as resources, ExitStack() as starting:
            self._front_end = open_front_end(settings, self._stopping, world_rng)
            resources.callback(self._front_end.close)
            band, can = self._front_end.band, self._front_end.capabilities
            ahead = None
            if second_core.pays(settings, self._front_end):
                self._front_end = ahead = second_core.SecondCore(settings, self._front_end)
                resources.callback(ahead.close)
            settings, self._floor_source = resolve(settings, self._front_end)
            self.settings = settings
            reports_gaps = can.windows or settings.policy == "watch"
            self._visits = Visits(band.channels) if reports_gaps else None
            self._outputs = Outputs(settings, band.channels, sinks, self._stopping)
            resources.callback(self._outputs.close)
            # Imported late, so that bad input is reported without waiting for numba.
            from receiver.assembly.compiling import compiling_beside

            starting.enter_context(compiling_beside(settings.cores, settings.has_iq))
            decoder, unmixed, levels = parts.make_decoding(settings, self._front_end, decoder_rng)
            policy = parts.make_policy(settings, self._front_end, decoder, policy_rng)
            self._floor = ahead or (unmixed and unmixed.tunings)
            self._paced = settings.realtime or (settings.source == "emulator" and not settings.fast)
            if (self._paced or band.stream.batch_s is not None) and hasattr(policy, "prepare"):
                policy.prepare(band.slot_s / band.dwells)
            from receiver.loop.pipeline import Pipeline

            self._grants = grants = parts.make_grants(settings, band, policy)
            self._tally = Tally(grants.span)
            self._pipeline = Pipeline(
                self._id, band, can, policy, ahead or decoder, settings.max_false_idle, grants
            )
            self._model = parts.open_model(settings, band, policy, grants, levels)
            self._events = EventDetector(band.frequencies_hz, settings.event_hold)
            # The emulator's signals fill whole channels and slots, which events already describe.
            self._tracker = None
            if self._outputs.has_readers and not settings.emulated:
                from receiver.emissions.tracker import Tracker

                self._tracker = Tracker(band, can, settings, self._events.number)
            self._outputs.open_files(self._front_end, self._tracker)
            if unmixed and not ahead and band.stream.rereadable and can.branches == band.channels:
                from receiver.loop.read_ahead import read_ahead

                read_ahead(settings, unmixed, self._stopping)
            self.run = self._describe()
            self._meter = None
            if self._outputs.has_readers:
                from receiver.occupancy.meter import OccupancyMeter

                interval_s = settings.occupancy_interval
                self._meter = OccupancyMeter(self.run, interval_s, self._events.number)
            self._resources = resources.pop_all()
        self._decisions = self._decide()
        # Left to the garbage collector, the outputs would close before the summary, and under
        # their own threads.
        atexit.register(self.close)
        self._resources.callback(atexit.unregister, self.close)

    def __iter__(self) -> Iterator[Decision]:
        return self._decisions

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def belief(self) -> list[float]:
        """Each channel's probability of being idle in the coming slot."""
        return [float(belief) for belief in self._pipeline.tracker.belief]

    def stop(self) -> None:
        """End after the current slot. Safe in a signal handler or from another thread."""
        self._stop_requested = True

    def accept_floor(self) -> None:
        """From the next slot, take the band's present floor for noise, however far it has risen.

        All that was learned of the channels is kept. Safe in a signal handler or another thread.
        """
        self._accept_requested = True

    def close(self) -> None:
        self._decisions.close()
        self._resources.close()

    def _stopping(self) -> bool:
        return self._stop_requested

    def _decide(self) -> Generator[Decision, None, None]:
        # The matrices are small: BLAS threads would only spin on the radio thread's core.
        with self._resources, _thread_pools().limit(limits=1, user_api="blas"):
            clock = SlotClock(self._front_end.band, self._paced, self._stopping)
            ended, error = "stopped", None
            try:
                self._outputs.emit(self.run)
                self._outputs.wait_for_audience()
                clock.start()
                ended = yield from self._run_slots(clock)
            except Exception as failure:
                ended, error = "error", str(failure)
                raise
            finally:
                last_interval = self._meter.finish() if self._meter else []
                on_the_air = self._tracker.finish() if self._tracker else []
                self.summary = self._summarise(ended, error, clock)
                try:
                    self._outputs.emit(*last_interval, *on_the_air, self.summary)
                finally:
                    if self._model and self._tally.slots:
                        self._model.save()

    def _run_slots(self, clock: SlotClock) -> Generator[Decision, None, str]:
        """Returns why it ended."""
        band = self._front_end.band
        date = StreamDate(band, self._paced)
        next_health_s = _HEALTH_INTERVAL_S
        emit = self._outputs.emit
        watcher = reconnect.Watcher(lambda state: emit(self._health(clock, state)))
        while self._tally.slots != self.settings.slots:
            clock.begin_slot()
            if self._accept_requested and self._floor:
                self._accept_requested = False
                self._floor.accept_floor()
            slots_left = self.run.slots and self.run.slots - self._tally.slots
            for _ in range(band.dwells):
                plan = self._pipeline.plan(slots_left)
                with watcher:
                    dwell = self._front_end.measure(plan)
                if self._stop_requested or (dwell and not clock.wait_for(dwell)):
                    return "stopped"
                if dwell is None:
                    return "end-of-source"
                if date.follow(dwell) and self._model and self.settings.as_live:
                    self._grants.forecaster.set_time_of_day(date.zero_ns / 1e9)
                self._pipeline.absorb(plan, dwell)
                self._lost_samples += dwell.lost_samples
            decision = self._pipeline.decide(self._tally.slots, date.zero_ns)
            self._tally.add(decision)
            if self._visits:
                self._visits.add(decision)
            events = self._events.follow(decision)
            calls = self._pipeline.calls
            emissions = self._tracker.follow(decision, calls, dwell) if self._tracker else ()
            emit(decision, *events, *emissions)
            if self._meter and (summed := self._meter.follow(decision, self._pipeline.published)):
                emit(*summed)
            clock.end_slot()
            if clock.elapsed_s >= next_health_s:
                next_health_s = clock.elapsed_s + _HEALTH_INTERVAL_S
                emit(self.run, self._health(clock))
                if self._model:
                    self._model.save_if_due()
            yield decision
        return "slots"

    def _describe(self) -> Run:
        settings, band = self.settings, self._front_end.band
        stream, slots, can = band.stream, settings.slots, self._front_end.capabilities
        if stream.samples is not None:
            slots = min(slots or stream.samples, band.slots_in(stream.samples))
        in_force = vars(settings) | stream.in_force
        return Run(
            version=SCHEMA_VERSION,
            run=self._id,
            time_ns=time.time_ns(),
            settings=published(in_force),
            source=printable(settings.source),
            channels=band.channels,
            branches=can.branches,
            window=can.branches if can.windows else None,
            snapshots=band.snapshots,
            rate_hz=stream.rate_hz,
            center_hz=stream.center_hz,
            frequencies_hz=band.frequencies_hz,
            widths_hz=list(band.widths_hz) if band.widths_hz else None,
            dwells=band.dwells,
            slot_s=band.slot_s,
            slots=slots,
            noise_floor=self._floor_source,
            emulated=settings.emulated,
            clock=clock_of(band),
            axis=axis_of(band),
            margin_db=band.margin_db,
            grant_s=self._grants.span_s,
            **self._outputs.addresses,
        )

    def _health(self, clock: SlotClock, state: str = "streaming") -> Health:
        latency_ms, max_latency_ms = clock.take_latency_ms()
        return Health(
            version=SCHEMA_VERSION,
            run=self._id,
            time_ns=time.time_ns(),
            slots=self._tally.slots,
            latency_ms=latency_ms,
            max_latency_ms=max_latency_ms,
            lost_samples=self._lost_samples,
            late_slots=clock.late_slots,
            device="none" if self.settings.radio_arguments is None else state,
            grants=self._grant_record(),
            dropped=self._outputs.dropped,
        )

    def _grant_record(self) -> GrantRecord:
        audit = self._grants.audit
        checked = audit["checked"]
        return GrantRecord(
            per_slot=round(self._tally.granted_per_slot, 4),
            grant_s=self._grants.span_s,
            promised_rate=self.settings.max_collision,
            expected_rate=round(audit["stated"] / checked, 6) if checked else None,
            seen_rate=round(audit["collisions"] / checked, 6) if checked else None,
            tightening=round(audit["tightening"], 2),
            least_risk=round(audit["least_risk"], 6) if audit["offers"] else None,
        )

    def _summarise(self, ended: str, error: str | None, clock: SlotClock) -> Summary:
        tally, band, chain = self._tally, self._front_end.band, self._pipeline.tracker.chain
        samples = None if self.settings.surveyed else band.stream.samples
        return Summary(
            version=SCHEMA_VERSION,
            run=self._id,
            ended=ended,
            error=printable(error),
            slots=tally.slots,
            elapsed_s=round(clock.elapsed_s, 6),
            idle_per_slot=tally.idle_per_slot,
            busy_per_slot=tally.busy_per_slot,
            statuses=dict(tally.statuses),
            lost_samples=self._lost_samples,
            late_slots=clock.late_slots,
            unread_samples=max((samples or 0) - tally.slots * band.slot_samples, 0),
            score=tally.score,
            model=Model(chain.p00.round(4).tolist(), chain.p10.round(4).tolist()),
            sequence=self._events.next_sequence,
            longest_gap_slots=self._visits.longest_gap_slots if self._visits else None,
            longest_gap_s=self._visits.longest_gap_s if self._visits else None,
            grants=self._grant_record(),
        )


_thread_pools = functools.cache(ThreadpoolController)
