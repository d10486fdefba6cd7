"""Joins the samples of a KiwiSDR's WAV file: many short data chunks, each after its GNSS time."""

import io
import re
import struct
from collections.abc import Iterator
from typing import Any

from receiver.errors import InputError
from receiver.iq_files.description import Capture, Description
from receiver.iq_files.sigmf_meta import MOST_CAPTURES

# The channels and the rate of 16-bit PCM. libsndfile refuses a file with several data chunks.
_START = re.compile(rb"RIFF....WAVEfmt \x10\0{3}\x01\0(..)(....).{6}\x10\0(?=kiwi)", re.DOTALL)
# A kiwi chunk, with the age of the fix and the time in the GPS week; then a data chunk's header.
_HEADERS = struct.Struct("<4sI2xII4sI")
_FRAME_BYTES = 4
_WEEK_S = 7 * 86400
# The first stamps are zero, or left over from an earlier connection.
_STALE_CHUNKS = 2
# A longer jump is the clock being set, which says nothing of how many samples are missing.
_LONGEST_GAP_S = 60


def _chunks(file: io.BufferedIOBase, start: int, size: int) -> Iterator[tuple[int, int, float]]:
    """Where each chunk's samples start, their length in bytes, and their time in seconds."""
    while start + _HEADERS.size < size:
        file.seek(start)
        headers = file.read(_HEADERS.size).ljust(_HEADERS.size)
        kiwi, _, seconds, nanoseconds, data, length = _HEADERS.unpack(headers)
        if (kiwi, data, length % _FRAME_BYTES) != (b"kiwi", b"data", 0):
            raise OSError(f"byte {start:,} does not start a KiwiSDR chunk; cut the file there")
        start += _HEADERS.size
        yield start, min(length, size - start), seconds + nanoseconds / 1e9
        start += length


class _Samples(io.BufferedIOBase):
    """The chunks' samples as one file, which can only be read forwards."""

    def __init__(self, file: io.BufferedIOBase, start: int, size: int) -> None:
        self._file, self._chunks = file, _chunks(file, start, size)
        self._position = self._left = 0

    def readinto(self, buffer: Any) -> int:
        view, done = memoryview(buffer), 0
        while done < len(view):
            if not self._left:
                if (chunk := next(self._chunks, None)) is None:
                    break
                self._left = chunk[1]
            elif count := self._file.readinto(view[done : done + self._left]):
                done, self._left = done + count, self._left - count
            else:
                break
        self._position += done
        return done

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (offset, whence) != (self._position, io.SEEK_SET):
            raise io.UnsupportedOperation("a KiwiSDR's file has no header bytes to skip")
        return offset


def describe_kiwi(name: str, file: io.BufferedIOBase, size: int) -> Description | None:
    """None for any other WAV file. A jump in time starts a new capture."""
    header = _START.match(file.read(64))
    file.seek(0)
    if header is None:
        return None
    channels, rate_hz = (int.from_bytes(field, "little") for field in header.groups())
    if channels != 2 or not rate_hz:
        raise InputError(f"{name} holds a KiwiSDR's audio; record its IQ, with kiwirecorder -m iq")
    start = header.end()
    captures, samples, lost, chunk_s, due_s = [Capture()], 0, 0, 0.0, None
    for number, (_, length, time_s) in enumerate(_chunks(file, start, size)):
        count = length // _FRAME_BYTES
        if due_s is not None and time_s:
            late_s = (time_s - due_s + _WEEK_S / 2) % _WEEK_S - _WEEK_S / 2
            # Whole chunks are lost, so less than half of one is the clock's jitter.
            if abs(late_s) > chunk_s / 2:
                lost += round(late_s * rate_hz) if 0 < late_s < _LONGEST_GAP_S else 1
                captures.append(Capture(samples, stream_index=samples + lost))
        if len(captures) > MOST_CAPTURES:
            raise InputError(f"{name} has over {MOST_CAPTURES:,} gaps; split the recording")
        chunk_s = count / rate_hz
        due_s = time_s + chunk_s if time_s and number >= _STALE_CHUNKS else None
        samples += count
    joined = _Samples(file, start, size)
    return Description(joined, samples * _FRAME_BYTES, "cs16", float(rate_hz), tuple(captures))
