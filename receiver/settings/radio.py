"""Settings of a live radio."""

from dataclasses import dataclass

from receiver import parsing
from receiver.settings.option import option


@dataclass(frozen=True, kw_only=True)
class RadioSettings:
    gain: float | None = option(
        None,
        parsing.decibels(-200, 200),
        "DB",
        "The radio's gain. Default: the middle of its range.",
    )
