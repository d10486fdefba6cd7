"""The receive channels of an open device, as the driver reports them. All are set alike."""

import ctypes
import os
from typing import Any

from receiver.errors import InputError
from receiver.frontends.soapy.library import RX, last_error, load_library, take_text, take_texts
from receiver.frontends.soapy.profiles import Spans


class Channels:
    """A `function` is the end of a name in the C API, as "Gain" is of SoapySDRDevice_setGain."""

    def __init__(self, name: str, device: int) -> None:
        self.name, self.device, self._api = name, device, load_library()
        self.present: int = self._api.SoapySDRDevice_getNumChannels(device, RX)
        #: How many, from the first on, are set and read.
        self.used = 1

    def ask(self, function: str, *values: object, index: int = 0) -> Any:
        return getattr(self._api, f"SoapySDRDevice_{function}")(self.device, RX, index, *values)

    def require(self, accepted: object, what: str) -> None:
        if not accepted:
            cause = last_error() or "no reason given"
            raise InputError(f"{self.name} refused {what} ({cause}); check the radio's limits")

    def set(self, function: str, what: str, *values: object) -> None:
        for index in range(self.used):
            self.require(not self.ask(f"set{function}", *values, index=index), what)

    def get(self, function: str, *values: object) -> float:
        each = [float(self.ask(f"get{function}", *values, index=i)) for i in range(self.used)]
        if max(each) != min(each):
            raise InputError(f"the channels of {self.name} differ in {function}: {each}")
        return each[0]

    def names(self, function: str) -> list[str]:
        return take_texts(f"SoapySDRDevice_list{function}", self.device, RX, 0)

    def spans(self, function: str) -> Spans:
        count = ctypes.c_size_t()
        ranges = self.ask(f"get{function}Range", ctypes.byref(count))
        spans = tuple((each.minimum, each.maximum) for each in ranges[: count.value])
        self._api.SoapySDR_free(ranges)
        return spans

    def read_setting(self, key: str) -> str:
        """Empty if the driver has no such setting."""
        return take_text(self._api.SoapySDRDevice_readSetting(self.device, key.encode()))

    def write_setting(self, key: str, value: str) -> str:
        """Returns what reads back, since a driver reports success for keys that it ignores."""
        code = self._api.SoapySDRDevice_writeSetting(self.device, key.encode(), os.fsencode(value))
        self.require(not code, f"the setting {key}")
        return self.read_setting(key)

    @property
    def has_mixer(self) -> bool:
        # Some drivers log a warning for a key that they do not know.
        return self.present > 1 and self.read_setting("mixer_channels").isdecimal()
