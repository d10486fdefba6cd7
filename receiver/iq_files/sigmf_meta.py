"""Reads what SigMF metadata says about its samples."""

import re
from dataclasses import dataclass
from datetime import datetime
from io import BufferedIOBase
from typing import IO, Annotated, Any

import msgspec

from receiver.errors import InputError, suggestion
from receiver.iq_files.description import Capture, Description, utc_ns
from receiver.iq_files.formats import FORMATS, format_name

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
LARGEST_METADATA_BYTES = 256 << 20
LARGEST_CAPTURES_BYTES = 16 << 20
MOST_CAPTURES = 100_000
MOST_STREAMS = 1024
_LEAP_SECOND = re.compile(r"(?<=\d\d:\d\d:)60")


def _core(field: str) -> str:
    return f"core:{field}"


class _Global(msgspec.Struct, rename=_core):
    datatype: str
    sample_rate: Annotated[float, msgspec.Meta(ge=1, le=1e12)] | None = None
    num_channels: Annotated[int, msgspec.Meta(ge=1, le=MOST_STREAMS)] = 1
    trailing_bytes: _Count = 0
    offset: _Count = 0
    dataset: str | None = None
    extensions: Any = None
    settings: dict[str, Any] | None = msgspec.field(default=None, name="mabcss:settings")

    @property
    def extension_version(self) -> str:
        """Of the `mabcss` fields. Other recorders' lists of extensions come in any shape."""
        for extension in self.extensions if isinstance(self.extensions, list) else ():
            if isinstance(extension, dict) and extension.get("name") == "mabcss":
                return str(extension.get("version"))
        return "1"


class _Capture(msgspec.Struct, rename=_core, gc=False):
    sample_start: _Count = 0
    frequency: Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)] | None = None
    taken: str | None = msgspec.field(default=None, name="core:datetime")
    header_bytes: _Count = 0
    global_index: _Count | None = None
    time_ns: Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | None = msgspec.field(
        default=None, name="mabcss:time_ns"
    )

    def taken_ns(self, name: str) -> int | None:
        """A date is read to the microsecond. Our own field refines it, unless it was edited."""
        if self.taken is None:
            return None
        # Unix time has no leap second, and counts one as the second that follows it.
        text, leap_s = _LEAP_SECOND.subn("59", self.taken, count=1)
        try:
            dated_ns = utc_ns(msgspec.convert(text, datetime))
        except msgspec.ValidationError:
            raise InputError(
                f"{name} is not valid SigMF metadata: core:datetime {self.taken!r:.50} "
                "is not like 2024-01-31T18:30:00Z"
            ) from None
        dated_ns = dated_ns and dated_ns + leap_s * 10**9
        if dated_ns is None or self.time_ns is None or abs(self.time_ns - dated_ns) > 1000:
            return dated_ns
        return self.time_ns


class _Document(msgspec.Struct):
    overall: _Global = msgspec.field(name="global")
    captures: msgspec.Raw = msgspec.Raw(b"[]")


@dataclass(frozen=True, slots=True)
class Metadata:
    overall: _Global
    captures: tuple[Capture, ...]

    def describe(self, file: BufferedIOBase, size: int) -> Description:
        overall = self.overall
        return Description(
            file,
            size - overall.trailing_bytes,
            format_name(overall.datatype),
            overall.sample_rate,
            self.captures,
            overall.num_channels,
        )


def read_metadata(name: str, file: IO[bytes], size: int) -> Metadata:
    if size > LARGEST_METADATA_BYTES:
        raise InputError(f"{name} is over {LARGEST_METADATA_BYTES >> 20} MB; drop its annotations")
    too_many = InputError(
        f"{name} has over {MOST_CAPTURES:,} captures, or {LARGEST_CAPTURES_BYTES >> 20} MB of "
        "them; split the recording"
    )
    try:
        # Not strict, since JSON has one type of number: some writers give 0.0 for an integer.
        text = file.read(size).decode("utf-8-sig")
        document = msgspec.json.decode(text, type=_Document, strict=False)
        if len(document.captures) > LARGEST_CAPTURES_BYTES:
            raise too_many
        listed = msgspec.json.decode(document.captures, type=list[_Capture], strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{name} is not valid SigMF metadata: {error}") from None
    if len(listed) > MOST_CAPTURES:
        raise too_many

    overall = document.overall
    if (format := format_name(overall.datatype)) not in FORMATS:
        known = [f"{format[:1]}{t}" for t in ("u8", "i8", "i16_le", "i32_le", "f32_le", "f64_le")]
        raise InputError(
            f"{name}: core:datatype {overall.datatype!r:.40} is not one of SigMF's"
            f"{suggestion(overall.datatype[:40], known)}; correct it"
        )
    listed.sort(key=lambda capture: capture.sample_start)
    # Indices ought to count from core:offset, but some recorders count from the file's start.
    offset = overall.offset if listed and listed[0].sample_start >= overall.offset else 0
    captures = tuple(
        Capture(
            c.sample_start - offset,
            c.header_bytes,
            c.frequency,
            c.taken_ns(name),
            c.global_index,
        )
        for c in listed
    )
    return Metadata(overall, captures or (Capture(),))
