"""Finds the samples of an IQ WAV file, and what recorders note beside them."""

import contextlib
import re
import struct
from datetime import datetime
from io import BufferedIOBase

from receiver.errors import InputError
from receiver.iq_files.description import Capture, Description, utc_ns
from receiver.iq_files.formats import FORMATS
from receiver.iq_files.kiwi import describe_kiwi
from receiver.iq_files.plausibility import misfit
from receiver.notices import notice

_SUBTYPES = {
    "PCM_U8": "cu8",
    "PCM_16": "cs16",
    "PCM_24": "cs24",
    "PCM_32": "cs32",
    "FLOAT": "cf32",
    "DOUBLE": "cf64",
}
_NOTES_BYTES = 1 << 16
# 8-bit samples can spell a chunk's name, and the next four a length of about 2 GB.
_LARGEST_CHUNK_BYTES = 1 << 26
# SpectraVue's chunk, which HDSDR and SDRuno write too: two Windows SYSTEMTIMEs and the centre.
_AUXI = re.compile(rb"auxi...\0(.{36})", re.DOTALL)
_CHUNK = re.compile(rb"\0{0,3}[A-Za-z_][\w ]{3}(....)", re.DOTALL)


def _auxi(notes: bytes) -> tuple[float | None, int | None]:
    if found := _AUXI.search(notes):
        year, month, _, day, hour, minute, second, ms, hz = struct.unpack("<8H16xI", found[1])
        # SDR Console fills the chunk with XML, which makes no date.
        with contextlib.suppress(ValueError):
            if time_ns := utc_ns(datetime(year, month, day, hour, minute, second, 1000 * ms)):
                return float(hz) or None, time_ns
    return None, None


def describe_wav(name: str, file: BufferedIOBase, size: int) -> Description:
    if chunked := describe_kiwi(name, file, size):
        return chunked
    import soundfile

    try:
        with soundfile.SoundFile(_Bounded(file, size)) as wav:
            start = file.tell()
            subtype, channels, frames = wav.subtype, wav.channels, wav.frames
            rate_hz, big_endian = wav.samplerate, wav.endian == "BIG"
    except soundfile.LibsndfileError as error:
        raise InputError(f"{name} is not a valid WAV file: {error.error_string}") from None
    if subtype not in _SUBTYPES or channels % 2:
        raise InputError(
            f"{name} holds {channels}-channel {subtype} audio; "
            "record the baseband, with I and Q as two channels of PCM or float"
        )
    format = _SUBTYPES[subtype] + ("_be" if big_endian and subtype != "PCM_U8" else "")
    end = min(size, start + frames * channels * FORMATS[format].value_bytes)
    file.seek(0)
    before = file.read(min(start, _NOTES_BYTES))
    if format == "cu8":
        file.seek(start)
        head = file.read(_NOTES_BYTES)
        if misfit(head, FORMATS["cu8"]) and not misfit(head, FORMATS["cs8"]):
            notice(f"{name} is read as signed bytes, despite its header; --format cu8 overrides")
            format = "cs8"
    file.seek(end)
    after = file.read(_NOTES_BYTES)
    chunk = _CHUNK.match(after)
    room = min(size - end, _LARGEST_CHUNK_BYTES)
    chunk_follows = chunk and int.from_bytes(chunk[1], "big" if big_endian else "little") <= room
    # A recorder that was killed leaves the length at 0, and past 4 GB the length wraps around.
    if len(after.strip(b"\0")) > 256 and not chunk_follows and not after.startswith(b"ID3"):
        notice(f"{name} is longer than its header says; all of it is used")
        end, after = size, b""
    center_hz, time_ns = _auxi(before + after)
    capture = Capture(0, start, center_hz, time_ns)
    return Description(file, end, format, float(rate_hz), (capture,), channels // 2)


class _Bounded:
    """Keeps libsndfile's seeks inside the file: its callbacks can only print an exception."""

    def __init__(self, file: BufferedIOBase, size: int) -> None:
        self._file, self._size = file, size
        self.tell, self.readinto = file.tell, file.readinto

    def seek(self, offset: int, whence: int = 0) -> int:
        origin = (0, self._file.tell(), self._size)[whence]
        return self._file.seek(min(max(origin + offset, 0), self._size))
