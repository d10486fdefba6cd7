"""Opens a radio, and finds out which profile it has and whether its library can drive it."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os import fsdecode
from pathlib import Path

from receiver.frontends.soapy import library as soapy
from receiver.frontends.soapy.channels import Channels
from receiver.frontends.soapy.profiles import LibraryNeed, Profile, profile_for


@dataclass(frozen=True, slots=True)
class Identity:
    hardware: str
    profile: Profile
    #: Whether the driver runs behind a server.
    remote: bool
    #: Why the installed library cannot drive this radio.
    fault: str | None = None
    #: A fault that could not be ruled out.
    doubt: str | None = None


@contextmanager
def identified(
    arguments: str, driver_settings: tuple[str, ...] = ()
) -> Iterator[tuple[Channels, Identity]]:
    driver, api = soapy.driver_of(arguments), soapy.load_library()
    # Only a search tells the USB product's name, and some systems hide a radio that is open.
    found = next(iter(soapy.search(arguments)), {})
    with soapy.opened(arguments) as device:
        hardware = soapy.take_text(api.SoapySDRDevice_getHardwareKey(device))
        facts = dict(pair.partition("=")[::2] for pair in driver_settings) | {
            "driver": soapy.take_text(api.SoapySDRDevice_getDriverKey(device)),
            "hardware": hardware,
            "product": found.get("product", ""),
        }
        profile, fault, doubt = profile_for(facts), None, None
        if need := profile.needs:
            if (met := _is_met(need, driver)) is None:
                doubt = f"its library could not be examined, and {need.fault}"
            elif not met:
                fault = need.fault
        identity = Identity(hardware, profile, driver == "remote", fault, doubt)
        yield Channels(f"soapy:{arguments}", device), identity


class _SymbolInfo(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3))


def _is_met(need: LibraryNeed, driver: str) -> bool | None:
    """It reads the library's file, as librtlsdr reports no version. None if there is no file."""
    for module in soapy.take_texts("SoapySDR_listModules"):
        if driver in Path(module).name.lower():
            # Windows has neither dladdr nor a search through a module's dependencies.
            with suppress(OSError, AttributeError):
                symbol, info = ctypes.CDLL(module)[need.symbol], _SymbolInfo()
                if ctypes.CDLL(None).dladdr(symbol, ctypes.byref(info)):
                    return need.text.encode() in Path(fsdecode(info.file)).read_bytes()
    return None
