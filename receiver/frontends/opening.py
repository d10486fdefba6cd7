"""Opens the front end that the settings ask for, importing only that one."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from policy.interfaces import Floats
from receiver.errors import InputError
from receiver.frontends.adapters import Counted, Swapped, too_short
from receiver.frontends.interfaces import Band, FrontEnd, IqSource, Stream
from receiver.frontends.plans.channels import ChannelPlan
from receiver.frontends.plans.grid import LEAST_IQ_SNAPSHOTS, MOST_IQ_SLOT_SAMPLES, Grid
from receiver.settings import Settings
from receiver.settings.band import DEFAULT_SNAPSHOTS, MOST_SNAPSHOTS
from receiver.settings.consistency import check_hopping_policy, check_mixed_samples

if TYPE_CHECKING:
    from receiver.frontends.surveys.replay import Replay

_EMULATOR_SLOT_S = 0.01


def open_front_end(
    settings: Settings, stopping: Callable[[], bool], rng: np.random.Generator
) -> FrontEnd:
    if settings.frontend == "mixer":
        from receiver.frontends.live import open_mixer

        return open_mixer(settings, stopping, _iq_snapshots)
    if settings.surveyed:
        return _survey(settings, rng)
    if settings.emulated:
        plan = ChannelPlan.of(settings) if settings.band else None
        settings = _with_channels(settings, plan) if plan else settings
        band = _emulated_band(settings, plan)
        from receiver.frontends.emulator import EmulatorFrontEnd

        return EmulatorFrontEnd(band, settings, rng)
    if settings.band:
        return _planned(settings, ChannelPlan.of(settings), stopping, rng)
    with ExitStack() as undo:
        source = undo.enter_context(
            closing(_open_source(settings, stopping, partial(_iq_snapshots, settings)))
        )
        snapshots = _iq_snapshots(settings, source.stream)
        source = _adapted(source, settings, settings.channels * snapshots, stopping)
        from receiver.frontends.wideband import WidebandFrontEnd

        front_end = WidebandFrontEnd(
            source,
            settings.channels,
            snapshots,
            settings.dwell_count,
            rng,
            10 ** (settings.min_snr / 10),
        )
        undo.pop_all()
    return front_end


def _adapted(
    source: IqSource, settings: Settings, slot_samples: int, stopping: Callable[[], bool]
) -> IqSource:
    if source.stream.samples is None and source.stream.batch_s is None:
        name = "standard input" if settings.source == "-" else settings.source
        source = Counted(source, name, slot_samples, stopping)
    return Swapped(source) if settings.swap_iq else source


def _with_channels(settings: Settings, plan: ChannelPlan) -> Settings:
    if settings.channels_given and settings.channels != len(plan):
        raise InputError(f"--band gives {len(plan):,} channels; drop --channels")
    return dataclasses.replace(settings, channels=len(plan))


def _hops(settings: Settings, plan: ChannelPlan, rate_hz: float) -> bool:
    if settings.center is None:
        fits = plan.fits(rate_hz)
    else:
        reach_hz = rate_hz / 2
        fits = plan.inside(settings.center - reach_hz, settings.center + reach_hz) == (0, len(plan))
    if settings.frontend == "wideband" or (
        fits and not settings.frontend and len(settings.sources) == 1
    ):
        return False
    if settings.center is not None:
        raise InputError("a radio that hops over --band has no one centre; drop --center")
    check_hopping_policy(settings)
    return True


def _planned(
    settings: Settings, plan: ChannelPlan, stopping: Callable[[], bool], rng: np.random.Generator
) -> FrontEnd:
    if settings.radio_arguments is not None:
        from receiver.frontends.live import open_device

        with ExitStack() as undo:
            devices = [
                undo.enter_context(
                    closing(open_device(settings, name.partition(":")[2], hops=True))
                )
                for name in settings.sources
            ]
            rate_hz = devices[0].stream.rate_hz
            if any(not math.isclose(d.stream.rate_hz, rate_hz, rel_tol=1e-4) for d in devices):
                raise InputError("the radios run at different rates; give a --rate that all have")
            grid = Grid.choose(settings, rate_hz, plan.widths_hz.min())
            if _hops(settings, plan, rate_hz):
                _with_channels(settings, plan)
                from receiver.frontends.plans.hopping import HoppingFrontEnd

                hopping = HoppingFrontEnd(devices, plan, grid, settings, stopping)
                undo.pop_all()
                return hopping
        if settings.center is None:
            settings = dataclasses.replace(settings, center=plan.one_tuning(rate_hz, grid.spike_hz))
    with ExitStack() as undo:
        source = undo.enter_context(closing(_open_source(settings, stopping, lambda _: None)))
        stream = source.stream
        reach_hz = stream.rate_hz / 2
        plan = plan.clipped(
            stream.center_hz - reach_hz, stream.center_hz + reach_hz, settings.source
        )
        _with_channels(settings, plan)
        grid = Grid.choose(settings, stream.rate_hz, plan.widths_hz.min())
        if stream.samples is not None and stream.samples < grid.slot_samples:
            raise too_short(settings.source, stream.samples, grid.slot_samples)
        source = _adapted(source, settings, grid.slot_samples, stopping)
        from receiver.frontends.plans.one_tuning import PlannedFrontEnd

        front_end = PlannedFrontEnd(source, plan, grid, rng)
        undo.pop_all()
    return front_end


@contextmanager
def replay_survey(settings: Settings) -> Iterator[Iterator[Floats]]:
    """Each sweep's channels: 1 busy, 0 idle and NaN unknown."""
    from receiver.frontends.surveys.front_end import surveyed_plan, sweeps_of

    with closing(_replay(settings)) as replay:
        yield sweeps_of(replay, surveyed_plan(replay, settings) if settings.band else None)


def count_channels(settings: Settings) -> int:
    """The N of a survey, or of the emulator under a channel plan."""
    if not settings.surveyed:
        return len(ChannelPlan.of(settings))
    from receiver.frontends.surveys.front_end import surveyed_plan

    with closing(_replay(settings)) as replay:
        return len(surveyed_plan(replay, settings)) if settings.band else replay.channels.count


def _replay(settings: Settings) -> "Replay":
    """A channel plan is made from all of the survey's bins."""
    from receiver.frontends.surveys.replay import Replay

    return Replay(
        dataclasses.replace(settings, channels=Settings.channels) if settings.band else settings
    )


def _survey(settings: Settings, rng: np.random.Generator) -> FrontEnd:
    from receiver.frontends.surveys.front_end import (
        SurveyFrontEnd,
        surveyed_band,
        surveyed_plan,
    )

    with ExitStack() as undo:
        replay = undo.enter_context(closing(_replay(settings)))
        plan = surveyed_plan(replay, settings) if settings.band else None
        if plan:
            settings = _with_channels(settings, plan)
        else:
            settings = dataclasses.replace(settings, channels=replay.channels.count)
        band = surveyed_band(_emulated_band(settings, plan), replay, settings)
        front_end = SurveyFrontEnd(band, replay, settings, rng)
        undo.pop_all()
    return front_end


def _emulated_band(settings: Settings, plan: ChannelPlan | None) -> Band:
    snapshots = _snapshots(settings, settings.rate)
    check_mixed_samples(settings, snapshots)
    rate_hz = settings.rate or settings.channels * snapshots / (
        settings.slot_time or _EMULATOR_SLOT_S
    )
    stream = Stream(rate_hz, plan.middle_hz if plan else settings.center or 0.0)
    return Band(
        stream,
        settings.channels,
        snapshots,
        settings.dwell_count,
        slotted=True,
        centers_hz=plan.centers_hz if plan else None,
        plan=plan,
    )


def _open_source(
    settings: Settings, stopping: Callable[[], bool], admit: Callable[[Stream], object]
) -> IqSource:
    if settings.source.startswith("zmq:"):
        from receiver.frontends.gnuradio.source import FlowgraphSource

        return FlowgraphSource(settings, stopping)
    if settings.radio_arguments is not None:
        from receiver.frontends.live import open_live_source

        return open_live_source(settings, stopping)
    from receiver.frontends.iq_files.recording import Recording

    return Recording(settings, stopping, admit)


def _snapshots(settings: Settings, rate_hz: float | None) -> int:
    dwells = settings.dwell_count
    if not (settings.slot_time and rate_hz):
        return settings.snapshots or DEFAULT_SNAPSHOTS // dwells * dwells
    snapshots = round(settings.slot_time * rate_hz / settings.channels / dwells) * dwells
    if not 1 <= snapshots <= MOST_SNAPSHOTS:
        raise InputError(
            f"--slot-time gives {snapshots:,} snapshots a channel at this rate; "
            f"choose one that gives 1 to {MOST_SNAPSHOTS:,}"
        )
    return snapshots


def _iq_snapshots(settings: Settings, stream: Stream) -> int:
    snapshots = _snapshots(settings, stream.rate_hz)
    check_mixed_samples(settings, snapshots)
    samples = settings.channels * snapshots
    if snapshots < (least := LEAST_IQ_SNAPSHOTS * settings.dwell_count):
        raise InputError(
            f"{snapshots} snapshots a slot are too few for the channel filter; "
            f"raise --snapshots or --slot-time to give at least {least}"
        )
    if samples > MOST_IQ_SLOT_SAMPLES:
        raise InputError(
            f"a slot of {samples:,} samples is over the limit of {MOST_IQ_SLOT_SAMPLES:,}; "
            "lower --channels or --snapshots"
        )
    if stream.samples is not None and stream.samples < samples:
        raise too_short(settings.source, stream.samples, samples)
    return snapshots
