"""The stream of a SoapySDR device, checked against the host's clock."""

import ctypes
import time
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from receiver.errors import InputError, RunError
from receiver.frontends.interfaces import Stream
from receiver.frontends.soapy.clock import SampleClock, wrong_rate_hz
from receiver.frontends.soapy.controls import Controls
from receiver.frontends.soapy.identity import Identity, identified
from receiver.frontends.soapy.library import (
    CORRUPTION,
    HAS_TIME,
    MORE_FRAGMENTS,
    OVERFLOW,
    RX,
    TIMEOUT,
    Kwargs,
    driver_of,
    last_error,
    load_library,
)
from receiver.frontends.soapy.reader import Reader
from receiver.frontends.soapy.ring import RingGuard
from receiver.notices import notice, silenced
from receiver.settings import Settings

_START_DELAY_NS = 100_000_000


class SoapyDevice:
    """A radio set as the settings say, not yet started. `stream` holds what it accepted.

    What they leave out is set as its profile says. A radio that `hops` is asked for short
    batches, of which a retune wastes several.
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
        settings = self._settings
        with ExitStack() as undo:
            channels, identity = undo.enter_context(
                identified(self._arguments, settings.driver_settings or ())
            )
            self._channels, self._device = channels, channels.device
            self._profile = profile = identity.profile
            #: How many receive channels stream together, all set alike.
            self.branches = (settings.branches or channels.present) if settings.has_mixer else 1
            self._admit(identity)
            channels.used = self.branches
            self._controls = Controls(channels, profile)
            stream = self._controls.program(settings, self._center_hz)
            self._wishes = _short_batches(stream) if self._hops and profile.sizes_batches else {}
            batch = self._set_up_stream()
            undo.callback(self._close_stream)
            #: False for a device that waits for its reader, as an unpaced virtual radio does.
            self.paced = (
                driver_of(self._arguments) != "virtual" or self.read_setting("paced") != "false"
            )
            self._undo = undo.pop_all()
        #: The time to allow for a retune where it cannot be measured.
        self.settle_s = profile.settle_s
        self._rate_is_checked = not (profile.own_clock and self.paced)
        self._buffers = (ctypes.c_void_p * self.branches)()
        # Behind a mixer the rate is one channel's, and the radio's filter cuts none off.
        heard_hz = None if settings.has_mixer else stream.heard_hz
        return replace(stream, batch_s=batch / stream.rate_hz, heard_hz=heard_hz)

    def _set_up_stream(self) -> int:
        """Returns the samples in a batch."""
        indices = (ctypes.c_size_t * self.branches)(*range(self.branches))
        self._stream = self._api.SoapySDRDevice_setupStream(
            self._device, RX, b"CF32", indices, self.branches, Kwargs.pointer(self._wishes)
        )
        self._channels.require(self._stream, "to stream")
        batch: int = self._api.SoapySDRDevice_getStreamMTU(self._device, self._stream)
        ring_batches, self._streaming = self._profile.repeating_ring, False
        self._ring = RingGuard(self._read_driver, batch, ring_batches) if ring_batches else None
        return batch

    def _close_stream(self) -> None:
        if self._streaming:
            self._api.SoapySDRDevice_deactivateStream(self._device, self._stream, 0, 0)
        if self._stream:
            self._api.SoapySDRDevice_closeStream(self._device, self._stream)
        self._stream, self._streaming = None, False

    def _admit(self, identity: Identity) -> None:
        channels = self._channels
        if identity.fault:
            raise InputError(f"{self.name} cannot be used: {identity.fault}")
        if identity.doubt:
            notice(f"{self.name}: {identity.doubt}")
        # A server cuts the batches into packets, so that an old one can no longer be recognised.
        if identity.remote and identity.profile.repeating_ring:
            raise InputError(
                f"{self.name} can send old samples as new through a server; "
                "run mabcss where the radio is, and subscribe to its bus"
            )
        # Left alone, a mixer may shut a busy channel out.
        if not self._settings.has_mixer and channels.has_mixer:
            raise InputError(f"{self.name} is behind a mixer; add --frontend mixer")
        if not 0 < self.branches <= channels.present:
            raise InputError(
                f"{self.name} has {channels.present} receive channels, not {self.branches or 1}; "
                "check --branches"
            )

    def reopen(self) -> None:
        """Open the radio afresh, set as before and not yet started. Raises ReceiverError."""
        self.close()
        before = self.stream
        self._center_hz = self._center_hz or before.center_hz
        with silenced():
            again = self._open()
        if _set_up(again) != _set_up(before):
            self.close()
            raise RunError(f"{self.name} came back with another rate, filter or gain")

    def read_setting(self, key: str) -> str:
        return self._channels.read_setting(key)

    def write_setting(self, key: str, value: str) -> str:
        """Returns what reads back, since a driver reports success for keys that it ignores."""
        return self._channels.write_setting(key, value)

    def tune(self, center_hz: float) -> float:
        """The centre that reads back. Samples already queued still hold the old tuning.

        Raises InputError if the radio refuses, or lands somewhere else.
        """
        actual_hz = self._controls.tune(center_hz)
        self._center_hz = center_hz
        return actual_hz

    def time_ns(self) -> int | None:
        """The radio's own clock, if it has one."""
        if not self._api.SoapySDRDevice_hasHardwareTime(self._device, b""):
            return None
        return int(self._api.SoapySDRDevice_getHardwareTime(self._device, b""))

    def start(self) -> None:
        """The next read gives samples from now on, whether or not it was streaming already.

        Raises InputError if they come at another rate than the driver says.
        """
        reader = Reader(self, lambda: False, self.branches)
        if self._streaming:
            reader.drop_backlog()
        else:
            self._activate()
        if not self._rate_is_checked:
            self._check_rate(reader)
            self._rate_is_checked = True

    def _check_rate(self, reader: Reader) -> None:
        def read() -> int:
            reader.drop_some()
            return self._clock.count

        if actual_hz := wrong_rate_hz(self.stream.rate_hz, read):
            raise InputError(
                f"{self.name} sends {actual_hz:,.0f} samples a second and not "
                f"{self.stream.rate_hz:,.0f}; choose another --rate, or a faster connection"
            )

    def _activate(self) -> None:
        """Several channels start together, at a time on the radio's clock."""
        now_ns = self.time_ns() if self.branches > 1 else None
        when = (0, 0) if now_ns is None else (HAS_TIME, now_ns + _START_DELAY_NS)
        self._clock, self._flags.value = SampleClock(self.stream.rate_hz, time.monotonic()), 0
        if code := self._api.SoapySDRDevice_activateStream(self._device, self._stream, *when, 0):
            raise self._failure(code)
        self._streaming = True
        if self._profile.forgets_when_idle:
            self._controls.repeat(self._settings)

    def stop(self) -> None:
        """It can be started again.

        The stream is made anew: started again after a half-read batch, those of SoapyRTLSDR and
        SoapyAirspy run a whole lap of their ring late.
        """
        self._close_stream()
        self._set_up_stream()

    def unread_before(self, time_s: float) -> int:
        """How many samples that were taken before this monotonic time may be still to come."""
        return self._clock.unread_before(time_s) + (self._ring.held if self._ring else 0)

    def read(self, out: NDArray[np.complex64], timeout_us: int) -> tuple[int | None, int | None]:
        """The samples read, or None if the driver dropped some; and the first one's time in ns.

        With several branches, `out` has a row for each.
        """
        return (self._ring.read if self._ring else self._read_driver)(out, timeout_us)

    def _read_driver(
        self, out: NDArray[np.complex64], timeout_us: int
    ) -> tuple[int | None, int | None]:
        # Only a batch's first fragment has a time of its own; the rest is counted on or stale.
        starts_batch = not self._flags.value & MORE_FRAGMENTS
        address = out.ctypes.data
        for branch in range(self.branches):
            self._buffers[branch] = address + branch * out.strides[0]
        self._flags.value, asked_s = 0, time.monotonic()
        count = self._api.SoapySDRDevice_readStream(
            self._device, self._stream, self._buffers, out.shape[-1], *self._outputs, timeout_us
        )
        if count in (OVERFLOW, CORRUPTION):
            return None, None
        if count in (TIMEOUT, 0):
            return 0, None
        if count < 0:
            raise self._failure(count)
        self._clock.note(count, asked_s, time.monotonic())
        return count, self._time_ns.value if starts_batch and self._flags.value & HAS_TIME else None

    def _failure(self, code: int) -> RunError:
        cause = last_error() or self._api.SoapySDR_errToStr(code).decode()
        return RunError(f"{self.name} failed while streaming ({cause}); check its connection")

    def close(self) -> None:
        self._undo.close()


def _set_up(stream: Stream) -> tuple[float | None, ...]:
    return stream.rate_hz, stream.heard_hz, stream.gain_db


def _short_batches(stream: Stream) -> dict[str, int]:
    """About 4 ms each, in bytes, two a sample, and in the multiples that USB transfers need."""
    return {"bufflen": max(1, round(0.008 * stream.rate_hz / 4096)) * 4096, "buffers": 32}
