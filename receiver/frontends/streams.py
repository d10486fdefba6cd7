"""Opens the stream of IQ samples that --source names: a flowgraph, a radio or a recording."""

from collections.abc import Callable

from receiver.frontends.adapters import Counted, Swapped
from receiver.frontends.interfaces import IqSource, Stream
from receiver.settings import Settings


def open_stream(
    settings: Settings,
    stopping: Callable[[], bool],
    admit: Callable[[Stream], object] = lambda stream: None,
) -> IqSource:
    """`admit` may refuse a recording before anything slow is loaded."""
    if settings.source.startswith("zmq:"):
        from receiver.frontends.gnuradio.source import FlowgraphSource

        return FlowgraphSource(settings, stopping)
    if settings.radio_arguments is not None:
        from receiver.frontends.soapy.device import SoapyDevice
        from receiver.frontends.soapy.radio import Radio

        return Radio(SoapyDevice(settings, settings.radio_arguments), stopping, settings.reconnect)
    from receiver.frontends.iq_files.recording import Recording

    return Recording(settings, stopping, admit)


def adapted(
    source: IqSource, settings: Settings, slot_samples: int, stopping: Callable[[], bool]
) -> IqSource:
    """With a pipe's length checked at its end, and --swap-iq applied."""
    if source.stream.samples is None and source.stream.batch_s is None:
        name = "standard input" if settings.source == "-" else settings.source
        source = Counted(source, name, slot_samples, stopping)
    return Swapped(source) if settings.swap_iq else source
