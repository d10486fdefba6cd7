"""Opens the front end that the settings ask for, importing only that one."""

import dataclasses
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

import numpy as np

from receiver.frontends import slots
from receiver.frontends.interfaces import FrontEnd
from receiver.frontends.plans.channels import ChannelPlan
from receiver.frontends.streams import adapted, open_stream
from receiver.settings import Settings


def open_front_end(
    settings: Settings, stopping: Callable[[], bool], rng: np.random.Generator
) -> FrontEnd:
    if settings.has_mixer:
        return _mixer(settings, stopping)
    if settings.surveyed:
        from receiver.frontends.surveys.opening import open_survey

        return open_survey(settings, rng)
    if settings.emulated:
        return _emulator(settings, rng)
    if settings.band:
        from receiver.frontends.plans.opening import open_planned

        return open_planned(settings, stopping, rng)
    return _wideband(settings, stopping, rng)


def _emulator(settings: Settings, rng: np.random.Generator) -> FrontEnd:
    plan = ChannelPlan.of(settings) if settings.band else None
    settings = plan.applied_to(settings) if plan else settings
    band = slots.emulated_band(settings, plan)
    from receiver.frontends.emulator import EmulatorFrontEnd

    return EmulatorFrontEnd(band, settings, rng)


def _wideband(
    settings: Settings, stopping: Callable[[], bool], rng: np.random.Generator
) -> FrontEnd:
    snapshots_of = partial(slots.iq_snapshots, settings)
    with ExitStack() as undo:
        source = undo.enter_context(closing(open_stream(settings, stopping, snapshots_of)))
        snapshots = snapshots_of(source.stream)
        source = adapted(source, settings, settings.channels * snapshots, stopping)
        from receiver.frontends.wideband import WidebandFrontEnd

        front_end = WidebandFrontEnd(
            source, settings.channels, snapshots, settings.dwell_count, rng, settings.linear_min_snr
        )
        undo.pop_all()
    return front_end


def _mixer(settings: Settings, stopping: Callable[[], bool]) -> FrontEnd:
    from receiver.frontends.sampler.branches import Branches
    from receiver.frontends.sampler.front_end import MixerFrontEnd

    with ExitStack() as undo:
        branches = undo.enter_context(closing(Branches(settings, stopping)))
        count, channels = branches.shape
        settings = dataclasses.replace(settings, branches=count, channels=channels)
        front_end = MixerFrontEnd(settings, branches, stopping)
        undo.pop_all()
    return front_end
