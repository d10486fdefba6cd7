"""Opens the front end that the settings ask for, importing only that one."""

import dataclasses
import functools
from collections.abc import Callable
from contextlib import ExitStack, closing

import numpy as np

from receiver.dsp.grid import Grid
from receiver.frontends import slots
from receiver.frontends.interfaces import Band, FrontEnd, Stream
from receiver.frontends.plans.channels import ChannelPlan
from receiver.frontends.streams import adapted, open_stream
from receiver.settings import Settings
from receiver.settings.consistency import check_size


def open_front_end(
    settings: Settings, stopping: Callable[[], bool], rng: np.random.Generator
) -> FrontEnd:
    if settings.has_mixer:
        return _mixer(settings, stopping)
    if settings.surveyed:
        from receiver.frontends.surveys.opening import open_survey

        return open_survey(settings, rng)
    plan = ChannelPlan.of(settings) if settings.band else None
    if settings.emulated:
        return _emulator(settings, plan, rng)
    if plan and settings.radio_arguments is not None:
        from receiver.frontends.plans.opening import open_hopping

        if not isinstance(opened := open_hopping(settings, plan, stopping), float):
            return opened
        return _wideband(dataclasses.replace(settings, center=opened), plan, stopping, rng)
    return _wideband(settings, plan, stopping, rng)


def _emulator(settings: Settings, plan: ChannelPlan | None, rng: np.random.Generator) -> FrontEnd:
    check_size(settings, channels := len(plan) if plan else settings.channels)
    band = slots.emulated_band(settings, channels, plan)
    from receiver.frontends.emulator import EmulatorFrontEnd

    return EmulatorFrontEnd(band, settings, rng)


def _wideband(
    settings: Settings,
    plan: ChannelPlan | None,
    stopping: Callable[[], bool],
    rng: np.random.Generator,
) -> FrontEnd:
    @functools.cache
    def held_at(center_hz: float, rate_hz: float) -> ChannelPlan | None:
        if plan is None:
            return None
        held = plan.clipped(center_hz - rate_hz / 2, center_hz + rate_hz / 2, settings.source)
        check_size(settings, len(held))
        return held

    def divide(stream: Stream) -> tuple[Band, Grid]:
        return slots.iq_band(settings, stream, held_at(stream.center_hz, stream.rate_hz))

    with ExitStack() as undo:
        source = undo.enter_context(closing(open_stream(settings, stopping, divide)))
        band, grid = divide(source.stream)
        source = adapted(source, settings, band, stopping)
        from receiver.frontends.wideband import WidebandFrontEnd

        front_end = WidebandFrontEnd(source, band, grid, settings.branches_of(band.channels), rng)
        undo.pop_all()
    return front_end


def _mixer(settings: Settings, stopping: Callable[[], bool]) -> FrontEnd:
    from receiver.frontends.sampler.branches import Branches
    from receiver.frontends.sampler.front_end import MixerFrontEnd

    with ExitStack() as undo:
        branches = undo.enter_context(closing(Branches(settings, stopping)))
        front_end = MixerFrontEnd(settings, branches, stopping)
        undo.pop_all()
    return front_end
