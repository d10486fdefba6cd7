"""A radio that is moved from frequency to frequency, and gives only samples of the present one."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from receiver.errors import InputError, RunError
from receiver.frontends.interfaces import WARM_UP_S
from receiver.frontends.plans.channels import USABLE_SHARE
from receiver.frontends.soapy import settling
from receiver.frontends.soapy.reader import STALE_S, Device, Reader
from receiver.frontends.soapy.reconnect import StoppedError
from receiver.notices import notice

# The host's clock cannot see the least delay between the converter and the reader.
_BATCHES_IN_FLIGHT = 2
# What is allowed for settling, given the time measured: a factor, and an addition.
_MARGIN, _MARGIN_S = 1.5, 0.002
_BLOCK_S, _LEAST_BLOCKS = 0.001, 32
# An allowance this long slows hopping enough to tell the user.
_SLOW_S = 0.05
_TRIES = 3


def planning_rate_hz(devices: Sequence[Device]) -> float:
    """The rate to lay tunings out for, so that its usable share is all heard by every radio."""
    heard_hz = min(device.stream.heard_hz or np.inf for device in devices)
    return min(devices[0].stream.rate_hz, heard_hz / USABLE_SHARE)


@dataclass(frozen=True, slots=True)
class Capture:
    """`center_hz` is None where the samples are of no use: refused, or broken at every try."""

    center_hz: float | None
    lost_samples: int = 0
    refusal: str | None = None


class Tuner:
    """It reads on its caller's thread, so that no queue but the driver's can hold old samples.

    Without `settle_s`, it allows what the radio's profile does until `measure_settling` is called.
    """

    def __init__(
        self, device: Device, settle_s: float | None, stopping: Callable[[], bool]
    ) -> None:
        self.device, self.reader = device, Reader(device, stopping)
        self._rate_hz, self._given_s = device.stream.rate_hz, settle_s
        self.settle_s = device.settle_s if settle_s is None else settle_s
        self._wanted_hz: float | None = None
        self._center_hz = self._read_up_to_s = 0.0

    @property
    def _settling(self) -> int:
        return _BATCHES_IN_FLIGHT * self.reader.batch + round(self.settle_s * self._rate_hz)

    @property
    def retune_s(self) -> float:
        """The usual time from asking for a frequency to the first sample that can be used."""
        return self._settling / self._rate_hz + 2 * self.reader.batch_s

    def measure_settling(self, centers_hz: Sequence[float]) -> None:
        """Sets `settle_s` from hops among these, then stops the radio. A given one only rises."""
        if len(centers_hz) < 2:
            return
        seen_s = None
        # The first capture meets the same fault or stop, and its caller deals with that.
        with suppress(RunError, StoppedError):
            self.reader.start()
            seen_s = settling.settling_s(self._watch, centers_hz)
        self.reader.stop()
        self._wanted_hz, name = None, self.device.name
        if seen_s is None:
            if self._given_s is None and self.settle_s >= _SLOW_S:
                notice(
                    f"no steady signal shows how fast {name} retunes, so each hop waits "
                    f"{self.settle_s * 1e3:g} ms; give --retune if you know better"
                )
            return
        # A change is seen only once its batch has arrived.
        seen_s = max(seen_s - self.reader.batch_s, 0)
        if self._given_s is None or seen_s > self._given_s + _MARGIN_S:
            self.settle_s = round(_MARGIN * seen_s + _MARGIN_S, 4)
            if self._given_s is not None:
                notice(f"{name} takes {seen_s * 1e3:.0f} ms to settle, so --retune is raised")
        else:
            self.settle_s = max(self._given_s, round(seen_s, 4))

    def _watch(self, center_hz: float, watch_s: float) -> settling.Trace | None:
        try:
            self.device.tune(center_hz)
        except InputError:
            return None
        block = np.empty(max(settling.BLOCK_SAMPLES, round(_BLOCK_S * self._rate_hz)), np.complex64)
        tuned_s, times_s, levels_db = self._now_s(), list[float](), []
        while len(times_s) < _LEAST_BLOCKS or times_s[-1] < watch_s + 4 * self.reader.batch_s:
            # A block with a gap in it still shows its tuning.
            filled = 0
            while filled < len(block):
                filled += self.reader.read(block[filled:])[0] or 0
            times_s.append(self._now_s() - tuned_s)
            levels_db.append(settling.block_levels_db(block))
        return settling.Trace(np.array(times_s), np.array(levels_db))

    def _now_s(self) -> float:
        if self.device.paced:
            return time.monotonic()
        return (self.reader.received + self.reader.lost) / self._rate_hz

    def restart(self) -> None:
        self._wanted_hz = None
        self.reader.reopen()

    def capture(self, center_hz: float, out: NDArray[np.complex64]) -> Capture:
        """Fill `out` with unbroken samples. Raises RunError if the radio is lost."""
        if not self.reader.started:
            self.reader.start()
            self.reader.drop_stale(round(WARM_UP_S * self._rate_hz))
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

    def _flush(self, more: int) -> None:
        """By the host's clock and not by timestamps: those of SoapyRTLSDR 0.3.3 are wrong."""
        self.reader.drop_stale(more)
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
