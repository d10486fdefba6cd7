"""Opens the stream of IQ samples that --source names: a flowgraph, a radio or a recording."""

import dataclasses
from collections.abc import Callable
from contextlib import ExitStack, closing

from receiver.frontends.adapters import Counted, Swapped
from receiver.frontends.interfaces import Band, IqSource, Stream
from receiver.settings import Settings


def open_stream(
    settings: Settings,
    stopping: Callable[[], bool],
    admit: Callable[[Stream], object] = lambda stream: None,
) -> IqSource:
    """`admit` may refuse the stream before anything slow is loaded."""
    if settings.source.startswith("zmq:"):
        from receiver.frontends.gnuradio.source import FlowgraphSource

        return FlowgraphSource(settings, stopping)
    if settings.radio_arguments is not None:
        return _open_radio(settings, settings.radio_arguments, stopping, admit)
    from receiver.frontends.recording import Recording

    return Recording(settings, stopping, admit)


def _open_radio(
    settings: Settings,
    arguments: str,
    stopping: Callable[[], bool],
    admit: Callable[[Stream], object],
) -> IqSource:
    from receiver.frontends.soapy.device import SoapyDevice
    from receiver.frontends.soapy.radio import Radio

    with ExitStack() as undo:
        device = undo.enter_context(closing(SoapyDevice(settings, arguments)))
        admit(device.stream)
        from receiver.frontends.aside import floor_aside

        floor = floor_aside([device], [device.stream.center_hz], settings, stopping)
        if not stopping():
            device.tune(device.stream.center_hz)
        device.stream = dataclasses.replace(device.stream, reference_floor=floor)
        radio = Radio(device, stopping, settings.reconnect)
        undo.pop_all()
    return radio


def adapted(
    source: IqSource, settings: Settings, band: Band, stopping: Callable[[], bool]
) -> IqSource:
    """With a pipe's length checked at its end, and --swap-iq applied."""
    if source.stream.samples is None and source.stream.batch_s is None:
        name = "standard input" if settings.source == "-" else settings.source
        source = Counted(source, name, band, stopping)
    return Swapped(source) if settings.swap_iq else source
