"""Settings as a `run` message gives them."""

from collections.abc import Mapping
from typing import Any

from receiver.settings.sensing import policy_name


def printable(value: Any) -> Any:
    """A policy may be a class, and a file's name need not be valid Unicode, but JSON must be."""
    if callable(value):
        return policy_name(value)
    if isinstance(value, tuple):
        return tuple(map(printable, value))
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def published(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: printable(value) for name, value in values.items()}
