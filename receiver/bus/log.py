"""A log of a run's messages, in the format that its name asks for."""

import math
import threading
import time
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from receiver.bus.growth import GrowthNotice
from receiver.bus.log_file import read_file, store_for
from receiver.bus.log_writer import LogWriter
from receiver.bus.messages import TOPICS, Decision, Emission, Event, Message, Occupancy, Run
from receiver.bus.position import Position
from receiver.errors import InputError, RunError
from receiver.settings.retention import Retention

# A write and its checks of the file take several system calls, however little is written.
_BETWEEN_WRITES_S = 0.005
_LONGEST_WAIT_S = 0.05
_STILL_ON_S = 900


def read_records(path: Path) -> Iterator[bytes]:
    """The JSON of each message of a log."""
    try:
        yield from read_file(path)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {cause}") from None


class Log:
    """Appends. A decision goes to the system at once, unless the last write was a moment ago.

    Those held back go with the next write, which a thread makes if no message comes to do so.
    """

    def __init__(self, path: Path, retention: Retention | None = None) -> None:
        store_for(path)
        self._path, self._retention = path, retention or Retention()
        self._kept = {kind for kind, topic in TOPICS.items() if self._retention.keeps(topic)}
        self._run = ""
        #: How long each unfinished emission had lasted when it was last logged.
        self._lasted_s: dict[int, float] = {}
        self._growth: GrowthNotice | None = None
        self._waiting: deque[tuple[Message, bytes]] = deque()
        self._next_write_s = 0.0
        self._failure: RunError | None = None
        self._writing = threading.Lock()
        self._closing = threading.Event()
        try:
            self._writer = LogWriter(path, self._retention)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}; check --log") from None
        self._thread = threading.Thread(target=self._write_stragglers, name="log", daemon=True)
        self._thread.start()

    def resume(self, run: str) -> Position:
        """How far into the run this log already is."""
        self._write()
        latest: list[Message] = []
        try:
            with self._writing, closing(self._writer.newest_first(run)) as messages:
                for message in messages:
                    latest.append(message)
                    if isinstance(message, Decision | Event | Emission | Occupancy):
                        break
        except OSError as error:
            raise RunError(f"cannot read {self._path}: {error.strerror}") from None
        position = Position(run)
        for message in reversed(latest):
            position.advance(message)
        return position

    def send(self, message: Message, encoded: bytes) -> None:
        kind = type(message)
        if isinstance(message, Run):
            # The bus repeats it only for late joiners.
            if message.run == self._run:
                return
            self._run, self._lasted_s = message.run, {}
            self._growth = GrowthNotice(self._path, message, self._retention)
        elif isinstance(message, Decision) and self._growth:
            self._growth.follow(message, len(encoded))
        if kind not in self._kept or (isinstance(message, Emission) and self._is_old_news(message)):
            self._report_failure()
            return
        if self._growth:
            self._growth.logged_bytes += len(encoded)
        self._waiting.append((message, encoded))
        if kind in (Event, Emission) or (
            kind is Decision and time.monotonic() < self._next_write_s
        ):
            return
        self._write()
        self._report_failure()

    def _is_old_news(self, emission: Emission) -> bool:
        """A carrier is announced every second, which alone would take 30 MB a day."""
        if emission.final or Decision in self._kept:
            self._lasted_s.pop(emission.id, None)
            return False
        if emission.duration_s < self._lasted_s.get(emission.id, -math.inf) + _STILL_ON_S:
            return True
        self._lasted_s[emission.id] = emission.duration_s
        return False

    def _write(self) -> None:
        with self._writing:
            batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
            if self._closing.is_set():
                return
            try:
                self._writer.write(batch)
                if batch:
                    self._next_write_s = time.monotonic() + _BETWEEN_WRITES_S
            except (OSError, InputError) as error:
                # Nothing is written after a failure, which would leave a hole in the log.
                self._closing.set()
                cause = error.strerror if isinstance(error, OSError) else error
                self._failure = RunError(
                    f"cannot write {self._path}: {cause}; the slots so far are kept"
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
        with closing(self._writer):
            self._write()
            self._closing.set()
            self._thread.join()
        self._report_failure()
