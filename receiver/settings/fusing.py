"""The settings of `mabcss fuse`: its own, and those that it shares with a run."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from receiver.errors import InputError, suggestion
from receiver.settings import Settings, parsing
from receiver.settings.config import read_table
from receiver.settings.option import Option, flag, option
from receiver.settings.running import OUTPUT_SETTINGS

# Not a receiver's own default, so that both can run on one machine.
FUSED_ENDPOINT = "tcp://127.0.0.1:5560"
_NEED_SAMPLES = ("record", "clips", "clips_limit")
SHARED_SETTINGS = (
    *(name for name in OUTPUT_SETTINGS if name not in _NEED_SAMPLES),
    *("slots", "max_false_idle", "max_collision"),
)


def _texts(value: object) -> tuple[str, ...]:
    return tuple(map(parsing.text, value if isinstance(value, list | tuple) else [value]))


@dataclass(frozen=True, kw_only=True)
class FuseSettings:
    inputs: tuple[str, ...] = option((), _texts, "ENDPOINT|LOG", "The receivers.")
    missing: int = option(
        0,
        parsing.integer(0, 10**6),
        "COUNT",
        "How many of the receivers that cover a channel may lack a call on it, if it is idle.",
    )
    slot_time: float | None = option(
        None, parsing.duration, "TIME", "The fused slot's length. Default: the receivers' shortest."
    )
    max_delay: float = option(
        0.25, parsing.duration, "TIME", "Live, how long after its slot a decision is waited for."
    )
    max_skew: float = option(
        0.02,
        parsing.duration,
        "TIME",
        "Live, how far a receiver's clock may be off, with the delay of its link.",
    )
    input_keys: tuple[str, ...] | None = option(
        None,
        _texts,
        "FOLDER",
        "The receivers' keys, or none: once for all, or once for each. Default: --keys.",
        repeats=True,
    )
    shared: Settings

    @property
    def live(self) -> bool:
        return "://" in self.inputs[0]

    @classmethod
    def load(cls, config: str | None = None, **given: Any) -> Self:
        """From a TOML file, if any, with `given` winning."""
        values = (read_table(Path(config)) if config else {}) | given
        known = (*FUSE_OPTIONS, *SHARED_SETTINGS)
        for name in values.keys() - known:
            raise InputError(f"fuse has no setting {name!r:.60}{suggestion(name, known)}")
        own: dict[str, Any] = {}
        for name in values.keys() & FUSE_OPTIONS:
            value = values.pop(name)
            try:
                own[name] = FUSE_OPTIONS[name].parse(value)
            except ValueError as error:
                raise InputError(f"{flag(name)} {value!r:.60} {error}") from None
        values.setdefault("bind", FUSED_ENDPOINT)
        return cls(shared=Settings(**values), **own)

    def __post_init__(self) -> None:
        inputs = self.inputs
        if not inputs:
            raise InputError("name the receivers to fuse: their endpoints, or their logs")
        if any(("://" in name) != self.live for name in inputs):
            raise InputError("endpoints and logs cannot be fused together; give one kind")
        if twice := [name for name in set(inputs) if inputs.count(name) > 1]:
            raise InputError(f"{twice[0]} is named twice; name each receiver once")
        if self.shared.bind in inputs:
            raise InputError(f"{self.shared.bind} is both a receiver and the bus; change --bind")
        if self.input_keys and len(self.input_keys) not in (1, len(inputs)):
            raise InputError(f"give --input-keys once, or once for each of the {len(inputs)}")

    def keys_of(self, place: int) -> str | None:
        if not self.input_keys:
            return self.shared.keys
        folder = self.input_keys[place % len(self.input_keys)]
        return None if folder.lower() == "none" else folder

    def in_force(self) -> dict[str, Any]:
        shared = {name: getattr(self.shared, name) for name in SHARED_SETTINGS}
        return shared | {name: getattr(self, name) for name in FUSE_OPTIONS}


FUSE_OPTIONS: dict[str, Option] = {
    field.name: field.metadata["option"]
    for field in dataclasses.fields(FuseSettings)
    if field.metadata
}
