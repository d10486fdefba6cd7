"""A log as JSON Lines: the messages as they are published."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import ClassVar

from receiver.bus.stores.interfaces import Batch
from receiver.bus.stores.line_file import LineFile, is_json, read_lines

_RECORD_START = b'{"type":"'


def _is_torn(line: bytes) -> bool:
    # After a power cut, what had not reached the disk may read as zeros.
    start = line[: len(_RECORD_START)].rstrip(b"\0")
    return _RECORD_START.startswith(start) and not is_json(line)


class JsonLinesStore:
    batch_s = 0.0005
    can_tear: ClassVar[bool] = True

    def __init__(self, path: Path) -> None:
        self._file = LineFile(path)
        self._file.end_last_line(_is_torn)

    def write(self, batch: Batch) -> None:
        self._file.append(b"\n".join([encoded for _, encoded in batch]) + b"\n")

    def newest_first(self, run: str) -> Generator[bytes, None, None]:
        return self._file.newest_with(run.encode())

    def close(self) -> None:
        self._file.close()

    @staticmethod
    def read(path: Path) -> Iterator[bytes]:
        return read_lines(path)
