"""The files of a rotated log. Each is written under its final name, so no kill can lose one."""

import re
import time
from contextlib import suppress
from pathlib import Path

# SQLite keeps these beside a database.
_COMPANIONS = ("-wal", "-shm", "-journal")
_MARK = r"\.(\d{6,})\.\d{4}-\d\d-\d\dT\d{6}Z"


def _numbered(log: Path) -> list[tuple[int, Path]]:
    stem, suffix = re.escape(log.stem), re.escape(log.suffix)
    pattern = re.compile(stem + _MARK + suffix)
    try:
        found = ((pattern.fullmatch(path.name), path) for path in log.parent.iterdir())
        return sorted((int(match[1]), path) for match, path in found if match)
    except OSError:
        return []


def log_of(part: Path) -> Path:
    """The name that was given as --log, whether or not this is one of its parts."""
    return part.with_name(re.sub(rf"{_MARK}(?=\.)", "", part.name))


def parts_of(log: Path) -> list[Path]:
    """Oldest first, whatever the clock did."""
    return [path for _, path in _numbered(log)]


def next_part(log: Path, last: Path | None) -> Path:
    """It follows `last`, which may have been taken away, and all that are there."""
    numbers = [number for number, _ in _numbered(log)]
    if last:
        numbers.append(int(last.name.removeprefix(log.stem).split(".")[1]))
    opened = time.strftime("%Y-%m-%dT%H%M%SZ", time.gmtime())
    return log.with_name(f"{log.stem}.{max(numbers, default=0) + 1:06}.{opened}{log.suffix}")


def _files(part: Path) -> list[Path]:
    return [part, *(part.with_name(part.name + ending) for ending in _COMPANIONS)]


def disk_bytes(part: Path) -> int:
    total = 0
    for path in _files(part):
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def delete(part: Path) -> None:
    for path in reversed(_files(part)):
        path.unlink(missing_ok=True)
