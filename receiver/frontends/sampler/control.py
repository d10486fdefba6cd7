"""Sets the mixer: through the radio's settings, or through the user's own class."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from policy.interfaces import Complexes
from receiver.errors import InputError, RunError
from receiver.frontends.soapy.device import SoapyDevice
from receiver.own_code import OwnCode

# A device may round the weights this much; more would spoil the decoder's model.
_ROUNDING = 0.01


class Mixer(Protocol):
    """Each method returns once the hardware has taken the change, and raises if it has not."""

    channels: int
    #: The size of a fixed library of patterns, or 0 for a mixer that takes any weights.
    patterns: int
    has_tone: bool
    has_load: bool

    def set_weights(self, weights: Complexes) -> None:
        """Branches by channels, each at most 1 in magnitude."""

    def set_pattern(self, index: int) -> None: ...

    def set_tone(self, channel: int | None) -> None: ...

    def set_load(self, terminated: bool) -> None: ...


class SettingsMixer:
    def __init__(self, device: SoapyDevice) -> None:
        self._device = device
        sizes = device.read_setting("mixer_channels"), device.read_setting("mixer_patterns") or "0"
        if not all(size.isdecimal() for size in sizes):
            raise InputError(
                f"{device.name} has no mixer_channels setting, so no mixer; "
                "name your own control with --mixer, or drop --frontend mixer"
            )
        self.channels, self.patterns = map(int, sizes)
        self.has_tone = bool(device.read_setting("mixer_tone"))
        self.has_load = bool(device.read_setting("mixer_input"))

    def _write(self, key: str, value: str) -> None:
        try:
            actual = self._device.write_setting(key, value)
        except InputError as error:
            raise RunError(str(error)) from None
        if actual != value and not (key == "mixer_weights" and _rounded(actual, value)):
            raise RunError(f"{self._device.name} did not take {key}; it reads back otherwise")

    def set_weights(self, weights: Complexes) -> None:
        parts = np.ascontiguousarray(weights, np.complex128).view(np.float64).ravel().tolist()
        self._write("mixer_weights", " ".join(f"{part:.5f}" if part else "0" for part in parts))

    def set_pattern(self, index: int) -> None:
        self._write("mixer_pattern", str(index))

    def set_tone(self, channel: int | None) -> None:
        self._write("mixer_tone", "off" if channel is None else str(channel))

    def set_load(self, terminated: bool) -> None:
        self._write("mixer_input", "load" if terminated else "antenna")


def _rounded(actual: str, wanted: str) -> bool:
    try:
        theirs, ours = np.array([actual.split(), wanted.split()], np.float64)
    except ValueError:
        return False
    return bool(np.abs(theirs - ours).max() <= _ROUNDING)


class OwnMixer:
    """The user's class, built with the open radio. Its failures end the run in one line."""

    def __init__(self, kind: str | Callable[..., Any], device: SoapyDevice) -> None:
        self._code = OwnCode("--mixer", kind)
        with self._code.starting(device) as own:
            self.channels, self.patterns = int(own.channels), int(getattr(own, "patterns", 0))
            getattr(own, "set_pattern" if self.patterns else "set_weights")
        self._own = own
        self.has_tone, self.has_load = hasattr(own, "set_tone"), hasattr(own, "set_load")

    def _call(self, method: str, value: object) -> None:
        with self._code.running():
            getattr(self._own, method)(value)

    def set_weights(self, weights: Complexes) -> None:
        self._call("set_weights", weights)

    def set_pattern(self, index: int) -> None:
        self._call("set_pattern", index)

    def set_tone(self, channel: int | None) -> None:
        self._call("set_tone", channel)

    def set_load(self, terminated: bool) -> None:
        self._call("set_load", terminated)
