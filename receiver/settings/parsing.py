"""Reads single settings as people type them. Each parser also accepts what it returns."""

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path

from quantiphy import Quantity

from receiver.errors import suggestion

# A sign cannot follow a digit, so "1e-3" stays whole and "5-20" is refused.
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
CLASS_NAME = r"\w+(\.\w+)*(?<!\.py):\w+"
_TIME_PREFIXES = {"ms": "m", "us": "u", "\N{MICRO SIGN}s": "u", "s": "", "": ""}


def _scaled(value: object, prefixes: dict[str, str], unit: str, example: str) -> float:
    """quantiphy takes an unknown suffix for a unit and "m" for milli, so both are settled first."""
    text = str(value).strip().lower().replace("_", "").replace("\N{MINUS SIGN}", "-")
    match = re.fullmatch(rf"({_NUMBER})\s*({'|'.join(prefixes)})(?:{unit})?", text)
    if not match or ("e" in match[1] and match[2]):
        raise ValueError(f"must be like {example}")
    return float(Quantity(match[1] + prefixes[match[2]]))


def _within(number: float, low: float, high: float, unit: str = "") -> float:
    if not low <= number <= high:
        raise ValueError(f"must be from {low:g} to {high:g}{unit}")
    return number


def frequency(low: float) -> Callable[[object], float]:
    prefixes = {"k": "k", "m": "M", "g": "G", "": ""}
    return lambda value: _within(
        _scaled(value, prefixes, "hz|s/s|sps", "433.92M, 250 kHz or 2e6"), low, 1e12, " Hz"
    )


def duration(value: object, least_s: float = 1e-6) -> float:
    return _within(_scaled(value, _TIME_PREFIXES, "", "10ms, 500us or 0.01"), least_s, 3600, " s")


def period(value: object, least_s: float = 1e-6) -> float:
    """A duration that may also be in minutes, hours or days."""
    long = re.fullmatch(rf"({_NUMBER})\s*(min|h|d)", str(value).strip().lower())
    try:
        if long:
            seconds = float(long[1]) * {"min": 60, "h": 3600, "d": 86400}[long[2]]
        else:
            seconds = _scaled(value, _TIME_PREFIXES, "", "")
    except ValueError:
        raise ValueError("must be like 100ms, 30s, 15min, 1h or 1d") from None
    return _within(seconds, least_s, 1e9, " s")


def delay(value: object) -> float:
    return duration(value, 0)


def decibels(low: float, high: float) -> Callable[[object], float]:
    return lambda value: _within(
        _scaled(value, {"": ""}, "db|dbfs|dbm", "-3 or 20dB"), low, high, " dB"
    )


def probability(low: float = 0, high: float = 1) -> Callable[[object], float]:
    def parse(value: object) -> float:
        number = _scaled(value, {"": ""}, "", "0.9, a probability")
        if not low <= number <= high:
            raise ValueError(f"must be a probability from {low:g} to {high:g}")
        return number

    return parse


def parts(value: object, separator: str) -> list[object]:
    if isinstance(value, str):
        return list(value.split(separator))
    return list(value) if isinstance(value, Collection) else [value]


def probabilities(value: object) -> tuple[float, ...]:
    return tuple(map(probability(), parts(value, ",")))


def decibel_range(value: object) -> tuple[float, float]:
    ends = list(map(decibels(-40, 120), parts(value, ":")))
    if len(ends) not in (1, 2) or ends[0] > ends[-1]:
        raise ValueError("must be LO:HI in dB, the lower first, like 5:20")
    return ends[0], ends[-1]


def integer(low: int, high: int) -> Callable[[object], int]:
    def parse(value: object) -> int:
        digits = re.fullmatch(r"[-+]?\d{1,30}", str(value).strip().replace("_", ""))
        if not digits or not low <= int(digits[0]) <= high:
            raise ValueError(f"must be a whole number from {low:,} to {high:,}")
        return int(digits[0])

    return parse


def meant_switch(typed: str) -> str | None:
    """TOML's word for what people write in its place."""
    for word, others in (("true", ("yes", "on", "ture")), ("false", ("no", "off", "flase"))):
        if typed.strip().lower() in (word, *others):
            return word
    return None


def switch(value: object) -> bool:
    if not isinstance(value, bool):
        meant = meant_switch({"1": "yes", "0": "no"}.get(str(value), str(value)))
        hint = f" (did you mean {meant}, without quotes?)" if meant else ""
        raise ValueError(f"must be true or false{hint}")
    return value


def text(value: object) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value) or "\0" in str(value):
        raise ValueError("must be text that is not empty")
    return os.fsdecode(value)


def expand_home(path: str) -> Path:
    # Path.expanduser raises for an unknown user, where this leaves the name as it is.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def endpoint(value: object) -> str:
    """libzmq reads a port as far as it is a number, and wraps one that is too large."""
    address = text(value).strip()
    match = re.fullmatch(r"(?i:none)|ipc://.+|tcp://.+:(?:\*|([0-9]{1,5}))", address)
    if not match or not address.isprintable() or int(match[1] or 0) > 65535:
        raise ValueError("must be an address like tcp://127.0.0.1:5557 or ipc://PATH")
    return address


def one_of(names: Collection[str]) -> Callable[[object], str]:
    def parse(value: object) -> str:
        name = str(value).strip().lower()
        if name not in names:
            raise ValueError(f"is unknown{suggestion(name, names)}; choose from {', '.join(names)}")
        return name

    return parse


def name_or_class(names: Collection[str]) -> Callable[[object], str | Callable[..., object]]:
    def parse(value: object) -> str | Callable[..., object]:
        if callable(value):
            return value
        if ":" not in (name := str(value).strip()):
            return one_of(names)(name)
        if not re.fullmatch(CLASS_NAME, name):
            raise ValueError("must be module:Class, such as my_policy:Mine for my_policy.py")
        return name

    return parse
