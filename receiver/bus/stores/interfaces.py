"""What a log asks of its format."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import ClassVar, Protocol

from receiver.bus.messages import Message
from receiver.settings.retention import Retention

Batch = list[tuple[Message, bytes]]


class EmptiedError(OSError):
    """Another program emptied the file just before a write, which has been taken back."""


class Store(Protocol):
    """Failures of the disk raise OSError, and a file of another kind InputError."""

    #: Whether a kill can leave part of a record in the file.
    can_tear: ClassVar[bool]

    def __init__(self, path: Path, retention: Retention) -> None: ...

    @property
    def size(self) -> int:
        """In bytes, once it is closed."""

    def write(self, batch: Batch) -> None:
        """Hand the records to the system. After a failure, only whole ones are in the file."""

    def newest_first(self, run: str) -> Generator[bytes, None, None]:
        """The records that may belong to a run."""

    def close(self) -> None: ...

    @staticmethod
    def read(path: Path) -> Iterator[bytes]:
        """Every record, damaged ones too, without changing the file."""
