"""The receive channels of a SoapySDR device, with every setting read back."""

import ctypes
import os
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from receiver.errors import InputError, RunError
from receiver.frontends.interfaces import TUNING_TOLERANCE, Stream
from receiver.frontends.soapy.library import (
    CORRUPTION,
    HAS_TIME,
    MORE_FRAGMENTS,
    OVERFLOW,
    RX,
    TIMEOUT,
    Kwargs,
    antennas,
    driver_of,
    has_mixer,
    last_error,
    load_library,
    opened,
    ranges,
    read_setting,
    take_text,
)
from receiver.settings import Settings

_START_DELAY_NS = 100_000_000
# These read back a tuning that failed. Others may rightly tune beyond the range that they state.
_HIDE_REFUSALS = ("hackrf", "airspy", "plutosdr")


class SoapyDevice:
    """A radio set as the settings say, not yet started. `stream` holds what it accepted.

    What they leave out stays as the driver has it, but the gain is fixed at mid-range. A radio
    that `hops` is asked for short batches, of which a retune wastes several.
    """

    def __init__(self, settings: Settings, arguments: str, hops: bool = False) -> None:
        self.name = f"soapy:{arguments}"
        self._settings, self._arguments, self._hops = settings, arguments, hops
        self._center_hz = settings.center
        self._api = load_library()
        self._flags, self._time_ns = ctypes.c_int(), ctypes.c_longlong()
        self._outputs = ctypes.byref(self._flags), ctypes.byref(self._time_ns)
        self.stream = self._open()

    def _open(self) -> Stream:
        api, settings = self._api, self._settings
        with ExitStack() as undo:
            self._device = undo.enter_context(opened(self._arguments))
            # Left alone, a mixer may shut a busy channel out.
            if not settings.has_mixer and has_mixer(self._device):
                raise InputError(f"{self.name} is behind a mixer; add --frontend mixer")
            present = api.SoapySDRDevice_getNumChannels(self._device, RX)
            #: How many receive channels stream together, all set alike.
            self.branches: int = (settings.branches or present) if settings.has_mixer else 1
            if not 0 < self.branches <= present:
                raise InputError(
                    f"{self.name} has {present} receive channels, not {self.branches or 1}; "
                    "check --branches"
                )
            self._channels = [(self._device, RX, index) for index in range(self.branches)]
            # Some of these, such as direct sampling, change what the rest may be.
            in_force: dict[str, object] = {
                "driver_settings": self._apply(settings.driver_settings or ()) or None,
                "antenna": self._connect(settings.antenna) or None,
            }
            self._rate_hz = self._set_rate(settings.rate)
            in_force["ppm"] = self._correct(settings.ppm)
            hides = driver_of(self._arguments) in _HIDE_REFUSALS
            self._reach = ranges(self._device, "Frequency") if hides else []
            center_hz = self._tune(self._center_hz)
            gain_db = self._fix_gain(settings.gain)
            indices = (ctypes.c_size_t * self.branches)(*range(self.branches))
            self._stream = api.SoapySDRDevice_setupStream(
                self._device, RX, b"CF32", indices, self.branches, self._stream_arguments()
            )
            self._require(self._stream, "to stream")
            undo.callback(api.SoapySDRDevice_closeStream, self._device, self._stream)
            batch_s = api.SoapySDRDevice_getStreamMTU(self._device, self._stream) / self._rate_hz
            #: False for a device that waits for its reader, as an unpaced virtual radio does.
            self.paced = (
                driver_of(self._arguments) != "virtual" or self.read_setting("paced") != "false"
            )
            self._undo = undo.pop_all()
        self._buffers = (ctypes.c_void_p * self.branches)()
        self._flags.value = 0
        return Stream(self._rate_hz, center_hz, batch_s=batch_s, gain_db=gain_db, settings=in_force)

    def _stream_arguments(self) -> object:
        if not (self._hops and driver_of(self._arguments) == "rtlsdr"):
            return None
        # Bytes, two a sample, in the multiples that USB transfers need: about 4 ms.
        length = max(1, round(0.008 * self._rate_hz / 4096)) * 4096
        texts = ctypes.c_char_p * 2
        return ctypes.byref(Kwargs(2, texts(b"bufflen", b"buffers"), texts(b"%d" % length, b"32")))

    def reopen(self) -> None:
        """Open the radio afresh, set as before and not yet started. Raises ReceiverError."""
        self.close()
        before = self.stream
        self._center_hz = self._center_hz or before.center_hz
        again = self._open()
        if (again.rate_hz, again.gain_db) != (before.rate_hz, before.gain_db):
            self.close()
            raise RunError(f"{self.name} came back with another rate or gain")

    def _require(self, accepted: object, what: str) -> None:
        if not accepted:
            cause = last_error() or "no reason given"
            raise InputError(f"{self.name} refused {what} ({cause}); check the radio's limits")

    def _set(self, name: str, what: str, *values: object) -> None:
        setter = getattr(self._api, f"SoapySDRDevice_set{name}")
        for channel in self._channels:
            self._require(not setter(*channel, *values), what)

    def _get(self, name: str) -> float:
        getter = getattr(self._api, f"SoapySDRDevice_get{name}")
        values = [float(getter(*channel)) for channel in self._channels]
        if max(values) != min(values):
            raise InputError(f"the channels of {self.name} differ in {name}: {values}")
        return values[0]

    def read_setting(self, key: str) -> str:
        return read_setting(self._device, key.encode())

    def write_setting(self, key: str, value: str) -> str:
        """Returns what reads back, since a driver reports success for keys that it ignores."""
        failed = self._api.SoapySDRDevice_writeSetting(
            self._device, key.encode(), os.fsencode(value)
        )
        self._require(not failed, f"the setting {key}")
        return self.read_setting(key)

    def _apply(self, pairs: tuple[str, ...]) -> tuple[str, ...]:
        for key, _, value in (pair.partition("=") for pair in pairs):
            if not _same(actual := self.write_setting(key, value), value):
                raise InputError(
                    f"{self.name} did not take {key}={value} (it reads back {actual!r}); "
                    "`mabcss devices` lists its settings"
                )
        return pairs

    def _connect(self, antenna: str | None) -> str:
        names = antennas(self._device)
        if antenna is not None:
            wanted = [name for name in names if name.lower() == antenna.lower()]
            if not wanted:
                raise InputError(
                    f"{self.name} has no --antenna {antenna}; it has {', '.join(names) or 'none'}"
                )
            self._set("Antenna", f"--antenna {antenna}", wanted[0].encode())
        actual = [take_text(self._api.SoapySDRDevice_getAntenna(*each)) for each in self._channels]
        if antenna is not None:
            self._require(set(actual) == {wanted[0]}, f"--antenna {antenna}")
        return actual[0]

    def _correct(self, ppm: float | None) -> float | None:
        if ppm is None:
            return None
        if not self._api.SoapySDRDevice_hasFrequencyCorrection(*self._channels[0]):
            raise InputError(f"{self.name} has no frequency correction; drop --ppm")
        self._set("FrequencyCorrection", f"--ppm {ppm:g}", ppm)
        actual = self._get("FrequencyCorrection")
        # An RTL-SDR takes whole numbers.
        if abs(actual - ppm) >= 1:
            raise InputError(f"{self.name} did not take --ppm {ppm:g} (it reads back {actual:g})")
        return actual

    def _set_rate(self, rate_hz: float | None) -> float:
        if rate_hz is not None:
            self._set("SampleRate", f"--rate {rate_hz:.10g}", rate_hz)
        if not (actual_hz := self._get("SampleRate")) > 0:
            raise InputError(f"{self.name} reports no sample rate; add --rate")
        return actual_hz

    def tune(self, center_hz: float) -> float:
        """The centre that reads back. Samples already queued still hold the old tuning.

        Raises InputError if the radio refuses, or lands somewhere else.
        """
        actual_hz = self._tune(center_hz)
        self._center_hz = center_hz
        return actual_hz

    def _tune(self, center_hz: float | None) -> float:
        if center_hz is not None:
            if self._reach and not any(low <= center_hz <= high for low, high in self._reach):
                raise InputError(
                    f"{self.name} does not reach {center_hz:.10g} Hz; "
                    "`mabcss devices` lists its range"
                )
            self._set("Frequency", f"--center {center_hz:.10g}", center_hz, None)
        actual_hz = self._get("Frequency")
        if center_hz is not None and abs(actual_hz - center_hz) > TUNING_TOLERANCE * self._rate_hz:
            raise InputError(
                f"{self.name} tuned to {actual_hz:.10g} Hz, not --center {center_hz:.10g}; "
                "check the radio's limits"
            )
        return actual_hz

    def _fix_gain(self, gain_db: float | None) -> float:
        """Automatic gain would move the noise floor whenever a transmitter keys up."""
        api, channel = self._api, self._channels[0]
        if api.SoapySDRDevice_hasGainMode(*channel):
            self._set("GainMode", "a fixed gain", False)
            self._require(not self._get("GainMode"), "a fixed gain")
        span = api.SoapySDRDevice_getGainRange(*channel)
        if gain_db is None:
            gain_db = (span.minimum + span.maximum) / 2
        elif not span.minimum <= gain_db <= span.maximum:
            raise InputError(
                f"--gain must be from {span.minimum:g} to {span.maximum:g} dB on {self.name}"
            )
        self._set("Gain", f"--gain {gain_db:g}", gain_db)
        return self._get("Gain")

    def time_ns(self) -> int | None:
        """The radio's own clock, if it has one."""
        if not self._api.SoapySDRDevice_hasHardwareTime(self._device, b""):
            return None
        return int(self._api.SoapySDRDevice_getHardwareTime(self._device, b""))

    def start(self) -> None:
        """Several channels start together, at a time on the radio's clock."""
        now_ns = self.time_ns() if self.branches > 1 else None
        when = (0, 0) if now_ns is None else (HAS_TIME, now_ns + _START_DELAY_NS)
        if code := self._api.SoapySDRDevice_activateStream(self._device, self._stream, *when, 0):
            raise self._failure(code)
        self._undo.callback(
            self._api.SoapySDRDevice_deactivateStream, self._device, self._stream, 0, 0
        )

    def read(self, out: NDArray[np.complex64], timeout_us: int) -> tuple[int | None, int | None]:
        """The samples read, or None if the driver dropped some; and the first one's time in ns.

        With several branches, `out` has a row for each.
        """
        # Only a batch's first fragment has a time of its own; the rest is counted on or stale.
        starts_batch = not self._flags.value & MORE_FRAGMENTS
        address = out.ctypes.data
        for branch in range(self.branches):
            self._buffers[branch] = address + branch * out.strides[0]
        self._flags.value = 0
        count = self._api.SoapySDRDevice_readStream(
            self._device, self._stream, self._buffers, out.shape[-1], *self._outputs, timeout_us
        )
        if count in (OVERFLOW, CORRUPTION):
            return None, None
        if count == TIMEOUT:
            return 0, None
        if count < 0:
            raise self._failure(count)
        return count, self._time_ns.value if starts_batch and self._flags.value & HAS_TIME else None

    def _failure(self, code: int) -> RunError:
        cause = last_error() or self._api.SoapySDR_errToStr(code).decode()
        return RunError(f"{self.name} failed while streaming ({cause}); check its connection")

    def close(self) -> None:
        self._undo.close()


def _same(actual: str, wanted: str) -> bool:
    try:
        return float(actual) == float(wanted)
    except ValueError:
        return actual.lower() == wanted.lower()
