"""A log of a run's messages, in the format that its name asks for."""

import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import msgspec

from receiver.bus.messages import Decision, Emission, Event, Message, Occupancy, Run, decode
from receiver.bus.position import Position
from receiver.bus.stores.database import SqliteStore
from receiver.bus.stores.interfaces import Store
from receiver.bus.stores.json_lines import JsonLinesStore
from receiver.bus.stores.table import CsvStore
from receiver.errors import InputError, RunError

_STORES: dict[str, type[Store]] = {
    ".jsonl": JsonLinesStore,
    ".csv": CsvStore,
    ".sqlite": SqliteStore,
}
_LONGEST_WAIT_S = 0.05
_CLAIM_TRIES, _BETWEEN_CLAIMS_S = 10, 0.02
_MENDER = Path(__file__).with_name("stores") / "mender.py"


def store_for(path: Path) -> type[Store]:
    if (store := _STORES.get(path.suffix.lower())) is None:
        raise InputError(f"the log {path} must end in .jsonl, .csv or .sqlite")
    return store


def read_records(path: Path) -> Iterator[bytes]:
    """The JSON of each message of a log."""
    try:
        yield from store_for(path).read(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


class Log:
    """Appends. A decision goes to the system at once, unless the last write was a moment ago.

    Those held back go with the next write, which a thread makes if no message comes to do so.
    """

    def __init__(self, path: Path) -> None:
        store = store_for(path)
        self._path = path
        self._logged_run = ""
        self._waiting: deque[tuple[Message, bytes]] = deque()
        self._next_write_s = 0.0
        self._failure: RunError | None = None
        self._writing = threading.Lock()
        self._closing = threading.Event()
        with ExitStack() as resources:
            try:
                _claim(resources.enter_context(path.open("ab")).fileno(), path)
                self._store = resources.enter_context(closing(store(path)))
                if store.can_tear:
                    _start_mender(path, resources)
            except OSError as error:
                raise InputError(f"cannot write {path}: {error.strerror}; check --log") from None
            self._resources = resources.pop_all()
        self._thread = threading.Thread(target=self._write_stragglers, name="log", daemon=True)
        self._thread.start()

    def resume(self, run: str) -> Position:
        """How far into the run this log already is."""
        self._write()
        latest: list[Message] = []
        try:
            with self._writing, closing(self._store.newest_first(run)) as records:
                for record in records:
                    with suppress(msgspec.DecodeError, UnicodeError):
                        if (message := decode(record)).run == run:
                            latest.append(message)
                            if isinstance(message, Decision | Event | Emission | Occupancy):
                                break
        except OSError as error:
            raise RunError(f"cannot read {self._path}: {error.strerror}") from None
        position = Position(run)
        for message in reversed(latest):
            position.advance(message)
            self._logged_run = run
        return position

    def send(self, message: Message, encoded: bytes) -> None:
        kind = type(message)
        if kind is Run:
            # The bus repeats it only for late joiners.
            if message.run == self._logged_run:
                return
            self._logged_run = message.run
        self._waiting.append((message, encoded))
        if kind in (Event, Emission) or (
            kind is Decision and time.monotonic() < self._next_write_s
        ):
            return
        self._write()
        self._report_failure()

    def _write(self) -> None:
        with self._writing:
            batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
            if not batch or self._closing.is_set():
                return
            try:
                self._store.write(batch)
                self._next_write_s = time.monotonic() + self._store.batch_s
            except OSError as error:
                # Nothing is written after a failure, which would leave a hole in the log.
                self._closing.set()
                self._failure = RunError(
                    f"cannot write {self._path}: {error.strerror}; the slots so far are kept"
                )

    def _write_stragglers(self) -> None:
        while not self._closing.wait(_LONGEST_WAIT_S):
            if time.monotonic() >= self._next_write_s:
                self._write()

    def _report_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def close(self) -> None:
        with self._resources:
            self._write()
            self._closing.set()
            self._thread.join()
        self._report_failure()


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
    raise InputError(f"another mabcss is writing {path}; give --log another file")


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
