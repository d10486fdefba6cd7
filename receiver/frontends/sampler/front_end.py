"""Carries out plans on a real mixer, for as long as its calibration is seen to hold."""

import dataclasses
from collections.abc import Callable

import numpy as np

from policy.interfaces import Complexes, Plan
from receiver.dsp.grid import Grid
from receiver.errors import InputError, RunError
from receiver.frontends.calibration import Calibration
from receiver.frontends.interfaces import (
    Band,
    BranchSamples,
    Capabilities,
    Dwell,
    Measurement,
    channel_powers,
)
from receiver.frontends.sampler.branches import Branches, Capture
from receiver.frontends.slots import mixer_snapshots
from receiver.frontends.soapy.reconnect import Reconnector, StoppedError
from receiver.notices import notice
from receiver.settings import Settings
from receiver.status import Status

# A check takes a dwell, so this costs 3% of the time.
_CHECK_EVERY = 32
# The share of a channel's power that may arrive from outside its calibrated direction.
_LEAK = 0.002
# Chance may add this many times its mean to that share, but never more than the second figure.
_CHANCE, _MOST_CHANCE = 8.0, 0.05
# With fewer, chance would hide a wrong column.
_LEAST_CHECK_SNAPSHOTS = 256


def points_along(
    covariance: Complexes, column: Complexes, snapshots: int, noise: Complexes
) -> bool:
    """Whether what stands above `noise` is one source, and arrives as `column` says."""
    powers, directions = np.linalg.eigh(covariance - noise)
    if not powers[-1] > 0:
        return False
    top = directions[:, -1]
    along = (top.conj() @ covariance @ top).real
    chance = along * (np.trace(covariance).real - along) / powers[-1] ** 2 / snapshots
    leak = 1 - abs(top.conj() @ column) ** 2 / np.vdot(column, column).real
    return bool(leak < _LEAK + min(_CHANCE * chance, _MOST_CHANCE))


class MixerFrontEnd:
    """Every channel is checked before the first call, and one more every `_CHECK_EVERY` dwells.

    A channel sent alone to all branches shows its column of the mixer, even if it holds only
    noise. A fixed pattern cannot do that, so it is checked with the tone, on a terminated input.
    """

    def __init__(
        self, settings: Settings, branches: Branches, stopping: Callable[[], bool]
    ) -> None:
        self._branches, self._reconnector = branches, Reconnector(settings.reconnect, stopping)
        mixer, stream, dwells = branches.mixer, branches.device.stream, settings.dwell_count
        count, channels = branches.shape
        whole_band = dataclasses.replace(stream, rate_hz=stream.rate_hz * channels)
        snapshots = mixer_snapshots(settings, count, channels, stream.rate_hz)
        self.band = Band(
            whole_band,
            channels,
            snapshots,
            dwells,
            period_s=(snapshots + dwells * branches.guard) / stream.rate_hz,
        )
        stored = Calibration.for_run(settings, stream, (mixer.patterns, *branches.shape))
        if mixer.patterns and not (stored.mixer and stored.noise):
            raise InputError(
                "a mixer with fixed patterns needs --calibration, from both `mabcss calibrate` "
                "and `mabcss calibrate --noise`"
            )
        self._noise = stored.noise
        self._responses = (
            stored.responses if stored.mixer else np.ones((1, *branches.shape), complex)
        )
        self._branch_noise = np.diag(stored.branch_noise or np.zeros(count))
        self._library = [
            Plan(used := matrix.any(axis=0).nonzero()[0], matrix[:, used])
            for matrix in self._responses[: mixer.patterns]
        ]
        self.capabilities = Capabilities(
            count,
            Grid.of_channels(whole_band.rate_hz, channels, self.band.dwell_snapshots),
            mixes=not mixer.patterns,
            patterns=tuple(self._library),
            noise=stored.noise,
        )
        self._checkable = not mixer.patterns or (mixer.has_tone and mixer.has_load)
        self._checks_due, self._checks_done, self._dwells = channels, 0, 0
        self._reported_lost, self._warned = 0, False

    def measure(self, plan: Plan) -> Dwell | None:
        branches = self._branches
        try:
            position, measurement = self._checked() or self._carry_out(plan)
            self._reconnector.delivered()
        except StoppedError:
            return None
        except RunError as failure:
            position, measurement = branches.position, Measurement(None, Status.LOST_SAMPLES)
            if not self._reconnector.recover(failure, branches.restart):
                return None
            # A radio that starts again may have new phases between its branches.
            self._checks_due = self.band.channels
        lost, self._reported_lost = branches.lost - self._reported_lost, branches.lost
        scale = self.band.channels
        return Dwell(position * scale, measurement, None, lost * scale, branches.arrived_s)

    def _checked(self) -> tuple[int, Measurement] | None:
        """The dwell to report in place of the plan, if a check fails."""
        self._dwells += 1
        self._checks_due = max(self._checks_due, self._dwells % _CHECK_EVERY == 0)
        while self._checkable and self._checks_due:
            capture, fits = self._check(self._checks_done)
            if capture.status in (Status.LOST_SAMPLES, Status.INVALID_SAMPLES):
                return capture.position, Measurement(None, capture.status)
            if not fits and capture.status is Status.OK:
                return capture.position, self._misfit()
            self._checks_due, self._checks_done = self._checks_due - 1, self._checks_done + 1
        return None

    def _check(self, turn: int) -> tuple[Capture, bool]:
        branches, mixer = self._branches, self._branches.mixer
        snapshots = max(self.band.dwell_snapshots, _LEAST_CHECK_SNAPSHOTS)
        noise, pattern = self._branch_noise, turn % len(self._responses)
        if self._library:
            used, matrix = self._library[pattern].channels, self._responses[pattern]
            channel = int(used[(turn + turn // len(used)) % len(used)])
            branches.ensure_started()
            mixer.set_load(True)
            mixer.set_tone(channel)
            try:
                capture = branches.capture(pattern, snapshots)
            finally:
                branches.use_antenna()
            noise = noise + (self._noise or 0) * matrix @ matrix.conj().T
        else:
            channel = turn % self.band.channels
            capture = branches.capture(branches.alone(channel), snapshots)
        column = self._responses[pattern, :, channel]
        return capture, points_along(capture.covariance, column, snapshots, noise)

    def _misfit(self) -> Measurement:
        self._checks_due = self.band.channels
        if not self._warned:
            notice(
                "the model of the mixer does not fit; run `mabcss calibrate`, and check the gain"
            )
        self._warned = True
        return Measurement(None, Status.MODEL_MISMATCH)

    def _carry_out(self, plan: Plan) -> tuple[int, Measurement]:
        snapshots, response = self.band.dwell_snapshots, self._responses[0][:, plan.channels]
        weights, scale = np.zeros(self._branches.shape, np.complex128), 1.0
        setting: Complexes | int = weights
        if self._library:
            setting = [entry is plan for entry in self._library].index(True)
        elif plan.mixture is None:
            weights[np.arange(len(plan.channels)), plan.channels] = 1
        else:
            weights[:, plan.channels] = plan.mixture / response
            weights /= (scale := np.abs(weights).max())
        position, covariance, status, series = self._branches.capture(setting, snapshots)
        if status in (Status.LOST_SAMPLES, Status.INVALID_SAMPLES):
            return position, Measurement(None, status)
        covariance = (covariance - self._branch_noise) * scale**2
        if plan.mixture is None:
            power = covariance.diagonal().real[: len(plan.channels)]
            # A branch that hears little but its own noise would call anything idle.
            if (power <= self._branch_noise.diagonal()[: len(power)]).any():
                return position, self._misfit()
            power = power / np.abs(response.diagonal()) ** 2
            seen = channel_powers(self.band, plan.channels, power, status is Status.CLIPPED)
            return position, Measurement(seen, status)
        try:
            rows = np.linalg.cholesky(covariance * snapshots).T
        except np.linalg.LinAlgError:
            return position, self._misfit()
        return position, Measurement(BranchSamples(rows, snapshots, series), status)

    def close(self) -> None:
        self._branches.close()
