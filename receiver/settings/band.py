"""Settings of the source, and of how it is cut into channels and slots."""

import re
from dataclasses import dataclass

from receiver.iq_files.formats import COMMON_FORMATS, FORMATS, format_name
from receiver.settings import parsing
from receiver.settings.channel_plan import MOST_CHANNELS, PRESETS, parse_band, parse_ignore
from receiver.settings.option import option

DEFAULT_SNAPSHOTS = 1024
MOST_SNAPSHOTS = 1 << 20
SURVEY_FORMAT = "survey"
_SURVEY_SUFFIXES = (".csv", ".tsv", ".txt", ".log")


class UnstatedChannels(int):
    """The default N, which gives way to that of a survey or a channel plan."""


def _format(value: object) -> str:
    name = format_name(str(value))
    return name if name in FORMATS else parsing.one_of((*COMMON_FORMATS, SURVEY_FORMAT))(value)


def joined_sources(value: object) -> str:
    """Several radios are kept as one text, joined by " + "."""
    if not isinstance(value, list | tuple):
        return parsing.text(value)
    names = [parsing.text(name) for name in value]
    if len(names) > 1 and not all(name.startswith("soapy:") for name in names):
        raise ValueError("may be repeated only for soapy: radios; keep one")
    return parsing.text(" + ".join(names))


def split_sources(source: str) -> list[str]:
    return re.split(r" \+ (?=soapy:)", source) if source.startswith("soapy:") else [source]


def names_a_survey(source: str, format: str | None) -> bool:
    if format or source.startswith(("soapy:", "zmq:")):
        return format == SURVEY_FORMAT
    return source.lower().removesuffix(".gz").endswith(_SURVEY_SUFFIXES)


@dataclass(frozen=True, kw_only=True)
class BandSettings:
    source: str = option(
        "emulator",
        joined_sources,
        "SOURCE",
        "emulator, the path of an IQ recording or a survey, - for IQ on standard input, "
        "zmq:ENDPOINT for GNU Radio, or soapy:driver=NAME[,KEY=VALUE...]. "
        "Repeat it for several hopping radios.",
        repeats=True,
    )
    frontend: str | None = option(
        None,
        parsing.one_of(("emulator", "survey", "wideband", "hopping", "mixer")),
        "NAME",
        "emulator, survey, wideband, hopping or mixer. Default: to suit the source.",
    )
    band: str | None = option(
        None,
        parse_band,
        "LO:HI:WIDTH",
        "A channel plan, such as 863M:870M:100k; several with commas; "
        f"or {', '.join(PRESETS)}. A radio hops if it cannot hold it all.",
        repeats=True,
    )
    ignore: str | None = option(
        None,
        parse_ignore,
        "HZ|LO:HI",
        "Leave the channels at these frequencies out of --band; several with commas.",
        repeats=True,
    )
    window: int | None = option(
        None,
        parsing.integer(1, MOST_CHANNELS),
        "W",
        "Hop on the emulator or a survey, as a tuner that sees W adjacent channels.",
    )
    retune: float | None = option(
        None,
        parsing.delay,
        "TIME",
        "The time lost in each hop. Default: measured on a radio; none with --window.",
    )
    channels: int = option(
        UnstatedChannels(64),
        parsing.integer(1, MOST_CHANNELS),
        "N",
        "Sub-bands. A survey has its own, which this groups.",
    )
    branches: int | None = option(
        None,
        parsing.integer(1, MOST_CHANNELS),
        "K",
        "Samplers. Default: 8 in the emulator; for IQ, every channel is detected directly.",
    )
    snapshots: int | None = option(
        None,
        parsing.integer(1, MOST_SNAPSHOTS),
        "M",
        f"Samples a branch in one slot. Default: {DEFAULT_SNAPSHOTS}; "
        "for direct detection, those of about 8ms.",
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
        _format,
        "NAME",
        f"A raw file's samples: {', '.join(COMMON_FORMATS)} or any SigMF datatype; "
        f"or {SURVEY_FORMAT}. Default: from its name.",
    )
    stream: int | None = option(
        None,
        parsing.integer(0, 1023),
        "I",
        "Which of a recording's interleaved IQ streams to use, from 0. Default: the first.",
    )
    as_live: bool = option(
        False, parsing.switch, None, "Do not read a recording ahead: judge it as if it were live."
    )
    swap_iq: bool = option(False, parsing.switch, None, "Exchange I and Q, mirroring the band.")
    threshold: float | None = option(
        None,
        parsing.decibels(-300, 300),
        "DB",
        "A channel is busy when its power_db is above this level. "
        "Default: judged against the noise floor.",
    )
    level_offset: float | None = option(
        None,
        parsing.decibels(-250, 250),
        "DB",
        "Add this to every level, such as to turn dBFS into dBm.",
    )
    idle_value: int | None = option(
        None, parsing.integer(0, 1), "0|1", "Which value of a 0/1 table means idle."
    )
