"""What a log keeps, when it starts a new file, and how much of the disk it may take."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from receiver.errors import InputError
from receiver.settings import parsing
from receiver.settings.option import flag

LOG_SETTINGS = ("log", "log_only", "log_rotate", "log_limit")
#: The types that a log may leave out, in the order in which they are fit to tell its time.
OPTIONAL_TYPES = ("decision", "occupancy", "event", "emission", "health")
_ALWAYS_KEPT = ("run", "summary", "gap")
_LEAST_FILE_BYTES = 100_000
# Deleting the oldest file then takes only a small part of what is kept.
_FILES_UNDER_A_LIMIT = 10


def message_types(value: object) -> tuple[str, ...]:
    names = [name for name in parsing.parts(value, ",") if str(name).strip()] or [""]
    return tuple(dict.fromkeys(map(parsing.one_of((*OPTIONAL_TYPES, *_ALWAYS_KEPT)), names)))


def _size_bytes(text: str) -> float | None:
    """A lone small m could be minutes, so it is no size."""
    match = re.fullmatch(r"(\d+(?:\.\d*)?)\s*((?i:[kmgt]i?b)|[kKMGT])", text.strip())
    if not match:
        return None
    unit = match[2].lower()
    return float(float(match[1]) * (1024 if "i" in unit else 1000) ** ("kmgt".index(unit[0]) + 1))


def megabytes(value: object) -> float:
    size = _size_bytes(str(value)) or _size_bytes(f"{value}MB")
    if not size or not 1e6 <= size <= 1e15:
        raise ValueError("must be a size of at least 1MB, like 500MB or 2GB")
    return size / 1e6


def time_or_size(value: object) -> str:
    text = str(value).strip()
    try:
        size = _size_bytes(text)
        # A bare number could be either.
        if size >= _LEAST_FILE_BYTES if size else text[-1:].isalpha() and parsing.period(text) >= 1:
            return text
    except ValueError:
        pass
    raise ValueError("must be a time from 1s, like 15min or 1d, or a size from 100kB, like 50MB")


@dataclass(frozen=True, slots=True)
class Retention:
    only: tuple[str, ...] | None = None
    period_s: float | None = None
    file_bytes: float = math.inf
    limit_bytes: float = math.inf

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """From the values of `LOG_SETTINGS`, once parsed."""
        for name in LOG_SETTINGS:
            if settings[name] and not settings["log"]:
                raise InputError(f"{flag(name)} needs a log; add --log FILE")
        rotate, limit_bytes = settings["log_rotate"], (settings["log_limit"] or math.inf) * 1e6
        size = _size_bytes(rotate or "")
        if size and size > limit_bytes / 2:
            raise InputError(f"--log-limit must hold two files of --log-rotate {rotate}; raise it")
        period_s = parsing.period(rotate) if rotate and not size else None
        file_bytes = size or limit_bytes / _FILES_UNDER_A_LIMIT
        return cls(settings["log_only"], period_s, file_bytes, limit_bytes)

    @property
    def rotates(self) -> bool:
        return bool(self.period_s) or self.file_bytes < math.inf

    def keeps(self, topic: str) -> bool:
        return self.only is None or topic in self.only or topic in _ALWAYS_KEPT
