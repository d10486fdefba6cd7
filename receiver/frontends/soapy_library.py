"""Loads libSoapySDR and declares the part of its C API that the receiver uses."""

import ctypes
import ctypes.util
import functools
import os
from ctypes import c_bool, c_char_p, c_double, c_int, c_long, c_longlong, c_size_t, c_void_p

from receiver.errors import InputError

LIBRARY_VARIABLE = "MABCSS_SOAPY_LIBRARY"
RX = 1
TIMEOUT, CORRUPTION, OVERFLOW = -1, -3, -4
HAS_TIME, MORE_FRAGMENTS = 4, 32
_LOG_WARNINGS = 4


class Range(ctypes.Structure):
    _fields_ = (("minimum", c_double), ("maximum", c_double), ("step", c_double))


_CHANNEL = (c_void_p, c_int, c_size_t)
_STREAM = (c_void_p, c_void_p)
# Each function of SoapySDRDevice: its result, then its arguments.
_DEVICE_API: dict[str, tuple[type, ...]] = {
    "lastError": (c_char_p,),
    "makeStrArgs": (c_void_p, c_char_p),
    "unmake": (c_int, c_void_p),
    "setSampleRate": (c_int, *_CHANNEL, c_double),
    "getSampleRate": (c_double, *_CHANNEL),
    "setFrequency": (c_int, *_CHANNEL, c_double, c_void_p),
    "getFrequency": (c_double, *_CHANNEL),
    "hasGainMode": (c_bool, *_CHANNEL),
    "setGainMode": (c_int, *_CHANNEL, c_bool),
    "getGainRange": (Range, *_CHANNEL),
    "setGain": (c_int, *_CHANNEL, c_double),
    "getGain": (c_double, *_CHANNEL),
    "setupStream": (c_void_p, c_void_p, c_int, c_char_p, c_void_p, c_size_t, c_void_p),
    "getStreamMTU": (c_size_t, *_STREAM),
    "activateStream": (c_int, *_STREAM, c_int, c_longlong, c_size_t),
    "readStream": (c_int, *_STREAM, c_void_p, c_size_t, c_void_p, c_void_p, c_long),
    "deactivateStream": (c_int, *_STREAM, c_int, c_longlong),
    "closeStream": (c_int, *_STREAM),
}


@functools.cache
def load_library() -> ctypes.CDLL:
    name = os.environ.get(LIBRARY_VARIABLE) or ctypes.util.find_library("SoapySDR")
    try:
        library = ctypes.CDLL(name or "libSoapySDR.so.0.8")
        library.SoapySDR_getABIVersion.restype = c_char_p
    except (OSError, AttributeError):
        raise InputError(
            "libSoapySDR was not found. Install it with your radio's module, such as "
            "`apt install --no-install-recommends soapysdr-module-rtlsdr`, "
            f"or set {LIBRARY_VARIABLE} to its path"
        ) from None
    abi = library.SoapySDR_getABIVersion().decode()
    # setupStream had other arguments in 0.7; calling the wrong form would crash.
    if not abi.startswith("0.8"):
        raise InputError(f"libSoapySDR has ABI {abi}; install version 0.8")
    library.SoapySDR_errToStr.restype = c_char_p
    library.SoapySDR_setLogLevel(_LOG_WARNINGS)
    for function_name, (result, *arguments) in _DEVICE_API.items():
        function = getattr(library, f"SoapySDRDevice_{function_name}")
        function.restype, function.argtypes = result, arguments
    return library
