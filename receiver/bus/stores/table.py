"""A log as CSV: one row a message, with lists as JSON arrays.

Text that a user chose appears only inside the JSON of the `message` column, which starts with a
brace, so a spreadsheet finds no formula. A log from before there were grants ends at that column.
"""

import csv
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import ClassVar

import msgspec

from receiver.bus.messages import SCHEMA_VERSION, TOPICS, Decision, Event, Message
from receiver.bus.stores.interfaces import Batch
from receiver.bus.stores.line_file import LineFile, is_json, read_lines
from receiver.errors import InputError
from receiver.notices import notice
from receiver.settings.retention import Retention

_HEADER = (
    b"type,version,run,sequence,slot,time_ns,offset_s,duration_s,status,"
    b"sensed,idle,busy,p_busy,power_db,noise_db,belief,truth,channel,state,frequency_hz,message,"
    b"granted,p_collision\n"
)
_GRANTLESS_HEADER = _HEADER.rsplit(b",", 2)[0]
COLUMNS = _HEADER.decode().strip().split(",")
_MESSAGE = COLUMNS.index("message")
_DECISION_ROW = b'decision,%d,%b,%b,%b,%b,%b,%b,%b,"%b","%b","%b","%b","%b","%b","%b","%b",,,,'
_EVENT_ROW = b"event,%d,%b,%d,%d,%d,%r,,,,,,,%b,,,,%d,%b,%r,"
_OTHER_ROW = b"%b,%d,%b,,,%b" + b"," * (_MESSAGE - 5) + b'"%b"'
_DECISION_JSON = (
    b'{"type":"%s","version":%s,"run":"%s","sequence":%s,"slot":%s,"time_ns":%s,"offset_s":%s,'
    b'"duration_s":%s,"status":"%s","sensed":%s,"idle":%s,"busy":%s,"p_busy":%s,"power_db":%s,'
    b'"noise_db":%s,"belief":%s,"truth":%s%s}'
)
_EVENT_JSON = (
    b'{"type":"%s","version":%s,"run":"%s","sequence":%s,"slot":%s,"time_ns":%s,"offset_s":%s,'
    b'"power_db":%s,"channel":%s,"state":"%s","frequency_hz":%s}'
)
_ROW_STARTS = [f"{topic},{SCHEMA_VERSION},".encode() for topic in TOPICS.values()]
_EMPTY = msgspec.Raw(b"")


class _Cells(msgspec.Struct, gc=False):
    """A decision's fields as the JSON text that they already are: writing numbers is slow."""

    slot: msgspec.Raw
    time_ns: msgspec.Raw
    offset_s: msgspec.Raw
    duration_s: msgspec.Raw
    sensed: msgspec.Raw
    idle: msgspec.Raw
    busy: msgspec.Raw
    p_busy: msgspec.Raw
    power_db: msgspec.Raw
    noise_db: msgspec.Raw
    belief: msgspec.Raw
    truth: msgspec.Raw = _EMPTY
    sequence: msgspec.Raw = _EMPTY
    granted: msgspec.Raw = _EMPTY
    p_collision: msgspec.Raw = _EMPTY


_split = msgspec.json.Decoder(_Cells).decode


def _row(message: Message, encoded: bytes) -> tuple[bytes, bytes]:
    """Its cells up to `message`, and those of the grants."""
    run = message.run.encode()
    if isinstance(message, Decision):
        cells = _split(encoded)
        return _DECISION_ROW % (
            message.version, run, cells.sequence, cells.slot, cells.time_ns, cells.offset_s,
            cells.duration_s, message.status.encode(), cells.sensed, cells.idle, cells.busy,
            cells.p_busy, cells.power_db, cells.noise_db, cells.belief, cells.truth,
        ), b',"%b","%b"' % (cells.granted, cells.p_collision)  # fmt: skip
    if isinstance(message, Event):
        power = b"" if message.power_db is None else b"%r" % message.power_db
        return _EVENT_ROW % (
            message.version, run, message.sequence, message.slot, message.time_ns,
            message.offset_s, power, message.channel, message.state.encode(), message.frequency_hz,
        ), b",,"  # fmt: skip
    # Where the decimal mark is a comma, a spreadsheet starts a new cell at any semicolon.
    cell = encoded.replace(b";", rb"\u003b").replace(b'"', b'""')
    time_ns = str(getattr(message, "time_ns", "")).encode()
    return _OTHER_ROW % (TOPICS[type(message)].encode(), message.version, run, time_ns, cell), b",,"


def _cells(line: bytes) -> list[bytes]:
    """Rows of decisions and events as written here are split directly, which is far quicker."""
    parts = line.split(b'"')
    if len(parts) == 1:
        return line.rstrip().split(b",")
    if len(parts) in (17, 21) and parts[0].startswith(b"decision,"):
        bare = parts[16].rstrip().split(b",")[1 : -1 if parts[17:] else None]
        return parts[0].split(b",")[:-1] + parts[1:16:2] + bare + parts[17::2]
    try:
        return [cell.encode() for cell in next(csv.reader([line.decode()], strict=True))]
    except (csv.Error, UnicodeError):
        return []


def _record(line: bytes) -> bytes:
    """A row as JSON. One that is damaged gives something that does not decode."""
    if len(cells := _cells(line)) not in (len(COLUMNS), _MESSAGE + 1):
        return b""
    if cells[0] == b"decision":
        cells[3], cells[16] = cells[3] or b"null", cells[16] or b"null"
        grants = tuple(filter(None, cells[_MESSAGE + 1 :]))
        rest = b',"granted":%s,"p_collision":%s' % grants if len(grants) == 2 else b""
        return _DECISION_JSON % (*cells[:17], rest)
    if cells[0] == b"event":
        return _EVENT_JSON % (*cells[:7], cells[13] or b"null", *cells[17:20])
    return cells[_MESSAGE]


def _rows(path: Path) -> tuple[bool, Iterator[bytes]]:
    """Whether it has columns for grants, and the rows."""
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 25))
    lines = read_lines(path)
    header = (next(lines, b"").rstrip(b"\0") or _HEADER).replace(b'"', b"").strip()
    if header not in (_HEADER.strip(), _GRANTLESS_HEADER):
        raise InputError(
            f"{path} is not a CSV log of mabcss: its first line must start "
            "type,version,run and name every column; name another file"
        )
    return header != _GRANTLESS_HEADER, lines


class CsvStore:
    can_tear: ClassVar[bool] = True

    def __init__(self, path: Path, retention: Retention) -> None:
        self._has_grants = not path.is_file() or _rows(path)[0]
        if not self._has_grants:
            notice(f"{path} has no columns for grants; name a new log to keep them")
        self._file = LineFile(path)
        self._file.end_last_line(self._is_torn)
        if not self._file.size:
            self._file.append(_HEADER)

    def _is_torn(self, line: bytes) -> bool:
        """Whether it is the start of a row as they are written here, and not a user's note."""
        if not any(start.startswith(line[: len(start)]) for start in _ROW_STARTS):
            return False
        cells, columns = _cells(line), len(COLUMNS) if self._has_grants else _MESSAGE + 1
        if len(cells) != columns:
            return len(cells) < columns
        return not is_json(_record(line)) or (
            self._has_grants and bool(cells[-2]) > bool(cells[-1])
        )

    @property
    def size(self) -> int:
        return self._file.size

    def write(self, batch: Batch) -> None:
        rows = (_row(*record) for record in batch)
        self._file.append(b"".join([row + rest * self._has_grants + b"\n" for row, rest in rows]))

    def newest_first(self, run: str) -> Generator[bytes, None, None]:
        yield from map(_record, self._file.newest_with(run.encode()))

    def close(self) -> None:
        self._file.close()

    @staticmethod
    def read(path: Path) -> Iterator[bytes]:
        return map(_record, _rows(path)[1])
