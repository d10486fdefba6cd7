"""A log as SQLite: one table of messages, and a view with a column a field for each type."""

import sqlite3
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import ClassVar

from receiver.bus.messages import TOPICS
from receiver.bus.stores.interfaces import Batch
from receiver.errors import InputError
from receiver.settings.retention import Retention

_APPLICATION_ID = int.from_bytes(b"mabc")
_FORMAT_VERSION = 1
# Large pages are quicker to write, but an occupancy message would leave much of each empty.
_PAGE_BYTES, _SMALL_LOG_PAGE_BYTES = 16384, 2048
_VIEWS = {"summary": "summaries", "health": "health", "occupancy": "occupancy"}
_INSERT = "INSERT INTO messages (type, run, json) VALUES (?, ?, ?)"


def _definitions() -> Iterator[str]:
    yield f"PRAGMA application_id = {_APPLICATION_ID}"
    yield f"PRAGMA user_version = {_FORMAT_VERSION}"
    yield (
        "CREATE TABLE IF NOT EXISTS messages "
        "(id INTEGER PRIMARY KEY, type TEXT NOT NULL, run TEXT NOT NULL, json TEXT NOT NULL)"
    )
    yield "CREATE INDEX IF NOT EXISTS run_starts ON messages (run) WHERE type = 'run'"
    for kind, topic in TOPICS.items():
        view = _VIEWS.get(topic, topic + "s")
        fields = [name for name in kind.__struct_fields__ if name != "run"]
        columns = ", ".join(f"json_extract(json, '$.{name}') AS \"{name}\"" for name in fields)
        yield f"DROP VIEW IF EXISTS {view}"
        yield f"CREATE VIEW {view} AS SELECT run, {columns} FROM messages WHERE type = '{topic}'"


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise OSError(0, str(error)) from None


def _holds_a_log(database: sqlite3.Connection, path: Path) -> bool:
    """False for an empty database. Any other is refused."""
    application, version, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != _APPLICATION_ID:
        raise InputError(f"{path} is a database of some other program; name another file")
    if version > _FORMAT_VERSION:
        raise InputError(f"{path} was written by a later mabcss; upgrade, or name another file")
    return bool(tables)


class SqliteStore:
    can_tear: ClassVar[bool] = False

    def __init__(self, path: Path, retention: Retention) -> None:
        with _as_os_error():
            self._database = database = sqlite3.connect(path, check_same_thread=False)
            _holds_a_log(database, path)
            page_bytes = _PAGE_BYTES if retention.keeps("decision") else _SMALL_LOG_PAGE_BYTES
            # The write-ahead log stays a small part of a file of limited size.
            pages = round(min(max(retention.file_bytes / 8 / page_bytes, 1), 1000))
            # Readers then never block the writer, and a commit need not wait for the disk.
            database.executescript(
                f"PRAGMA page_size = {page_bytes}; PRAGMA journal_mode = WAL;"
                f"PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = {pages};"
                f"BEGIN; {';'.join(_definitions())}; COMMIT"
            )

    @property
    def size(self) -> int:
        with _as_os_error():
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return int(self._database.execute(query).fetchone()[0])

    def write(self, batch: Batch) -> None:
        rows = [(TOPICS[type(message)], message.run, text.decode()) for message, text in batch]
        with _as_os_error(), self._database:
            self._database.executemany(_INSERT, rows)

    def newest_first(self, run: str) -> Generator[bytes, None, None]:
        query = (
            "SELECT CAST(json AS BLOB) FROM messages WHERE run = :run AND id >= "
            "(SELECT min(id) FROM messages WHERE type = 'run' AND run = :run) ORDER BY id DESC"
        )
        with _as_os_error(), closing(self._database.execute(query, {"run": run})) as rows:
            yield from (record for (record,) in rows)

    def close(self) -> None:
        # Back to a single file that opens in a read-only folder, unless someone is reading it.
        with suppress(sqlite3.Error):
            self._database.executescript(
                # Of a file that was renamed, only a checkpoint saves the write-ahead log.
                "PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(FULL);"
                "PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE"
            )
        self._database.close()

    @staticmethod
    def read(path: Path) -> Iterator[bytes]:
        path.stat()
        # A kill while it was being opened or closed leaves a journal, to be rolled back.
        mode = "rw" if path.with_name(f"{path.name}-journal").exists() else "ro"
        address = f"{path.absolute().as_uri()}?mode={mode}"
        with _as_os_error(), closing(sqlite3.connect(address, uri=True)) as database:
            if _holds_a_log(database, path):
                query = "SELECT CAST(json AS BLOB) FROM messages ORDER BY id"
                yield from (record for (record,) in database.execute(query))
