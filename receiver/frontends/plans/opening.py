"""Opens a channel plan on IQ samples: on one tuning if it fits, and else by hopping."""

import dataclasses
import functools
import math
from collections.abc import Callable
from contextlib import ExitStack, closing

import numpy as np

from receiver.errors import InputError
from receiver.frontends.interfaces import FrontEnd, Stream
from receiver.frontends.plans.channels import ChannelPlan
from receiver.frontends.plans.grid import Grid
from receiver.frontends.plans.tuner import planning_rate_hz
from receiver.frontends.slots import check_length
from receiver.frontends.soapy.device import SoapyDevice
from receiver.frontends.streams import adapted, open_stream
from receiver.settings import Settings
from receiver.settings.consistency import check_hopping_policy


def open_planned(
    settings: Settings, stopping: Callable[[], bool], rng: np.random.Generator
) -> FrontEnd:
    plan = ChannelPlan.of(settings)
    if settings.radio_arguments is None:
        return _one_tuning(settings, plan, stopping, rng)
    # Only an open radio tells its rate. One that need not hop is opened again, for streaming.
    with ExitStack() as undo:
        devices = [
            undo.enter_context(closing(SoapyDevice(settings, name.partition(":")[2], hops=True)))
            for name in settings.sources
        ]
        rate_hz = devices[0].stream.rate_hz
        if any(not math.isclose(d.stream.rate_hz, rate_hz, rel_tol=1e-4) for d in devices):
            raise InputError("the radios run at different rates; give a --rate that all have")
        grid = Grid.choose(settings, rate_hz, plan.widths_hz.min())
        rate_hz = planning_rate_hz(devices)
        if _hops(settings, plan, rate_hz):
            settings = plan.applied_to(settings)
            from receiver.frontends.plans.hopping import HoppingFrontEnd

            front_end = HoppingFrontEnd(devices, plan, grid, settings, stopping)
            undo.pop_all()
            return front_end
    if settings.center is None:
        settings = dataclasses.replace(settings, center=plan.one_tuning(rate_hz, grid.spike_hz))
    return _one_tuning(settings, plan, stopping, rng)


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


def _one_tuning(
    settings: Settings, plan: ChannelPlan, stopping: Callable[[], bool], rng: np.random.Generator
) -> FrontEnd:
    @functools.cache
    def fit(stream: Stream) -> tuple[ChannelPlan, Grid]:
        reach_hz = stream.rate_hz / 2
        inside = plan.clipped(
            stream.center_hz - reach_hz, stream.center_hz + reach_hz, settings.source
        )
        grid = Grid.choose(inside.applied_to(settings), stream.rate_hz, inside.widths_hz.min())
        check_length(settings.source, stream.samples, grid.slot_samples)
        return inside, grid

    with ExitStack() as undo:
        source = undo.enter_context(closing(open_stream(settings, stopping, fit)))
        inside, grid = fit(source.stream)
        source = adapted(source, settings, grid.slot_samples, stopping)
        from receiver.frontends.plans.one_tuning import PlannedFrontEnd

        front_end = PlannedFrontEnd(source, inside, grid, rng)
        undo.pop_all()
    return front_end
