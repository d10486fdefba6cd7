"""Loads libSoapySDR and declares the part of its C API that the receiver uses."""

import ctypes
import ctypes.util
import functools
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from ctypes import (
    POINTER,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_long,
    c_longlong,
    c_size_t,
    c_void_p,
)
from pathlib import Path

from receiver.errors import InputError
from receiver.frontends import virtual

LIBRARY_VARIABLE = "MABCSS_SOAPY_LIBRARY"
RX = 1
TIMEOUT, CORRUPTION, OVERFLOW = -1, -3, -4
HAS_TIME, MORE_FRAGMENTS = 4, 32
_LOG_WARNINGS = 4
# Homebrew, MacPorts, conda and PothosSDR install where the system's loader may not look.
_FOLDERS = (
    *("/opt/homebrew/lib", "/usr/local/lib", "/opt/local/lib"),
    *(f"{sys.prefix}/lib", f"{sys.prefix}/Library/bin", "C:/Program Files/PothosSDR/bin"),
)
_FILE_NAMES = {"darwin": "libSoapySDR.dylib", "win32": "SoapySDR.dll"}


class Range(ctypes.Structure):
    _fields_ = (("minimum", c_double), ("maximum", c_double), ("step", c_double))


class Kwargs(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("keys", POINTER(c_char_p)), ("values", POINTER(c_char_p)))

    @classmethod
    def pointer(cls, pairs: Mapping[str, object]) -> object:
        texts = c_char_p * len(pairs)
        keys, values = ([str(x).encode() for x in part] for part in (pairs, pairs.values()))
        return ctypes.byref(cls(len(pairs), texts(*keys), texts(*values)))


class ArgInfo(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("key", "value", "name", "description", "units")),
        ("type", c_int),
        ("range", Range),
        ("option_count", c_size_t),
        ("options", c_void_p),
        ("option_names", c_void_p),
    )


_CHANNEL = (c_void_p, c_int, c_size_t)
_STREAM = (c_void_p, c_void_p)
# Each function of SoapySDRDevice: its result, then its arguments.
_DEVICE_API: dict[str, tuple[type, ...]] = {
    "lastError": (c_char_p,),
    "makeStrArgs": (c_void_p, c_char_p),
    "unmake": (c_int, c_void_p),
    "enumerateStrArgs": (POINTER(Kwargs), c_char_p, c_void_p),
    "getDriverKey": (c_void_p, c_void_p),
    "getHardwareKey": (c_void_p, c_void_p),
    "getNumChannels": (c_size_t, c_void_p, c_int),
    "getSettingInfo": (POINTER(ArgInfo), c_void_p, c_void_p),
    "writeSetting": (c_int, c_void_p, c_char_p, c_char_p),
    "readSetting": (c_void_p, c_void_p, c_char_p),
    "hasHardwareTime": (c_bool, c_void_p, c_char_p),
    "getHardwareTime": (c_longlong, c_void_p, c_char_p),
    "listAntennas": (POINTER(c_char_p), *_CHANNEL, c_void_p),
    "setAntenna": (c_int, *_CHANNEL, c_char_p),
    "getAntenna": (c_void_p, *_CHANNEL),
    "hasFrequencyCorrection": (c_bool, *_CHANNEL),
    "setFrequencyCorrection": (c_int, *_CHANNEL, c_double),
    "getFrequencyCorrection": (c_double, *_CHANNEL),
    "getSampleRateRange": (POINTER(Range), *_CHANNEL, c_void_p),
    "getFrequencyRange": (POINTER(Range), *_CHANNEL, c_void_p),
    "getBandwidthRange": (POINTER(Range), *_CHANNEL, c_void_p),
    "setBandwidth": (c_int, *_CHANNEL, c_double),
    "getBandwidth": (c_double, *_CHANNEL),
    "setSampleRate": (c_int, *_CHANNEL, c_double),
    "getSampleRate": (c_double, *_CHANNEL),
    "setFrequency": (c_int, *_CHANNEL, c_double, c_void_p),
    "getFrequency": (c_double, *_CHANNEL),
    "listFrequencies": (POINTER(c_char_p), *_CHANNEL, c_void_p),
    "getFrequencyComponent": (c_double, *_CHANNEL, c_char_p),
    "hasGainMode": (c_bool, *_CHANNEL),
    "getGainMode": (c_bool, *_CHANNEL),
    "setGainMode": (c_int, *_CHANNEL, c_bool),
    "getGainRange": (Range, *_CHANNEL),
    "setGain": (c_int, *_CHANNEL, c_double),
    "getGain": (c_double, *_CHANNEL),
    "listGains": (POINTER(c_char_p), *_CHANNEL, c_void_p),
    "getGainElementRange": (Range, *_CHANNEL, c_char_p),
    "setGainElement": (c_int, *_CHANNEL, c_char_p, c_double),
    "getGainElement": (c_double, *_CHANNEL, c_char_p),
    "setupStream": (c_void_p, c_void_p, c_int, c_char_p, c_void_p, c_size_t, c_void_p),
    "getStreamMTU": (c_size_t, *_STREAM),
    "activateStream": (c_int, *_STREAM, c_int, c_longlong, c_size_t),
    "readStream": (c_int, *_STREAM, c_void_p, c_size_t, c_void_p, c_void_p, c_long),
    "deactivateStream": (c_int, *_STREAM, c_int, c_longlong),
    "closeStream": (c_int, *_STREAM),
}


def _library_names() -> Iterator[str]:
    if given := os.environ.get(LIBRARY_VARIABLE):
        yield given
        return
    file_name = _FILE_NAMES.get(sys.platform, "libSoapySDR.so.0.8")
    yield ctypes.util.find_library("SoapySDR") or file_name
    yield from (str(Path(folder, file_name)) for folder in _FOLDERS)


def _first_that_loads() -> ctypes.CDLL:
    for name in _library_names():
        with suppress(OSError, AttributeError):
            library = ctypes.CDLL(name)
            library.SoapySDR_getABIVersion.restype = c_char_p
            return library
    installer = (
        "brew install soapyrtlsdr"
        if sys.platform == "darwin"
        else "apt install --no-install-recommends soapysdr-module-rtlsdr"
    )
    raise InputError(
        f"libSoapySDR was not found. Install it with your radio's module, such as `{installer}`, "
        f"or set {LIBRARY_VARIABLE} to its path"
    )


@functools.cache
def load_library() -> ctypes.CDLL:
    library = _first_that_loads()
    abi = library.SoapySDR_getABIVersion().decode()
    # setupStream had other arguments in 0.7; calling the wrong form would crash.
    if not abi.startswith("0.8"):
        raise InputError(f"libSoapySDR has ABI {abi}; install version 0.8")
    library.SoapySDR_errToStr.restype = c_char_p
    library.SoapySDR_loadModule.restype = c_void_p
    library.SoapySDR_listModules.restype = POINTER(c_char_p)
    library.SoapySDR_free.argtypes = (c_void_p,)
    library.SoapySDR_setLogLevel(_LOG_WARNINGS)
    for function_name, (result, *arguments) in _DEVICE_API.items():
        function = getattr(library, f"SoapySDRDevice_{function_name}")
        function.restype, function.argtypes = result, arguments
    return library


def take_text(pointer: int | None) -> str:
    """A string that the library allocated, which is then freed."""
    text = ctypes.string_at(pointer).decode(errors="replace") if pointer else ""
    load_library().SoapySDR_free(pointer)
    return text


def take_texts(function: str, *arguments: object) -> list[str]:
    """The strings that a function lists, which are then freed."""
    library, count = load_library(), c_size_t()
    texts = getattr(library, function)(*arguments, ctypes.byref(count))
    found = [os.fsdecode(text) for text in texts[: count.value]]
    library.SoapySDRStrings_clear(ctypes.byref(texts), count)
    return found


def one_line(text: bytes | None) -> str:
    return " ".join((text or b"").decode(errors="replace").split())


def driver_of(arguments: str) -> str:
    """The driver that `arguments` name, ready for use."""
    pairs = (pair.partition("=") for pair in arguments.split(","))
    values = {key.strip(): value.strip() for key, _, value in pairs}
    driver = values.get("driver")
    # Without a driver, SoapySDR asks every module to search, and some search the network.
    if not driver:
        raise InputError(
            "a radio needs its driver's name, as in soapy:driver=rtlsdr; "
            "`mabcss devices` lists them"
        )
    if driver == "multi":
        # It searches for each member up to the highest that any key names.
        members = {match[1] for key in values if (match := re.search(r"\[(.*)\]$", key))}
        if not all(values.get(f"driver[{i}]") for i in range(len(members) or 1)):
            raise InputError(
                "each radio of driver=multi needs its driver's name, "
                "as in driver[0]=rtlsdr,driver[1]=rtlsdr"
            )
    if driver == virtual.DRIVER:
        _load_virtual_radio()
    return driver


@functools.cache
def _load_virtual_radio() -> None:
    library = load_library()
    # Loading one module by name would switch off the loading of the others; a search loads them.
    library.SoapySDRDevice_enumerateStrArgs(b"driver=virtual", ctypes.byref(found := c_size_t()))
    if not found.value:
        take_text(library.SoapySDR_loadModule(bytes(virtual.build())))


def last_error() -> str:
    return one_line(load_library().SoapySDRDevice_lastError())


def search(arguments: str) -> list[dict[str, str]]:
    """What the driver tells of each radio that matches. Opening takes the first."""
    driver_of(arguments)
    library, count = load_library(), c_size_t()
    results = library.SoapySDRDevice_enumerateStrArgs(os.fsencode(arguments), ctypes.byref(count))
    found = [
        {one_line(result.keys[i]): one_line(result.values[i]) for i in range(result.size)}
        for result in results[: count.value]
    ]
    library.SoapySDRKwargsList_clear(results, count)
    return found


@contextmanager
def opened(arguments: str) -> Iterator[int]:
    driver, library = driver_of(arguments), load_library()
    if not (device := library.SoapySDRDevice_makeStrArgs(os.fsencode(arguments))):
        advice = (
            "check its arguments"
            if driver == virtual.DRIVER
            else f"check that it is plugged in and free, and that SoapySDR's {driver} module "
            "is installed"
        )
        raise InputError(f"no device opened for soapy:{arguments} ({last_error()}); {advice}")
    try:
        yield device
    finally:
        library.SoapySDRDevice_unmake(device)
