"""How one setting is declared."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

_Value = TypeVar("_Value")


@dataclass(frozen=True, slots=True)
class Option:
    """How a setting is read and explained. A switch has no `metavar`."""

    parse: Callable[[object], object]
    metavar: str | None
    help: str
    #: Whether the flag may be given several times.
    repeats: bool = False


def option(
    default: _Value,
    parse: Callable[[object], Any],
    metavar: str | None,
    help: str,
    repeats: bool = False,
) -> _Value:
    return dataclasses.field(
        default=default, metadata={"option": Option(parse, metavar, help, repeats)}
    )


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
