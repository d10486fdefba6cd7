"""A radio that is moved from frequency to frequency, and gives only samples of the present one."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from receiver.errors import InputError
from receiver.frontends.soapy.reader import STALE_S, Device, Reader

# Batches on their way from the converter when the driver's queue is found empty.
_BATCHES_IN_FLIGHT = 2
# No driver queues more than the longer of these. It ends a flush where a read never says "empty".
_DEEPEST_QUEUE_BATCHES, _DEEPEST_QUEUE_S = 32, 0.5
_TRIES = 3


@dataclass(frozen=True, slots=True)
class Capture:
    """`center_hz` is None where the samples are of no use: refused, or broken at every try."""

    center_hz: float | None
    lost_samples: int = 0
    refusal: str | None = None


class Tuner:
    """It reads on its caller's thread, so that no queue but the driver's can hold old samples."""

    def __init__(self, device: Device, settle_s: float, stopping: Callable[[], bool]) -> None:
        self.device, self.reader = device, Reader(device, stopping)
        self._rate_hz, batch = device.stream.rate_hz, self.reader.batch
        self._settling = _BATCHES_IN_FLIGHT * batch + round(settle_s * self._rate_hz)
        self._deepest = max(_DEEPEST_QUEUE_BATCHES * batch, _DEEPEST_QUEUE_S * self._rate_hz)
        #: The usual time from asking for a frequency to the first sample that can be used.
        self.retune_s = self._settling / self._rate_hz + 2 * self.reader.batch_s
        self._wanted_hz: float | None = None
        self._center_hz = self._read_up_to_s = 0.0

    def restart(self) -> None:
        self._wanted_hz = None
        self.reader.reopen()

    def capture(self, center_hz: float, out: NDArray[np.complex64]) -> Capture:
        """Fill `out` with unbroken samples. Raises RunError if the radio is lost."""
        if not self.reader.started:
            self.reader.start()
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
        elif time.monotonic() - self._read_up_to_s > STALE_S + self.reader.batch_s:
            self._flush(0)
        lost = 0
        for _ in range(_TRIES):
            if not (missing := self._fill(out)):
                return Capture(self._center_hz, lost)
            lost += missing
        return Capture(None, lost)

    def _flush(self, settling: int) -> None:
        """By pace and not by timestamps: those of SoapyRTLSDR 0.3.3 are wrong."""
        limit = self.reader.received + self._deepest + settling
        self.reader.drop_stale(settling, lambda: self.reader.received < limit)
        self._read_up_to_s = time.monotonic() if self.device.paced else np.inf

    def _fill(self, out: NDArray[np.complex64]) -> int:
        """Returns how many samples went missing or were spoiled; 0 if `out` is whole."""
        filled = 0
        while filled < len(out):
            count, missing = self.reader.read(out[filled:])
            if missing and filled:
                return missing + filled + (count or 0)
            filled += count or 0
        self._read_up_to_s += len(out) / self._rate_hz
        return 0
