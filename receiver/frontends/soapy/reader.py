"""Reads a device: counts what goes missing, notices silence, and drops what is stale."""

import time
from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from receiver.errors import RunError
from receiver.frontends.interfaces import STAMP_ROUNDING_SAMPLES, Stream
from receiver.frontends.soapy.reconnect import StoppedError

#: Samples that have waited this long, beyond their own batch, are stale.
STALE_S = 0.25
#: How long a radio may send nothing, beyond its own batch time, before it counts as gone.
SILENCE_S = 3.0
_READ_TIMEOUT_US = 100_000
# One empty read may be a hiccup; this many in a row mean that the queue is empty.
_EMPTY_READS = 2
# Emptying the queue ends after the longer of these, should the host not outrun the radio.
_DEEPEST_QUEUE_BATCHES, _DEEPEST_QUEUE_S = 32, 0.5
_LEAST_WASTE_SAMPLES = 1 << 14


class Device(Protocol):
    """What is needed of a `SoapyDevice` once it is set up."""

    name: str
    stream: Stream
    paced: bool
    settle_s: float

    def start(self) -> None: ...

    def stop(self) -> None: ...

    def unread_before(self, time_s: float) -> int: ...

    def tune(self, center_hz: float) -> float: ...

    def read(
        self, out: NDArray[np.complex64], timeout_us: int
    ) -> tuple[int | None, int | None]: ...

    def reopen(self) -> None: ...

    def close(self) -> None: ...


class _GapMeter:
    """Sizes the gap before each read: by timestamps where they hold, else by the clock.

    Timestamps count only once two batches have lined up. Those of SoapyRTLSDR 0.3.3 never do:
    they run at twice the sample rate.
    """

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self._stamp_ns: int | None = None
        self._since_stamp = 0
        self._stamps_hold = False
        self.last_arrival_s = time.monotonic()
        self.overflowed = False

    @property
    def next_ns(self) -> float | None:
        """The time of the next sample by the radio's clock, if it stamps them."""
        if self._stamp_ns is None:
            return None
        return self._stamp_ns + self._since_stamp * 1e9 / self._rate_hz

    def missing_before(self, count: int, time_ns: int | None) -> int:
        now_s, missing = time.monotonic(), 0
        if time_ns is not None:
            if self._stamp_ns is not None:
                ahead = round((time_ns - self._stamp_ns) * self._rate_hz / 1e9) - self._since_stamp
                if abs(ahead) <= STAMP_ROUNDING_SAMPLES:
                    self._stamps_hold = True
                elif self._stamps_hold:
                    missing = max(1, ahead)
            self._stamp_ns, self._since_stamp = time_ns, 0
        if self.overflowed and not missing:
            missing = max(1, round((now_s - self.last_arrival_s) * self._rate_hz) - count)
        self._since_stamp += count
        self.last_arrival_s, self.overflowed = now_s, False
        return missing


class Reader:
    """A read raises RunError if the radio is lost, and StoppedError once `stopping` is true."""

    def __init__(self, device: Device, stopping: Callable[[], bool], branches: int = 1) -> None:
        self._device, self._stopping = device, stopping
        self._rate_hz = device.stream.rate_hz
        self.batch_s = device.stream.batch_s or 0.0
        self.batch = max(1, round(self.batch_s * self._rate_hz))
        self._deepest = max(_DEEPEST_QUEUE_BATCHES * self.batch, _DEEPEST_QUEUE_S * self._rate_hz)
        length = max(self.batch, _LEAST_WASTE_SAMPLES)
        self._waste = np.empty((branches, length) if branches > 1 else length, np.complex64)
        #: Samples of one branch: those read so far, kept or not, and those that went missing.
        self.received = self.lost = 0
        self.started = False
        self._meter = _GapMeter(self._rate_hz)
        self._silent_since_s: float | None = None

    @property
    def arrived_s(self) -> float:
        return self._meter.last_arrival_s

    def start(self) -> None:
        self._device.start()
        self._meter, self._silent_since_s, self.started = _GapMeter(self._rate_hz), None, True

    def stop(self) -> None:
        self._device.stop()
        self.started, self.received, self.lost = False, 0, 0

    def reopen(self) -> None:
        self.started = False
        self._device.reopen()

    def read(
        self, out: NDArray[np.complex64], timeout_us: int = _READ_TIMEOUT_US
    ) -> tuple[int | None, int]:
        """The samples read, or None for an overflow; and how many are missing before them."""
        if self._stopping():
            raise StoppedError
        count, time_ns = self._device.read(out, timeout_us)
        if count:
            missing = self._meter.missing_before(count, time_ns)
            self.received, self.lost = self.received + count, self.lost + missing
            self._silent_since_s = None
            return count, missing
        self._meter.overflowed |= count is None
        if self._silent_since_s is None:
            self._silent_since_s = time.monotonic()
        elif time.monotonic() - self._silent_since_s > SILENCE_S + self.batch_s:
            raise RunError(f"{self._device.name} stopped sending samples; check its connection")
        return count, 0

    def drop_some(self) -> None:
        """It waits for them."""
        while not self.read(self._waste)[0]:
            pass

    def drop_backlog(self) -> None:
        """Drop all that the radio has taken so far, wherever on its way that is.

        The host's clock says how much there is, since a driver's queue can look empty while
        samples wait in a stalled thread or a server. Emptying the queue as well guards against
        a host too busy to have timed the samples.
        """
        if self._device.paced:
            now_s = time.monotonic()
            while (unread := self._device.unread_before(now_s)) > 0:
                self.read(self._waste[..., :unread])
            self._drain()

    def drop_stale(self, settling: int, settled_ns: float | None = None) -> bool:
        """Drop what was taken before now, and `settling` samples more.

        With `settled_ns`, timestamps take the place of the host's clock if there are any.
        False if they never reach it.
        """
        if settled_ns is None or self._meter.next_ns is None:
            self.drop_backlog()
        else:
            self._drain()
        self._skip(settling)
        return settled_ns is None or self._skip_to(settled_ns)

    def _drain(self) -> None:
        """Some drivers ignore a timeout of 0, so a read that had to wait also ends it."""
        empty, limit = 0, self.received + self._deepest
        while self._device.paced and empty < _EMPTY_READS and self.received < limit:
            asked_s = time.monotonic()
            count = self.read(self._waste, 0)[0]
            if count and time.monotonic() - asked_s > max(count, self.batch) / self._rate_hz / 2:
                return
            empty = empty + 1 if count == 0 else 0

    def _skip(self, samples: int) -> None:
        end = self.received + samples
        while self.received < end:
            self.read(self._waste[..., : end - self.received])

    def _skip_to(self, time_ns: float) -> bool:
        give_up_s = time.monotonic() + SILENCE_S + self.batch_s
        while (next_ns := self._meter.next_ns) is not None:
            if (behind := round((time_ns - next_ns) * self._rate_hz / 1e9)) <= 0:
                break
            if time.monotonic() > give_up_s:
                return False
            self.read(self._waste[..., :behind])
        return True
