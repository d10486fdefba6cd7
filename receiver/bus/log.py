"""A JSON Lines log of a run's messages."""

import os
from pathlib import Path

from receiver.bus.messages import Message, Run
from receiver.errors import InputError, RunError


class JsonLinesLog:
    """Appends, and hands each line to the system at once, so that a killed run keeps its log."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".jsonl":
            raise InputError(f"--log {path} must end in .jsonl")
        self._path = path
        self._logged_run = ""
        try:
            self._file = path.open("a+b", buffering=0)
            if self._file.seek(0, os.SEEK_END):
                self._file.seek(-1, os.SEEK_END)
                if self._file.read(1) != b"\n":
                    self._file.write(b"\n")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}; check --log") from None

    def send(self, message: Message, encoded: bytes) -> None:
        if isinstance(message, Run):
            # The bus repeats it only for late joiners.
            if message.run == self._logged_run:
                return
            self._logged_run = message.run
        line, written = encoded + b"\n", 0
        try:
            while written < len(line):
                written += self._file.write(line[written:])
        except OSError as error:
            if written:
                self._file.truncate(self._file.tell() - written)
            raise RunError(
                f"cannot write {self._path}: {error.strerror}; the slots so far are kept"
            ) from None

    def close(self) -> None:
        self._file.close()
