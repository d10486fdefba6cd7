"""What is known of a recording before its samples are read."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from io import BufferedIOBase

WAV_START = re.compile(rb"(RIFF|RIFX|RF64)....WAVE", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Capture:
    """Samples that lie together in the file, up to the next capture's."""

    first_sample: int = 0
    header_bytes: int = 0
    center_hz: float | None = None
    #: The UTC time of its first sample, and that sample's number in the radio's stream.
    time_ns: int | None = None
    stream_index: int | None = None


@dataclass(frozen=True, slots=True)
class Description:
    file: BufferedIOBase
    #: Where the last capture ends; None for a pipe.
    end_byte: int | None
    format: str | None = None
    rate_hz: float | None = None
    captures: tuple[Capture, ...] = (Capture(),)
    #: How many radios' samples are interleaved.
    streams: int = 1
    #: Whether only a name or an option vouches for the format.
    raw: bool = False


def utc_ns(time: datetime) -> int | None:
    """None for a date that cannot be true, and that a message's 64 bits might not hold."""
    if not 1900 < time.year < 2200:
        return None
    since = time.replace(tzinfo=time.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
    return since // timedelta(microseconds=1) * 1000
