"""Fixes a radio's gain, and leaves its RF amplifier off unless that is named."""

import math
from dataclasses import dataclass

from receiver.errors import InputError
from receiver.frontends.soapy.channels import Channels
from receiver.frontends.soapy.profiles import AMPLIFIERS, Profile, Stage


@dataclass(frozen=True, slots=True)
class Element:
    """A stage, with the range that it has on this radio."""

    stage: Stage
    low: float
    high: float

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def rest_db(self) -> float:
        return self.nearest(self.stage.rest * self.span) if self.stage.rest else 0

    def nearest(self, gain_db: float) -> float:
        if self.stage.only:
            return min(map(self.gain_db, self.stage.only), key=lambda near: abs(near - gain_db))
        step = self.stage.step
        return min(max(round(gain_db / step) * step if step else gain_db, 0), self.span)

    def setting(self, gain_db: float) -> float:
        """Gain counts from the stage's least."""
        return round(self.high - gain_db if self.stage.reduces else self.low + gain_db, 9)

    def gain_db(self, setting: float) -> float:
        return self.high - setting if self.stage.reduces else setting - self.low

    def __str__(self) -> str:
        if self.stage.only:
            return f"{self.stage.name} {' or '.join(f'{db:g}' for db in self.stage.only)}"
        steps = f" in steps of {self.stage.step:g}" if self.stage.step > 1 else ""
        return f"{self.stage.name} {self.low:g} to {self.high:g}{steps}"


class Gain:
    def __init__(self, channels: Channels, profile: Profile) -> None:
        self._channels = channels
        names = channels.names("Gains")
        stages = [stage for stage in profile.stages if stage.name in names]
        if not stages and any(name.upper() in AMPLIFIERS for name in names):
            stages = [Stage(name, rest=0 if name.upper() in AMPLIFIERS else None) for name in names]
        known = {stage.name: stage for stage in stages}
        #: Every stage that can be named.
        self.elements = {name: self._element(known.get(name, Stage(name))) for name in names}
        self._own = [self.elements[name] for name in known]
        if self._own:
            self.range_db = 0.0, sum(e.span for e in self._own if e.stage.rest is None)
        else:
            overall = channels.ask("getGainRange")
            self.range_db = overall.minimum, overall.maximum
        self._default_db = sum(self.range_db) / 2 if profile.gain_db is None else profile.gain_db

    def _element(self, stage: Stage) -> Element:
        stated = self._channels.ask("getGainElementRange", stage.name.encode())
        return Element(stage, stated.minimum, stated.maximum if stage.top is None else stage.top)

    def fix(self, wanted: float | tuple[str, ...] | None) -> tuple[float, tuple[str, ...]]:
        """The gain in dB, and the stages' settings where that figure does not imply them."""
        channels, (low_db, high_db) = self._channels, self.range_db
        named = dict(map(self._named, wanted)) if isinstance(wanted, tuple) else {}
        gain_db = self._default_db if wanted is None or isinstance(wanted, tuple) else wanted
        if not low_db <= gain_db <= high_db:
            raise InputError(
                f"--gain must be from {low_db:g} to {high_db:g} dB on {channels.name}, "
                "or name its stages; `mabcss devices` lists them"
            )
        # Automatic gain would move the noise floor whenever a transmitter keys up.
        if channels.ask("hasGainMode"):
            channels.set("GainMode", "a fixed gain", False)
            channels.require(not channels.get("GainMode"), "a fixed gain")
        if not self._own:
            channels.set("Gain", f"--gain {gain_db:g}", gain_db)
        settings = self._spread(gain_db) | named
        for name, setting in settings.items():
            channels.set("GainElement", f"--gain {name}={setting:g}", name.encode(), setting)
        actual = {name: channels.get("GainElement", name.encode()) for name in settings}
        if self._own:
            gain_db = sum(e.gain_db(actual[e.stage.name]) - e.rest_db for e in self._own)
        else:
            gain_db = channels.get("Gain")
        implied = len(self.elements) == 1
        return gain_db, () if implied else tuple(f"{k}={v:g}" for k, v in actual.items())

    def _spread(self, gain_db: float) -> dict[str, float]:
        """Each stage takes a share in proportion to its range; the next makes up its rounding."""
        settings, span = {}, self.range_db[1]
        for element in self._own:
            part_db = element.rest_db
            if element.stage.rest is None and element.span:
                part_db = element.nearest(gain_db * (element.span / span))
                gain_db, span = gain_db - part_db, span - element.span
            settings[element.stage.name] = element.setting(part_db)
        return settings

    def _named(self, pair: str) -> tuple[str, float]:
        key, _, value = pair.partition("=")
        for name, element in self.elements.items():
            gain_db = element.gain_db(float(value))
            if name.upper() == key.upper() and math.isclose(element.nearest(gain_db), gain_db):
                return name, float(value)
        choices = ", ".join(map(str, self.elements.values())) or "no stages"
        raise InputError(f"{self._channels.name} has no --gain {pair}; it has {choices}")
