"""A radio and its mixer. It measures only samples taken after the mixer's last change."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from policy.interfaces import Complexes
from receiver.dsp.screening import screen
from receiver.errors import InputError, RunError
from receiver.frontends.sampler.control import Mixer, OwnMixer, SettingsMixer
from receiver.frontends.soapy.device import SoapyDevice
from receiver.frontends.soapy.reader import Reader
from receiver.settings import Settings
from receiver.status import Status

_MOST_CHANNELS = 4096


class Capture(NamedTuple):
    #: Where the dwell began, its settling included, in samples of one branch.
    position: int
    covariance: Complexes
    status: Status
    #: Snapshots by branches.
    series: Complexes


class Branches:
    def __init__(self, settings: Settings, stopping: Callable[[], bool]) -> None:
        assert settings.radio_arguments is not None
        self.device = device = SoapyDevice(settings, settings.radio_arguments)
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
        self._reader = Reader(device, stopping, device.branches)
        self._rate_hz, self._settle_s = device.stream.rate_hz, settings.mixer_settle
        #: Dropped after each change: the batch that was being filled, and the settling.
        self.guard = round((self._reader.batch_s + self._settle_s) * self._rate_hz)
        self._outage_samples = 0

    @property
    def lost(self) -> int:
        return self._reader.lost + self._outage_samples

    @property
    def position(self) -> int:
        return self._reader.received + self.lost

    @property
    def arrived_s(self) -> float:
        return self._reader.arrived_s

    def ensure_started(self) -> None:
        if not self._reader.started:
            self._reader.start()
            self.use_antenna()

    def use_antenna(self) -> None:
        """A calibration that was cut short may have left the load on, and every channel idle."""
        if self.mixer.has_tone:
            self.mixer.set_tone(None)
        if self.mixer.has_load:
            self.mixer.set_load(False)

    def restart(self) -> None:
        gone_since_s = self.arrived_s
        self._reader.reopen()
        self.ensure_started()
        self._outage_samples += round((time.monotonic() - gone_since_s) * self._rate_hz)

    def _drop_stale(self) -> None:
        changed_ns = self.device.time_ns()
        settled_ns = None if changed_ns is None else changed_ns + self._settle_s * 1e9
        if not self._reader.drop_stale(self.guard, settled_ns):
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
        samples, filled = np.empty((self.shape[0], snapshots), np.complex64), 0
        while filled < snapshots:
            filled += self._reader.read(samples[:, filled:])[0] or 0
        status = Status.LOST_SAMPLES if self.lost > lost else screen(samples)
        wide = (np.zeros_like(samples) if status is Status.INVALID_SAMPLES else samples).astype(
            np.complex128
        )
        # The mean stays in: it may be a carrier at a channel's centre.
        return Capture(position, wide @ wide.conj().T / snapshots, status, wide.T)

    def alone(self, channel: int) -> Complexes:
        """The weights that send one channel to every branch."""
        weights = np.zeros(self.shape, np.complex128)
        weights[:, channel] = 1
        return weights

    def close(self) -> None:
        self.device.close()
