"""Opens a source that keeps its own time."""

from collections.abc import Callable

from receiver.frontends.interfaces import IqSource
from receiver.frontends.radio import Radio
from receiver.frontends.soapy_device import Setup, SoapyDevice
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
    )
    return SoapyDevice(arguments, setup)


def open_live_source(settings: Settings, stopping: Callable[[], bool]) -> IqSource:
    assert settings.radio_arguments is not None
    return Radio(open_device(settings, settings.radio_arguments), stopping)
