"""What a run's times and frequencies stand for, so that no reader takes a stand-in for a fact."""

from receiver.bus.messages import Axis, Clock
from receiver.frontends.interfaces import Band


def clock_of(band: Band) -> Clock:
    stream = band.stream
    dated = stream.start_time_ns is not None or stream.batch_s is not None
    return stream.clock or ("utc" if dated else "offset")


def axis_of(band: Band) -> Axis:
    if band.numbered:
        return "channels"
    return "radio" if band.stream.center_hz else "offset"
