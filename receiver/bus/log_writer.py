"""Puts a log's records in the right file: rotates, keeps to the limit, replaces a lost one."""

import math
from collections import deque
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from receiver.bus import parts
from receiver.bus.log_file import LogFile, another_writer
from receiver.bus.messages import TOPICS, Emission, Gap, Message, Run, Summary, decode
from receiver.bus.stores.interfaces import Batch, EmptiedError
from receiver.notices import notice
from receiver.settings.retention import OPTIONAL_TYPES, Retention

# From this share of its size on, a file ends where a slot or an interval does.
_NEARLY_FULL = 0.9
# No format takes more for a record than twice its JSON, and SQLite's pages this much besides.
_SPARE_BYTES = 100_000


class LogWriter:
    """Every file names a run before its other messages, so that it stands alone."""

    def __init__(self, path: Path, retention: Retention) -> None:
        self._path, self._retention = path, retention
        timing = next(filter(retention.keeps, OPTIONAL_TYPES), None)
        #: The type whose times say when a period ends.
        self._timing = next((kind for kind, topic in TOPICS.items() if topic == timing), None)
        self._run: tuple[Message, bytes] | None = None
        if retention.rotates:
            path = (parts.parts_of(path) or [parts.next_part(path, None)])[-1]
        self._file = LogFile(path, retention)
        try:
            # The holder of that file's lock may have given it up by rotating.
            if retention.rotates and parts.parts_of(self._path)[-1:] != [path]:
                raise another_writer(self._path)
            self._take_stock()
        except BaseException:
            self.close()
            raise

    def _take_stock(self) -> None:
        self._named_run = ""
        self._period: int | None = None
        self._is_fresh = True
        limited = self._retention.limit_bytes < math.inf
        older = [part for part in parts.parts_of(self._path) if limited and part != self._file.path]
        self._older = deque((part, parts.disk_bytes(part)) for part in older)
        self._older_bytes = sum(size for _, size in self._older)
        for record in self._file.store.read(self._file.path) if self._retention.rotates else ():
            with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                message = decode(record)
                self._is_fresh &= isinstance(message, Run)
                self._period = self._period_of(message)
            if self._period is not None or not (self._is_fresh or self._retention.period_s):
                break

    def newest_first(self, run: str) -> Generator[Message, None, None]:
        """The messages of a run that the log already holds."""
        older = [part for part in parts.parts_of(self._path) if part != self._file.path]
        if self._retention.rotates and self._path.is_file():
            older.insert(0, self._path)
        for message in _messages_of(run, self._file):
            self._named_run = run
            yield message
        # A run's files follow each other, though a kill may have left the newest empty.
        for part in reversed(older):
            found = False
            with closing(LogFile(part, self._retention)) as file:
                for message in _messages_of(run, file):
                    found = True
                    yield message
            if not found:
                return

    def write(self, batch: Batch) -> None:
        """With no records, it only looks after the file."""
        if disturbance := self._file.disturbance():
            self._open_again(disturbance)
        retention, start = self._retention, 0
        if retention.rotates and batch:
            size = self._file.store.size
            for end, (message, encoded) in enumerate(batch):
                size += len(encoded)
                if self._is_due(message, size):
                    self._append(batch[start:end])
                    self._rotate()
                    start, size = end, self._file.store.size + len(encoded)
                self._is_fresh &= isinstance(message, Run)
                if self._period is None:
                    self._period = self._period_of(message)
        self._append(batch[start:])

    def _period_of(self, message: Message) -> int | None:
        if not self._retention.period_s or type(message) is not self._timing:
            return None
        time_s = getattr(message, "time_ns", 0) // 1000 / 1e6
        time_s += message.duration_s if isinstance(message, Emission) else 0
        return int(time_s // self._retention.period_s)

    def _is_due(self, message: Message, size: int) -> bool:
        if self._is_fresh or isinstance(message, Summary | Gap):
            return False
        period = self._period_of(message)
        # Emissions end a little out of order; a clock that is set back may go much further.
        if period is not None and self._period not in (None, period, period + 1):
            return True
        begins = type(message) in (self._timing, Run)
        return size > self._retention.file_bytes * (_NEARLY_FULL if begins else 1)

    def _append(self, batch: Batch) -> None:
        records: Batch = []
        for record in batch:
            if isinstance(message := record[0], Run):
                self._run = record
            if message.run != self._named_run and self._run and self._run[0].run == message.run:
                self._named_run = message.run
                records.append(self._run)
            if not isinstance(message, Run):
                records.append(record)
        if not records:
            return
        if self._older:
            self._make_room(2 * sum([len(encoded) for _, encoded in records]) + _SPARE_BYTES)
        try:
            self._file.write(records)
        except EmptiedError:
            self._open_again("cut short")
            self._append(records)

    def _make_room(self, size: int) -> None:
        room = self._retention.limit_bytes - parts.disk_bytes(self._file.path) - size
        while self._older and self._older_bytes > room:
            part, part_bytes = self._older.popleft()
            self._older_bytes -= part_bytes
            parts.delete(part)

    def _rotate(self) -> None:
        with closing(full := self._file):
            full.finish()
            self._file = LogFile(parts.next_part(self._path, full.path), self._retention)
        self._take_stock()

    def _open_again(self, disturbance: str) -> None:
        path = self._file.path
        if disturbance == "cut short" and not self._file.store.can_tear:
            # Closing would write the latest pages into what is left of the database.
            path.unlink(missing_ok=True)
        path.parent.mkdir(exist_ok=True)
        if self._retention.rotates:
            self._rotate()
        else:
            self._file.close()
            self._file = LogFile(path, self._retention)
            self._take_stock()
        notice(f"{path} was {disturbance}; the log goes on in {self._file.path}")

    def close(self) -> None:
        self._file.close()


def _messages_of(run: str, file: LogFile) -> Generator[Message, None, None]:
    with closing(file.store.newest_first(run)) as records:
        for record in records:
            try:
                message = decode(record)
            except (msgspec.DecodeError, UnicodeError):
                continue
            if message.run == run:
                yield message
