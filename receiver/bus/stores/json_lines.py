"""A log as JSON Lines: the messages as they are published."""

import json
from collections.abc import Generator, Iterator
from itertools import islice
from pathlib import Path
from typing import ClassVar

import msgspec

from receiver.bus.messages import TOPICS
from receiver.bus.stores.interfaces import Batch
from receiver.bus.stores.line_file import LineFile, read_lines
from receiver.errors import InputError
from receiver.settings.retention import Retention

_RECORD_START = b'{"type":"'
# Notes or damage may come before the first record, but not so many lines of them.
_FIRST_LINES = 100


class _Envelope(msgspec.Struct):
    type: str
    version: float
    run: str


def _is_record(line: bytes) -> bool:
    try:
        return msgspec.json.decode(line, type=_Envelope).type in TOPICS.values()
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False


def _is_torn(line: bytes) -> bool:
    """Whether it is the start of a record. A whole one with a note after it is not."""
    if not _RECORD_START.startswith(line[: len(_RECORD_START)]):
        return False
    try:
        json.JSONDecoder().raw_decode(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return True
    return False


def _check_is_log(path: Path) -> None:
    first = None
    for line in islice(read_lines(path), _FIRST_LINES) if path.is_file() else ():
        if _is_record(line):
            return
        first = first or line
    # Or a kill may have torn the very first record.
    start = b'{"type":"run","version":'
    first = (first or b"").rstrip(b"\0")
    if first.endswith(b"\n") or not start.startswith(first[: len(start)]):
        raise InputError(f"{path} is not a log of mabcss; give --log another file")


class JsonLinesStore:
    can_tear: ClassVar[bool] = True

    def __init__(self, path: Path, retention: Retention) -> None:
        _check_is_log(path)
        self._file = LineFile(path)
        self._file.end_last_line(_is_torn)

    @property
    def size(self) -> int:
        return self._file.size

    def write(self, batch: Batch) -> None:
        self._file.append(b"\n".join([encoded for _, encoded in batch]) + b"\n")

    def newest_first(self, run: str) -> Generator[bytes, None, None]:
        return self._file.newest_with(run.encode())

    def close(self) -> None:
        self._file.close()

    @staticmethod
    def read(path: Path) -> Iterator[bytes]:
        return read_lines(path)
