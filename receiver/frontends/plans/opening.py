"""Opens the radios of a channel plan, to hop unless it fits one tuning."""

import math
from collections.abc import Callable
from contextlib import ExitStack, closing

from receiver.errors import InputError
from receiver.frontends.interfaces import FrontEnd
from receiver.frontends.plans.channels import ChannelPlan
from receiver.frontends.plans.tuner import planning_rate_hz
from receiver.frontends.slots import iq_band
from receiver.frontends.soapy.device import SoapyDevice
from receiver.settings import Settings
from receiver.settings.consistency import check_hopping_policy, check_size


def open_hopping(
    settings: Settings, plan: ChannelPlan, stopping: Callable[[], bool]
) -> FrontEnd | float:
    """The front end; or, if one radio can hold the whole plan, the centre to tune it to.

    Only an open radio tells its rate. One that need not hop is closed, and opened again to stream.
    """
    with ExitStack() as undo:
        devices = [
            undo.enter_context(closing(SoapyDevice(settings, name.partition(":")[2], hops=True)))
            for name in settings.sources
        ]
        rate_hz = devices[0].stream.rate_hz
        if any(not math.isclose(d.stream.rate_hz, rate_hz, rel_tol=1e-4) for d in devices):
            raise InputError("the radios run at different rates; give a --rate that all have")
        band, grid = iq_band(settings, devices[0].stream, plan)
        rate_hz = planning_rate_hz(devices)
        if not _hops(settings, plan, rate_hz):
            return (
                plan.one_tuning(rate_hz, grid.spike_hz)
                if settings.center is None
                else settings.center
            )
        check_size(settings, len(plan))
        from receiver.frontends.plans.hopping import HoppingFrontEnd

        front_end = HoppingFrontEnd(devices, plan, band, grid, settings, stopping)
        undo.pop_all()
    return front_end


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
