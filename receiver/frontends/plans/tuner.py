"""A radio that is moved from frequency to frequency, and gives only samples of the present one."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from receiver.errors import InputError, RunError
from receiver.frontends.interfaces import Stream
from receiver.frontends.soapy.radio import SILENCE_S, GapMeter
from receiver.frontends.soapy.reconnect import StoppedError

# Batches on their way from the converter when the driver's queue is found empty.
_BATCHES_IN_FLIGHT = 2
# No driver queues more than the longer of these. It ends a flush where a read never says "empty".
_DEEPEST_QUEUE_BATCHES, _DEEPEST_QUEUE_S = 32, 0.5
# A tuner that stays put skips ahead once it has fallen this far behind.
_STALE_S = 0.25
_READ_TIMEOUT_US = 100_000
_TRIES = 3


class TunableDevice(Protocol):
    name: str
    stream: Stream
    paced: bool

    def start(self) -> None: ...

    def tune(self, center_hz: float) -> float: ...

    def read(
        self, out: NDArray[np.complex64], timeout_us: int = ...
    ) -> tuple[int | None, int | None]: ...

    def reopen(self) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Capture:
    """`center_hz` is None where the samples are of no use: refused, or broken at every try."""

    center_hz: float | None
    lost_samples: int = 0
    refusal: str | None = None


class Tuner:
    """It reads on its caller's thread, so that no queue but the driver's can hold old samples."""

    def __init__(
        self, device: TunableDevice, settle_s: float, stopping: Callable[[], bool]
    ) -> None:
        self.device, self._stopping = device, stopping
        self._rate_hz, self._batch_s = device.stream.rate_hz, device.stream.batch_s or 0.0
        self._batch = max(1, round(self._batch_s * self._rate_hz))
        self._settling = _BATCHES_IN_FLIGHT * self._batch + round(settle_s * self._rate_hz)
        self._deepest = max(_DEEPEST_QUEUE_BATCHES * self._batch, _DEEPEST_QUEUE_S * self._rate_hz)
        self._waste = np.empty(self._batch, np.complex64)
        #: The usual time from asking for a frequency to the first sample that can be used.
        self.retune_s = self._settling / self._rate_hz + 2 * self._batch_s
        #: How many samples have been read, kept or not.
        self.position = 0
        self._started = False
        self._wanted_hz: float | None = None
        self._center_hz = self._heard_s = self._read_up_to_s = 0.0

    def restart(self) -> None:
        self._started, self._wanted_hz = False, None
        self.device.reopen()

    def capture(self, center_hz: float, out: NDArray[np.complex64]) -> Capture:
        """Fill `out` with unbroken samples. Raises RunError if the radio is lost."""
        if not self._started:
            self.device.start()
            self._started, self._meter = True, GapMeter(self._rate_hz)
        self._heard_s = time.monotonic()
        if center_hz != self._wanted_hz:
            self._wanted_hz = None
            try:
                self._center_hz = self.device.tune(center_hz)
            except InputError as refusal:
                # An unplugged radio refuses too; only a read tells them apart.
                self._fill(out)
                return Capture(None, refusal=str(refusal))
            self._flush(self._settling)
            self._wanted_hz = center_hz
        elif self._heard_s - self._read_up_to_s > _STALE_S + self._batch_s:
            self._flush(0)
        lost = 0
        for _ in range(_TRIES):
            if not (missing := self._fill(out)):
                return Capture(self._center_hz, lost)
            lost += missing
        return Capture(None, lost)

    def _flush(self, settling: int) -> None:
        """Drop all that is queued, then `settling` samples, then whatever still comes too fast.

        The last catches batches that a stalled driver thread had not yet put in its queue.
        """
        limit = self.position + self._deepest + settling
        self._drain(limit - settling)
        self._skip(settling)
        while self.device.paced and self.position < limit:
            self._drain(limit)
            asked_s = time.monotonic()
            self._skip(self._batch)
            if time.monotonic() - asked_s > self._batch_s / 4:
                break
        self._read_up_to_s = time.monotonic() if self.device.paced else np.inf

    def _drain(self, limit: float) -> None:
        while self.device.paced and self.position < limit and self._read(self._waste, 0)[0] != 0:
            pass

    def _skip(self, samples: int) -> None:
        end = self.position + samples
        while self.position < end:
            self._read(self._waste[: end - self.position])

    def _fill(self, out: NDArray[np.complex64]) -> int:
        """Returns how many samples went missing or were spoiled; 0 if `out` is whole."""
        filled = 0
        while filled < len(out):
            count, missing = self._read(out[filled:])
            if missing and filled:
                return missing + filled + (count or 0)
            filled += count or 0
        self._read_up_to_s += len(out) / self._rate_hz
        return 0

    def _read(
        self, out: NDArray[np.complex64], timeout_us: int = _READ_TIMEOUT_US
    ) -> tuple[int | None, int]:
        """The samples read, or None for an overflow; and how many are missing before them."""
        if self._stopping():
            raise StoppedError
        count, time_ns = self.device.read(out, timeout_us)
        if count:
            self.position += count
            self._heard_s = time.monotonic()
            return count, self._meter.missing_before(count, time_ns)
        self._meter.overflowed |= count is None
        if time.monotonic() - self._heard_s > SILENCE_S + self._batch_s:
            raise RunError(f"{self.device.name} stopped sending samples; check its connection")
        return count, 0
