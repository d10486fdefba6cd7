"""The one definition of a run's settings. Flags, TOML keys and keyword arguments come from it."""

import dataclasses
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from receiver.errors import InputError, suggestion
from receiver.settings.band import UnstatedChannels, names_a_survey
from receiver.settings.config import read_table, to_toml
from receiver.settings.consistency import check_consistency
from receiver.settings.monitoring import SECRET_SETTINGS
from receiver.settings.option import Option, flag
from receiver.settings.options import EMULATOR_OPTIONS, Options
from receiver.settings.recorded import with_recorded

# What other tools and the papers call our settings.
_OTHER_NAMES = {
    **dict.fromkeys(("freq", "frequency", "center_freq", "center_frequency", "fc"), "center"),
    **dict.fromkeys(("sample_rate", "samp_rate", "samplerate", "fs"), "rate"),
    **dict.fromkeys(("input", "file", "device"), "source"),
    **{"n": "channels", "k": "branches", "m": "snapshots"},
}


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    """Values may also be given as a flag would take them, such as `rate="2.4M"`."""

    def __post_init__(self) -> None:
        channels = self.channels
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(
                    self, field.name, parse_setting(field.name, value, flag(field.name))
                )
        has_its_own = self.surveyed or self.band or self.has_mixer
        if has_its_own and isinstance(channels, UnstatedChannels):
            object.__setattr__(self, "channels", channels)
        check_consistency(self)

    @classmethod
    def load(cls, config: str | os.PathLike[str] | None = None, **overrides: Any) -> Self:
        """Settings from a TOML file, if any, with `overrides` winning."""
        values = {} if config is None else read_config(Path(config))
        # An override also wins over the file's other way of saying the same thing.
        rivals = [("fast", "realtime")]
        merged = values | overrides
        source = str(parse_setting("source", merged.get("source", "emulator"), "--source"))
        if source != "emulator" and not names_a_survey(source, merged.get("format")):
            rivals.append(("snapshots", "slot_time"))
        for pair in rivals:
            if any(overrides.get(name) for name in pair):
                values = {key: value for key, value in values.items() if key not in pair}
        _check_names(overrides, "")
        values |= overrides
        try:
            settings = cls(**with_recorded(values))
            # An option of the emulator chooses it, even at its default value.
            named = "frontend" not in values and EMULATOR_OPTIONS & values.keys()
            if named and settings.surveyed and not settings.emulated:
                return dataclasses.replace(settings, frontend="emulator")
            return settings
        except InputError as error:
            mentioned = re.findall(r"--[\w-]+", str(error))
            if keys := [key for key in values if flag(key) in mentioned and key not in overrides]:
                raise InputError(f"{error} ({config} sets {', '.join(keys)})") from None
            raise

    def to_toml(self) -> str:
        """The text of a file that `load` reads back as these settings."""
        values = vars(self) | ({} if self.channels_given else {"channels": None})
        if self.surveyed and not self.emulated:
            # To name them at all would choose the emulator.
            values |= dict.fromkeys(EMULATOR_OPTIONS)
        return to_toml(values)


OPTIONS: dict[str, Option] = {f.name: f.metadata["option"] for f in dataclasses.fields(Settings)}


def parse_setting(name: str, value: object, label: str) -> object:
    try:
        return OPTIONS[name].parse(value)
    except ValueError as error:
        # A broker's address may have been given in another's place.
        is_secret = name in SECRET_SETTINGS or str(value).startswith(("mqtt:", "mqtts:"))
        shown = "" if is_secret else f" {value!r:.60}"
        raise InputError(f"{label}{shown} {error}") from None


def _check_names(values: Mapping[str, object], where: str) -> None:
    for name, value in values.items():
        if name not in OPTIONS:
            hint = suggestion(_OTHER_NAMES.get(name.lower(), name), OPTIONS)
            if isinstance(value, dict):
                hint = "; settings stand at the top, under no [heading]"
            raise InputError(f"{where}there is no setting {name!r:.60}{hint}")


def read_config(path: Path) -> dict[str, Any]:
    values = read_table(path)
    _check_names(values, f"{path}: ")
    return {name: parse_setting(name, value, f"{path}: {name} =") for name, value in values.items()}
