"""Settings of the source, and of how it is cut into channels and slots."""

from dataclasses import dataclass

from receiver import parsing
from receiver.frontends.formats import FORMATS
from receiver.settings.option import option

DEFAULT_SNAPSHOTS = 1024
MOST_SNAPSHOTS = 1 << 20


@dataclass(frozen=True, kw_only=True)
class BandSettings:
    source: str = option(
        "emulator",
        parsing.text,
        "SOURCE",
        "emulator, the path of an IQ recording, or soapy:driver=NAME[,KEY=VALUE...].",
    )
    frontend: str | None = option(
        None,
        parsing.one_of(("emulator", "wideband")),
        "NAME",
        "emulator or wideband. Default: to suit the source.",
    )
    channels: int = option(64, parsing.integer(1, 65536), "N", "Sub-bands.")
    branches: int | None = option(
        None,
        parsing.integer(1, 65536),
        "K",
        "Samplers. Default: 8 in the emulator; for IQ, every channel is detected directly.",
    )
    snapshots: int | None = option(
        None,
        parsing.integer(1, MOST_SNAPSHOTS),
        "M",
        f"Samples a branch in one slot. Default: {DEFAULT_SNAPSHOTS}.",
    )
    slot_time: float | None = option(
        None,
        parsing.duration,
        "TIME",
        "The slot's length, such as 1ms. For IQ, another way to give M. "
        "Default in the emulator: 10ms.",
    )
    rate: float | None = option(None, parsing.frequency(1), "HZ", "Sample rate, such as 2.4M.")
    center: float | None = option(
        None, parsing.frequency(0), "HZ", "Centre frequency, such as 433.92M."
    )
    format: str | None = option(
        None,
        parsing.one_of(FORMATS),
        "NAME",
        f"A raw file's samples: {', '.join(FORMATS)}. Default: its extension.",
    )
