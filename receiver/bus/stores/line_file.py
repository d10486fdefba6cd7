"""A file of one record a line, which only ever grows by whole lines."""

import gzip
import mmap
import os
from codecs import BOM_UTF8
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import msgspec

from receiver.bus.stores.interfaces import EmptiedError
from receiver.errors import InputError

# A decision on 65,536 channels takes about 3 MB.
_LONGEST_LINE_BYTES = 1 << 25


class LineFile:
    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b", buffering=0)
        self._has_content = False

    @property
    def size(self) -> int:
        return os.fstat(self._file.fileno()).st_size

    def _mapped(self) -> mmap.mmap:
        return mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)

    def end_last_line(self, is_torn: Callable[[bytes], bool]) -> None:
        """Remove what a killed writer left of its last record. Anything else is kept."""
        if not (size := self.size):
            return
        with self._mapped() as content:
            start = content.rfind(b"\n") + 1
            last = content[start : start + _LONGEST_LINE_BYTES]
        # After a power cut, what had not reached the disk may read as zeros.
        if last and start + len(last) == size and is_torn(last.rstrip(b"\0")):
            self._file.truncate(start)
        elif last:
            self.append(b"\n")

    def append(self, lines: bytes) -> None:
        written = 0
        try:
            while written < len(lines):
                written += self._file.write(lines[written:])
        except OSError:
            if torn := written - lines.rfind(b"\n", 0, written) - 1:
                self._file.truncate(self.size - torn)
            raise
        if self._has_content and self.size == written:
            # These lines would stand at the top, without a header or a run.
            self._file.truncate(0)
            raise EmptiedError(0, "it was emptied")
        self._has_content = True

    def newest_with(self, text: bytes) -> Generator[bytes, None, None]:
        if not (end := self.size):
            return
        with self._mapped() as content:
            while (found := content.rfind(text, 0, end)) >= 0:
                end = content.rfind(b"\n", 0, found) + 1
                yield content[end : content.find(b"\n", found)]

    def close(self) -> None:
        self._file.close()


def is_json(text: bytes) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def open_text(path: Path) -> BinaryIO | gzip.GzipFile:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb", buffering=1 << 20)


def read_lines(path: Path) -> Iterator[bytes]:
    with open_text(path) as file:
        lines = iter(partial(file.readline, _LONGEST_LINE_BYTES), b"")
        # An editor may have added a byte-order mark.
        if file.read(len(BOM_UTF8)) != BOM_UTF8:
            file.seek(0)
        for line in lines:
            if len(line) == _LONGEST_LINE_BYTES:
                raise InputError(f"{path} has a line of over 32 MB, so it is not a log of mabcss")
            if not line.isspace():
                yield line
