"""A radio and its mixer. It measures only samples taken after the mixer's last change."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from policy.interfaces import Complexes
from receiver.dsp.screening import screen
from receiver.errors import InputError, RunError
from receiver.frontends.live import open_device
from receiver.frontends.sampler.control import Mixer, OwnMixer, SettingsMixer
from receiver.frontends.soapy.radio import SILENCE_S, GapMeter
from receiver.frontends.soapy.reconnect import StoppedError
from receiver.settings import Settings
from receiver.status import Status

_TIMEOUT_US = 100_000
_MOST_CHANNELS = 4096
# One empty read may be a hiccup; this many in a row mean that the queue is empty.
_EMPTY_READS = 2


class Capture(NamedTuple):
    #: Where the dwell began, its settling included, in samples of one branch.
    position: int
    covariance: Complexes
    status: Status


class Branches:
    def __init__(self, settings: Settings, stopping: Callable[[], bool]) -> None:
        assert settings.radio_arguments is not None
        self.device = device = open_device(
            settings, settings.radio_arguments, branches=settings.branches
        )
        with ExitStack() as undo:
            undo.callback(device.close)
            self.mixer: Mixer = (
                OwnMixer(settings.mixer, device) if settings.mixer else SettingsMixer(device)
            )
            self.shape = device.branches, self.mixer.channels
            if settings.channels_given and settings.channels != self.mixer.channels:
                raise InputError(f"the mixer has {self.mixer.channels} channels; drop --channels")
            if not 2 <= device.branches < self.mixer.channels <= _MOST_CHANNELS:
                raise InputError(
                    f"a mixer needs 2 or more branches, and more channels, up to {_MOST_CHANNELS}; "
                    f"this has {device.branches} and {self.mixer.channels}"
                )
            undo.pop_all()
        self._stopping, self._rate_hz = stopping, device.stream.rate_hz
        self._settle_s = settings.mixer_settle
        #: Dropped after each change: the batch that was being filled, and the settling.
        self.guard = round(((device.stream.batch_s or 0) + self._settle_s) * self._rate_hz)
        self._waste = np.empty((device.branches, 1 << 14), np.complex64)
        self._meter, self._started = GapMeter(self._rate_hz), False
        self.position = self.lost = 0
        self._deadline_s = 0.0

    def start(self) -> None:
        self.device.start()
        self._meter = GapMeter(self._rate_hz)
        self._next_ns: float | None = None
        self._started = True
        self.use_antenna()

    def ensure_started(self) -> None:
        if not self._started:
            self.start()

    def use_antenna(self) -> None:
        """A calibration that was cut short may have left the load on, and every channel idle."""
        if self.mixer.has_tone:
            self.mixer.set_tone(None)
        if self.mixer.has_load:
            self.mixer.set_load(False)

    def restart(self) -> None:
        gone_since_s = self.arrived_s
        self.device.reopen()
        self.start()
        missing = round((time.monotonic() - gone_since_s) * self._rate_hz)
        self.position, self.lost = self.position + missing, self.lost + missing

    @property
    def arrived_s(self) -> float:
        return self._meter.last_arrival_s

    def _read(self, out: NDArray[np.complex64], timeout_us: int = _TIMEOUT_US) -> int | None:
        if self._stopping():
            raise StoppedError
        count, time_ns = self.device.read(out, timeout_us)
        if not count:
            self._meter.overflowed |= count is None
            if time.monotonic() > self._deadline_s:
                raise RunError(f"{self.device.name} stopped sending samples; check its connection")
            return count
        self._deadline_s = time.monotonic() + SILENCE_S + self.guard / self._rate_hz
        missing = self._meter.missing_before(count, time_ns)
        self.position, self.lost = self.position + missing + count, self.lost + missing
        if (first_ns := self._next_ns if time_ns is None else time_ns) is not None:
            self._next_ns = first_ns + count * 1e9 / self._rate_hz
        return count

    def _fill(self, out: NDArray[np.complex64]) -> None:
        filled = 0
        while filled < out.shape[1]:
            filled += self._read(out[:, filled:]) or 0

    def _drop_stale(self) -> None:
        changed_ns, empty = self.device.time_ns(), 0
        give_up_s = self._deadline_s = time.monotonic() + SILENCE_S + self.guard / self._rate_hz
        while empty < _EMPTY_READS and time.monotonic() < give_up_s:
            empty = empty + 1 if self._read(self._waste, 0) == 0 else 0
        for done in range(0, self.guard, self._waste.shape[1]):
            self._fill(self._waste[:, : self.guard - done])
        while changed_ns is not None and self._next_ns is not None:
            behind = round(((changed_ns - self._next_ns) / 1e9 + self._settle_s) * self._rate_hz)
            if behind <= 0 or time.monotonic() > give_up_s:
                empty *= behind <= 0
                break
            self._fill(self._waste[:, :behind])
        if empty < _EMPTY_READS:
            raise RunError(f"the samples of {self.device.name} never catch up; lower --rate")

    def capture(self, setting: Complexes | int, snapshots: int) -> Capture:
        """The branches' covariance with these weights, or this pattern."""
        self.ensure_started()
        if isinstance(setting, int):
            self.mixer.set_pattern(setting)
        else:
            self.mixer.set_weights(setting)
        self._drop_stale()
        position, lost = self.position - self.guard, self.lost
        samples = np.empty((self.shape[0], snapshots), np.complex64)
        self._fill(samples)
        status = Status.LOST_SAMPLES if self.lost > lost else screen(samples)
        wide = (np.zeros_like(samples) if status is Status.INVALID_SAMPLES else samples).astype(
            np.complex128
        )
        # The mean stays in: it may be a carrier at a channel's centre.
        return Capture(position, wide @ wide.conj().T / snapshots, status)

    def alone(self, channel: int) -> Complexes:
        """The weights that send one channel to every branch."""
        weights = np.zeros(self.shape, np.complex128)
        weights[:, channel] = 1
        return weights

    def close(self) -> None:
        self.device.close()
