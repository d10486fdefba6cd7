"""Settings of a live radio."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from receiver.settings import parsing
from receiver.settings.option import option


def _ppm(value: object) -> float:
    number = re.fullmatch(r"([-+]?\d{1,3}(?:\.\d*)?)\s*(?:ppm)?", str(value).strip().lower())
    if not number:
        raise ValueError("must be parts per million, like -12 or 0.5, below 1000")
    return float(number[1])


def _pairs(value: object) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        value = [f"{k}={str(v).lower() if isinstance(v, bool) else v}" for k, v in value.items()]
    parts = value if isinstance(value, list | tuple) else str(value).split(",")
    pairs = [re.fullmatch(r"\s*([\w.:-]+)\s*=\s*([^\0]*[^\0\s])\s*", str(part)) for part in parts]
    if not all(pairs):
        raise ValueError("must be KEY=VALUE, several with commas, like biastee=true")
    return tuple(f"{pair[1]}={pair[2]}" for pair in pairs if pair)


def _gain(value: object) -> float | tuple[str, ...]:
    decibels = parsing.decibels(-200, 200)
    if not isinstance(value, Mapping | list | tuple) and "=" not in str(value):
        return decibels(value)
    try:
        pairs = [pair.partition("=") for pair in _pairs(value)]
        stages = {name.upper(): decibels(setting) for name, _, setting in pairs}
    except ValueError:
        stages = {}
    if not stages or len(stages) < len(pairs):
        raise ValueError("must be dB, or name each stage once, like LNA=24,VGA=20")
    return tuple(f"{name}={setting:g}" for name, setting in stages.items())


def _own_class(value: object) -> str | Callable[..., object]:
    if not callable(value) and ":" not in str(value):
        raise ValueError("must be module:Class, such as my_mixer:Board for my_mixer.py")
    return parsing.name_or_class(())(value)


@dataclass(frozen=True, kw_only=True)
class RadioSettings:
    gain: float | tuple[str, ...] | None = option(
        None,
        _gain,
        "DB",
        "The radio's gain, or its stages, such as LNA=24,VGA=20. An RF amplifier is on only if "
        "named. Default: as `mabcss devices` shows.",
    )
    antenna: str | None = option(None, parsing.text, "NAME", "The radio's input, such as RX2.")
    ppm: float | None = option(None, _ppm, "PPM", "The radio's frequency correction.")
    driver_settings: tuple[str, ...] | None = option(
        None, _pairs, "KEY=VALUE,…", "Settings of the radio's driver, such as biastee=true."
    )
    reconnect: float = option(
        10.0, parsing.delay, "TIME", "How long to retry a radio that is lost; 0 gives up at once."
    )
    calibration: str | None = option(
        None, parsing.text, "FILE", "The mixer's matrix or noise floor, from `mabcss calibrate`."
    )
    mixer: str | Callable[..., Any] | None = option(  # noqa: RUF009
        None, _own_class, "module:Class", "Your own mixer control. Default: the radio's settings."
    )
    mixer_settle: float = option(
        0.001, parsing.delay, "TIME", "How long the mixer takes to settle after a change."
    )
