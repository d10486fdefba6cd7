"""Which files a report is of: the parts of a rotated log, and what a folder holds."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec

from receiver.bus.log import read_records
from receiver.bus.log_file import logged_format
from receiver.bus.parts import parts_of
from receiver.bus.stores.line_file import open_text
from receiver.errors import InputError
from receiver.iq_files.archives import ARCHIVE_SUFFIXES
from receiver.iq_files.formats import DATA_SUFFIX, META_SUFFIX
from receiver.iq_files.names import read_name
from receiver.settings.band import names_a_survey

#: How the table that a report writes begins.
TABLE_MARK = b"channel,frequency_hz,occupancy,"
_RECORDING_SUFFIXES = (*ARCHIVE_SUFFIXES, DATA_SUFFIX, ".wav", ".sdriq", ".iq", ".raw", ".bin")
_FIRST_RECORDS = 100


def _start(path: Path) -> bytes:
    with suppress(OSError, EOFError), open_text(path) as file:
        return file.read(64).replace(b'"', b"")
    return b""


def is_log(path: Path) -> bool:
    suffix = logged_format(path)
    if suffix == ".csv":
        # A kill may have left the newest part empty.
        return b"type,version,run" in _start(path) or bool(re.search(r"T\d{6}Z\.csv$", path.name))
    return suffix is not None


def _is_recording(path: Path) -> bool:
    name = path.name.lower()
    described = path.with_name(path.name + META_SUFFIX).is_file()
    known = any(each.endswith(_RECORDING_SUFFIXES) for each in (name, name.removesuffix(".gz")))
    return described or known or read_name(name).format is not None


def _is_survey(path: Path) -> bool:
    return names_a_survey(path.name, None) and TABLE_MARK not in _start(path)


def _in_counting_order(path: Path) -> list[str | int]:
    pieces = re.split(r"([0-9]+)", path.name)
    return [int(piece) if number % 2 else piece for number, piece in enumerate(pieces)]


def _in_folder(folder: Path) -> list[Path]:
    """Of one kind only, since logs and tables beside recordings most often describe those."""
    try:
        files = [path for path in folder.iterdir() if path.is_file() and path.name[0] != "."]
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None
    for is_kind in (_is_recording, is_log, _is_survey):
        if found := list(filter(is_kind, files)):
            return sorted(found, key=_in_counting_order)
    raise InputError(f"{folder} holds no recording, log or survey; name the files")


def files_of(paths: list[Path]) -> dict[Path, bool]:
    """Each file once, and whether the user named it."""
    found: dict[Path, tuple[Path, bool]] = {}
    for path in paths:
        if path.is_dir():
            files = _in_folder(path)
        else:
            parts = parts_of(path)
            files = [path] * (path.exists() or not parts) + parts
        for file in files:
            # Both files of a SigMF pair name the same recording.
            pair = file.with_suffix(DATA_SUFFIX) if file.suffix == META_SUFFIX else file
            found.setdefault(pair.resolve(), (file, file == path))
    return dict(found.values())


class _Stamp(msgspec.Struct):
    type: str
    time_ns: float | None = None
    sequence: float | None = None


def in_logged_order(logs: list[Path]) -> list[Path]:
    """By when their first runs were set up, and then by how far into that run they begin."""

    def beginning(log: Path) -> tuple[float, float]:
        set_up_ns = 0.0
        for record in islice(read_records(log), _FIRST_RECORDS):
            with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                stamp = msgspec.json.decode(record, type=_Stamp)
                if stamp.type == "run":
                    set_up_ns = set_up_ns or stamp.time_ns or 0.0
                elif stamp.sequence is not None:
                    return set_up_ns, stamp.sequence
        return set_up_ns, 0

    return sorted(logs, key=beginning) if len(logs) > 1 else logs
