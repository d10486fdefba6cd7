"""What a relay and its host say to each other, as JSON Lines over the host's standard streams.

The relay sends a `Request`, then messages, and an empty line at the end. The host answers with
`Started`, and then with `Progress` several times a second.
"""

from typing import Any

import msgspec

PROGRESS_S = 0.2


class Request(msgspec.Struct, frozen=True):
    """`output` is mqtt, metrics or a module:Class."""

    output: str
    settings: dict[str, Any]


class Started(msgspec.Struct, frozen=True):
    types: list[str] = []
    address: str | None = None
    refusal: str | None = None


class Progress(msgspec.Struct, frozen=True):
    """The messages that the output has taken, and how many of them it has dropped."""

    taken: int = 0
    dropped: int = 0
