"""One file of a log, held by one writer."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from receiver.bus.stores.database import SqliteStore
from receiver.bus.stores.interfaces import Batch, Store
from receiver.bus.stores.json_lines import JsonLinesStore
from receiver.bus.stores.table import CsvStore
from receiver.errors import InputError
from receiver.settings.retention import Retention

_STORES: dict[str, type[Store]] = {
    ".jsonl": JsonLinesStore,
    ".csv": CsvStore,
    ".sqlite": SqliteStore,
}
_CLAIM_TRIES, _BETWEEN_CLAIMS_S = 50, 0.02
_MENDER = Path(__file__).with_name("stores") / "mender.py"


def store_for(path: Path) -> type[Store]:
    if (store := _STORES.get(path.suffix.lower())) is None:
        raise InputError(f"the log {path} must end in .jsonl, .csv or .sqlite")
    return store


def logged_format(path: Path) -> str | None:
    """Also of a name that logrotate gave, such as site.jsonl.1 or site.csv-20270104.gz."""
    match = re.search(r"(\.jsonl|\.csv|\.sqlite)([.-]\d[\d-]*)?(\.gz)?$", path.name.lower())
    return match[1] if match else None


def read_file(path: Path) -> Iterator[bytes]:
    return (_STORES.get(logged_format(path) or "") or store_for(path)).read(path)


class LogFile:
    """Failures of the disk raise OSError, and a file of another kind or writer InputError."""

    def __init__(self, path: Path, retention: Retention) -> None:
        self.path, store = path, store_for(path)
        with ExitStack() as resources:
            self._descriptor = resources.enter_context(path.open("ab")).fileno()
            _claim(self._descriptor, path)
            self._writer = resources.enter_context(ExitStack())
            self.store = self._writer.enter_context(closing(store(path, retention)))
            if store.can_tear:
                _start_mender(path, self._writer)
            self._as_left = os.fstat(self._descriptor)
            self._resources = resources.pop_all()

    def write(self, batch: Batch) -> None:
        self.store.write(batch)
        self._as_left = os.fstat(self._descriptor)

    def disturbance(self) -> str | None:
        """What another program has done to the file since the last write."""
        try:
            now = self.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            now = None
        if not (now and os.path.samestat(now, self._as_left)):
            return "renamed" if os.fstat(self._descriptor).st_nlink else "deleted"
        if now.st_size < self._as_left.st_size:
            return "cut short"
        # A database also grows when one of its readers makes a checkpoint.
        return "edited" if self.store.can_tear and now.st_size > self._as_left.st_size else None

    def finish(self) -> None:
        """Leave the file complete, but keep other writers out until `close`."""
        self._writer.close()

    def close(self) -> None:
        self._resources.close()


def _claim(descriptor: int, path: Path) -> None:
    """A second writer would log slots twice, and could take a record in flight for a torn one."""
    # Elsewhere this kind of lock gets in the way of SQLite's own.
    if sys.platform != "linux":
        return
    import fcntl

    # A killed writer's mender holds the lock for a moment.
    for _ in range(_CLAIM_TRIES):
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        time.sleep(_BETWEEN_CLAIMS_S)
    raise another_writer(path)


def another_writer(path: Path) -> InputError:
    return InputError(f"another mabcss is writing {path}; give --log another file")


def _start_mender(path: Path, resources: ExitStack) -> None:
    """It waits for the lock of `_claim`, in a session of its own to outlive a killed job."""
    if sys.platform != "linux" or not path.is_file():
        return
    # Without one, the next writer mends the log.
    with suppress(OSError), path.open("r+b") as file:
        mender = subprocess.Popen(
            [sys.executable, "-I", "-S", _MENDER],
            stdin=file,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        resources.enter_context(mender)
        resources.callback(mender.kill)
