"""Opens a source that keeps its own time."""

from collections.abc import Callable

from receiver.frontends.interfaces import IqSource
from receiver.frontends.radio import Radio
from receiver.frontends.soapy_device import SoapyDevice
from receiver.settings import Settings


def open_live_source(settings: Settings, stopping: Callable[[], bool]) -> IqSource:
    assert settings.radio_arguments is not None
    device = SoapyDevice(settings.radio_arguments, settings.rate, settings.center, settings.gain)
    return Radio(device, stopping)
