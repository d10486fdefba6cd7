"""One receive channel of a SoapySDR device, with every setting read back."""

import ctypes
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from receiver.errors import InputError, RunError
from receiver.frontends.interfaces import Stream
from receiver.frontends.soapy_library import (
    CORRUPTION,
    HAS_TIME,
    MORE_FRAGMENTS,
    OVERFLOW,
    RX,
    TIMEOUT,
    load_library,
)

_READ_TIMEOUT_US = 100_000
# A tuner may round the frequency; one that lands further off than this share of the band refused.
_TUNING_TOLERANCE = 0.01


class SoapyDevice:
    """Settings left as None stay as the driver has them, but the gain is fixed at mid-range."""

    def __init__(
        self, arguments: str, rate_hz: float | None, center_hz: float | None, gain_db: float | None
    ) -> None:
        pairs = (pair.partition("=") for pair in arguments.split(","))
        driver = {key.strip(): value.strip() for key, _, value in pairs}.get("driver")
        # Without a driver, SoapySDR asks every module to search, and some search the network.
        if not driver:
            raise InputError("a radio needs its driver's name, as in --source soapy:driver=rtlsdr")
        self.name = f"soapy:{arguments}"
        self._api = api = load_library()
        self._device = api.SoapySDRDevice_makeStrArgs(arguments.encode())
        if not self._device:
            raise InputError(
                f"no device opened for {self.name} ({self._last_error()}); check that it is "
                f"plugged in and free, and that SoapySDR's {driver} module is installed"
            )
        with ExitStack() as undo:
            undo.callback(api.SoapySDRDevice_unmake, self._device)
            rate_hz = self._set_rate(rate_hz)
            center_hz = self._tune(center_hz, rate_hz)
            gain_db = self._fix_gain(gain_db)
            self._stream = api.SoapySDRDevice_setupStream(self._device, RX, b"CF32", None, 0, None)
            self._require(self._stream, "to stream")
            undo.callback(api.SoapySDRDevice_closeStream, self._device, self._stream)
            batch = api.SoapySDRDevice_getStreamMTU(self._device, self._stream)
            self._undo = undo.pop_all()
        self.stream = Stream(rate_hz, center_hz, batch_s=batch / rate_hz, gain_db=gain_db)
        self._buffers = (ctypes.c_void_p * 1)()
        self._flags, self._time_ns = ctypes.c_int(), ctypes.c_longlong()
        self._outputs = ctypes.byref(self._flags), ctypes.byref(self._time_ns)

    def _last_error(self) -> str:
        return " ".join(self._api.SoapySDRDevice_lastError().decode(errors="replace").split())

    def _require(self, accepted: object, what: str) -> None:
        if not accepted:
            cause = self._last_error() or "no reason given"
            raise InputError(f"{self.name} refused {what} ({cause}); check the radio's limits")

    def _set_rate(self, rate_hz: float | None) -> float:
        if rate_hz is not None:
            failed = self._api.SoapySDRDevice_setSampleRate(self._device, RX, 0, rate_hz)
            self._require(not failed, f"--rate {rate_hz:.10g}")
        actual_hz: float = self._api.SoapySDRDevice_getSampleRate(self._device, RX, 0)
        if not actual_hz > 0:
            raise InputError(f"{self.name} reports no sample rate; add --rate")
        return actual_hz

    def _tune(self, center_hz: float | None, rate_hz: float) -> float:
        if center_hz is not None:
            failed = self._api.SoapySDRDevice_setFrequency(self._device, RX, 0, center_hz, None)
            self._require(not failed, f"--center {center_hz:.10g}")
        actual_hz: float = self._api.SoapySDRDevice_getFrequency(self._device, RX, 0)
        if center_hz is not None and abs(actual_hz - center_hz) > _TUNING_TOLERANCE * rate_hz:
            raise InputError(
                f"{self.name} tuned to {actual_hz:.10g} Hz, not --center {center_hz:.10g}; "
                "check the radio's limits"
            )
        return actual_hz

    def _fix_gain(self, gain_db: float | None) -> float:
        """Automatic gain would move the noise floor whenever a transmitter keys up."""
        api, channel = self._api, (self._device, RX, 0)
        if api.SoapySDRDevice_hasGainMode(*channel):
            self._require(not api.SoapySDRDevice_setGainMode(*channel, False), "a fixed gain")
        span = api.SoapySDRDevice_getGainRange(*channel)
        if gain_db is None:
            gain_db = (span.minimum + span.maximum) / 2
        elif not span.minimum <= gain_db <= span.maximum:
            raise InputError(
                f"--gain must be from {span.minimum:g} to {span.maximum:g} dB on {self.name}"
            )
        self._require(not api.SoapySDRDevice_setGain(*channel, gain_db), f"--gain {gain_db:g}")
        return float(api.SoapySDRDevice_getGain(*channel))

    def start(self) -> None:
        if code := self._api.SoapySDRDevice_activateStream(self._device, self._stream, 0, 0, 0):
            raise self._failure(code)
        self._undo.callback(
            self._api.SoapySDRDevice_deactivateStream, self._device, self._stream, 0, 0
        )

    def read(self, out: NDArray[np.complex64]) -> tuple[int | None, int | None]:
        """The samples read, or None if the driver dropped some; and the first one's time in ns."""
        # Only a batch's first fragment has a time of its own; the rest is counted on or stale.
        starts_batch = not self._flags.value & MORE_FRAGMENTS
        self._buffers[0] = out.ctypes.data
        self._flags.value = 0
        count = self._api.SoapySDRDevice_readStream(
            self._device, self._stream, self._buffers, len(out), *self._outputs, _READ_TIMEOUT_US
        )
        if count in (OVERFLOW, CORRUPTION):
            return None, None
        if count == TIMEOUT:
            return 0, None
        if count < 0:
            raise self._failure(count)
        return count, self._time_ns.value if starts_batch and self._flags.value & HAS_TIME else None

    def _failure(self, code: int) -> RunError:
        cause = self._last_error() or self._api.SoapySDR_errToStr(code).decode()
        return RunError(f"{self.name} failed while streaming ({cause}); check its connection")

    def close(self) -> None:
        self._undo.close()
