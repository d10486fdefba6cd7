"""SigMF metadata that grows in place, and is valid JSON whenever the writer is killed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from receiver.iq_files.sigmf_meta import LARGEST_CAPTURES_BYTES, LARGEST_METADATA_BYTES
from receiver.saving import draft_of

# A kill can cut a write short only where one page ends and the next begins.
_PAGE = 4096
_COPY_BYTES = 1 << 20
_LEAD = b",\n"


@dataclass(slots=True)
class Section:
    """A list in the file, followed by blanks that later entries overwrite."""

    name: str
    most_bytes: int
    start: int = 0
    used: int = 0
    room: int = _PAGE


class MetaFile:
    """Stays within what a replay can read."""

    def __init__(self, path: Path, overall: dict[str, Any]) -> None:
        self._path = path
        self._head = b'{"global": ' + msgspec.json.format(msgspec.json.encode(overall))
        self.captures = Section("captures", LARGEST_CAPTURES_BYTES // 2)
        self.annotations = Section("annotations", LARGEST_METADATA_BYTES - LARGEST_CAPTURES_BYTES)
        self._file = path.open("x+b", buffering=0)

    def append(self, section: Section, entry: dict[str, Any], size: int = 0) -> int | None:
        """Returns its place, or None if the section is full. `amend` may fill `size` bytes."""
        lead = _LEAD if section.used else b"\n"
        text = lead + msgspec.json.encode(entry).ljust(size)
        place = section.used
        if place % _PAGE + len(text) > _PAGE >= len(text):
            place += -place % _PAGE
        end = place + len(text)
        if end > section.most_bytes:
            return None
        if end > section.room or not section.start:
            section.room = min(2 * (end + -end % _PAGE), section.most_bytes)
            self._rewrite(final=False)
        self._write(section.start + place, text)
        section.used = end
        return place + len(lead)

    def amend(self, section: Section, place: int, size: int, entry: dict[str, Any] | None) -> None:
        """`size` is what the entry was appended with. None removes any entry but the first."""
        if entry is None:
            self._write(section.start + place - len(_LEAD), b" " * (size + len(_LEAD)))
        else:
            self._write(section.start + place, msgspec.json.encode(entry).ljust(size))

    def _write(self, position: int, text: bytes) -> None:
        self._file.seek(position)
        self._file.write(text)

    def _rewrite(self, final: bool) -> None:
        """Copies the file with each section's room, or with none, and then swaps it in."""
        sections, starts = (self.captures, self.annotations), []
        try:
            with draft_of(self._path) as file:
                file.write(self._head)
                for section in sections:
                    file.write(f',\n"{section.name}": ['.encode())
                    file.write(b" " * (0 if final else -file.tell() % _PAGE))
                    starts.append(file.tell())
                    self._file.seek(section.start)
                    size = section.used if final else section.room
                    for done in range(0, size, _COPY_BYTES):
                        count = min(_COPY_BYTES, size - done)
                        kept = self._file.read(max(0, min(count, section.used - done)))
                        file.write(kept.ljust(count))
                    file.write(b"\n]")
                file.write(b"}\n")
                self._file.close()
        finally:
            if self._file.closed:
                self._file = self._path.open("r+b", buffering=0)
        for section, start in zip(sections, starts, strict=True):
            section.start = start

    def trim(self) -> None:
        """Drops the blanks, and whatever lies past a section's `used`. Nothing may follow."""
        self._rewrite(final=True)

    def close(self) -> None:
        self._file.close()
