"""Opens a source that keeps its own time."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace

from receiver.frontends.interfaces import FrontEnd, IqSource, Stream
from receiver.frontends.soapy.device import Setup, SoapyDevice
from receiver.frontends.soapy.radio import Radio
from receiver.settings import Settings


def open_device(
    settings: Settings,
    arguments: str,
    center_hz: float | None = None,
    branches: int | None = 1,
    hops: bool = False,
) -> SoapyDevice:
    """A radio set as the settings say, not yet started. `center_hz` replaces --center."""
    setup = Setup(
        settings.rate,
        settings.center if center_hz is None else center_hz,
        settings.gain,
        settings.antenna,
        settings.ppm,
        settings.driver_settings or (),
        branches,
        hops,
        mixes=settings.frontend == "mixer",
    )
    return SoapyDevice(arguments, setup)


def open_live_source(settings: Settings, stopping: Callable[[], bool]) -> IqSource:
    assert settings.radio_arguments is not None
    device = open_device(settings, settings.radio_arguments)
    return Radio(device, stopping, settings.reconnect)


def open_mixer(
    settings: Settings, stopping: Callable[[], bool], snapshots: Callable[[Settings, Stream], int]
) -> FrontEnd:
    from receiver.frontends.sampler.branches import Branches
    from receiver.frontends.sampler.front_end import MixerFrontEnd

    with ExitStack() as undo:
        branches = undo.enter_context(closing(Branches(settings, stopping)))
        count, channels = branches.shape
        settings = replace(settings, branches=count, channels=channels)
        stream = branches.device.stream
        band = replace(stream, rate_hz=stream.rate_hz * channels)
        front_end = MixerFrontEnd(settings, branches, snapshots(settings, band), stopping)
        undo.pop_all()
    return front_end
