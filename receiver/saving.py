"""Replaces a file in one step, so that a crash leaves the old content or the new."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from receiver.errors import RunError


@contextmanager
def draft_of(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place and the permissions of `path`, unless the block fails."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with draft.open("xb") as file:
            # There may be no such file yet, and some file systems have no permissions.
            with suppress(OSError):
                shutil.copymode(path, draft)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def saving(path: Path) -> Iterator[BinaryIO]:
    """A draft that also survives a power cut. Raises RunError."""
    try:
        with draft_of(path) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise RunError(f"cannot save {path}: {error.strerror}") from None
