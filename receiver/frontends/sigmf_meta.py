"""Reads what a SigMF metadata file says about its samples."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import msgspec

from receiver.errors import InputError
from receiver.frontends.formats import FORMATS

_Count = Annotated[int, msgspec.Meta(ge=0)]
_LARGEST_METADATA_BYTES = 256 << 20


def _core(field: str) -> str:
    return f"core:{field}"


class _Global(msgspec.Struct, rename=_core):
    datatype: str
    sample_rate: Annotated[float, msgspec.Meta(ge=1, le=1e12)] | None = None
    num_channels: int = 1
    trailing_bytes: _Count = 0
    offset: _Count = 0


class _Capture(msgspec.Struct, rename=_core):
    sample_start: _Count = 0
    frequency: float | None = None
    taken: datetime | None = msgspec.field(default=None, name="core:datetime")
    header_bytes: _Count = 0
    global_index: _Count | None = None


class _Metadata(msgspec.Struct):
    overall: _Global = msgspec.field(name="global")
    captures: list[_Capture] = []


@dataclass(frozen=True, slots=True)
class Description:
    """What is known of a recording before its samples are read."""

    data_path: Path
    format: str | None
    rate_hz: float | None = None
    center_hz: float | None = None
    #: The UTC time of the sample numbered `dated_sample`.
    time_ns: int | None = None
    dated_sample: int = 0
    header_bytes: int = 0
    trailing_bytes: int = 0


def read_sigmf_meta(path: Path) -> Description:
    if path.stat().st_size > _LARGEST_METADATA_BYTES:
        raise InputError(f"{path} is over {_LARGEST_METADATA_BYTES >> 20} MB; drop its annotations")
    try:
        metadata = msgspec.json.decode(path.read_text("utf-8-sig"), type=_Metadata)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid SigMF metadata: {error}") from None

    overall = metadata.overall
    names = {known.sigmf_name: name for name, known in FORMATS.items()}
    datatype = overall.datatype.replace("8_le", "8")
    if datatype not in names:
        raise InputError(f"{path} holds {datatype} samples; convert them to {', '.join(names)}")
    if overall.num_channels != 1:
        raise InputError(f"{path} interleaves {overall.num_channels} streams; extract one of them")
    first, *later = metadata.captures or [_Capture()]
    if any(
        c.header_bytes or c.taken or c.global_index or c.frequency not in (None, first.frequency)
        for c in later
    ):
        raise InputError(f"{path} joins separate captures; split it into one recording for each")

    time_ns = None
    if first.taken:
        taken = first.taken.replace(tzinfo=first.taken.tzinfo or UTC)
        time_ns = (taken - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1) * 1000
    return Description(
        data_path=path.with_suffix(".sigmf-data"),
        format=names[datatype],
        rate_hz=overall.sample_rate,
        center_hz=first.frequency,
        time_ns=time_ns,
        dated_sample=max(0, first.sample_start - overall.offset),
        header_bytes=first.header_bytes,
        trailing_bytes=overall.trailing_bytes,
    )
