"""The decoder for a front end that mixes: a fit to the covariance of its branches."""

import numpy as np

from policy.belief import posterior_busy
from policy.interfaces import Complexes, Evidence, Floats, Plan
from receiver.frontends.interfaces import Band, BranchSamples, Capabilities, Measurement
from receiver.recovery.classic import Classic
from receiver.recovery.interfaces import Decoder, Recovery
from receiver.recovery.levels import FAINT, LevelPrior
from receiver.recovery.mixed import MixedSolver, spare_s
from receiver.recovery.unmixed import UnmixedDecoder
from receiver.recovery.yield_model import YieldModel
from receiver.status import Status

# When only strong signals count as busy, idle includes those half as loud.
_BUSY_FROM = 0.7


class CovarianceDecoder(Decoder):
    """It leaves unmixed dwells to `unmixed`, which knows the noise, and learns levels from them."""

    def __init__(
        self,
        band: Band,
        capabilities: Capabilities,
        min_snr: float,
        max_false_idle: float,
        unmixed: UnmixedDecoder,
        rng: np.random.Generator,
        classic: Classic | None = None,
    ) -> None:
        self._unmixed, self._rng = unmixed, rng
        weakest = min_snr * capabilities.worst_gain
        # Signals too weak to count as busy are still there, and must be modelled.
        self.levels = LevelPrior(band.channels, min(weakest, 1))
        self._solver = MixedSolver(
            self.levels.snrs, _BUSY_FROM * weakest, spare_s(band), rng, classic
        )
        self._yield = YieldModel(band, capabilities.branches, self.levels, max_false_idle)
        self._clips_unmixed, self._is_partial = False, capabilities.branches < band.channels

    @property
    def yield_table(self) -> Floats:
        return self._yield.table

    @property
    def load(self) -> Floats:
        return self._yield.load

    def calibration_dwell(self) -> Plan | None:
        return self._unmixed.calibration_dwell()

    def column_gains(self, plan: Plan) -> Floats | None:
        """Levelled, a channel with a low floor is not buried in the noise of the others."""
        noise = self._unmixed.noise(plan.channels)
        return noise and np.sqrt(noise.floor.level.min() / noise.floor.level)

    def decode(
        self, plan: Plan, measurement: Measurement, belief: Floats, time_s: float
    ) -> Recovery:
        if plan.mixture is not None and isinstance(measurement.data, BranchSamples):
            return self._fit(plan, plan.mixture, measurement.data, measurement.status, belief)
        recovery = self._unmixed.decode(plan, measurement, belief, time_s)
        self._clips_unmixed = recovery.status is Status.CLIPPED
        if recovery.power is not None and recovery.noise is not None:
            self._yield.learn_unmixed()
            if recovery.status is Status.OK:
                self._learn_levels(plan, recovery, recovery.power / recovery.noise - 1, belief)
        return recovery

    def _learn_levels(self, plan: Plan, recovery: Recovery, snr: Floats, belief: Floats) -> None:
        levels, chance = self.levels, posterior_busy(belief, recovery.evidence.log_ratio)
        drawn = (self._rng.random(len(snr)) < chance) & (snr > levels.snrs[0] / 2)
        levels.check(
            drawn.astype(np.float64), snr < FAINT * levels.snrs[0], levels.of(plan.channels)
        )
        levels.record(plan.channels, snr * drawn)

    def _fit(
        self, plan: Plan, mixture: Complexes, seen: BranchSamples, status: Status, belief: Floats
    ) -> Recovery:
        channels, clipped = plan.channels, status is Status.CLIPPED
        if (noise := self._unmixed.noise(channels)) is None:
            return Recovery.nothing(plan, Status.CALIBRATING)
        floor, priors = noise.floor, self.levels.of(channels)
        fit = self._solver.fit(seen.samples, seen.snapshots, mixture, floor, belief, priors)
        if fit is Status.MODEL_MISMATCH or clipped:
            # Mixing tells little while this lasts, and the floor may have moved when it is over.
            self._unmixed.recalibrate_soon()
        # Clipping is the mixture's fault only if single channels do not clip as well.
        if not (clipped and self._clips_unmixed):
            self._yield.learn(belief, None if clipped or isinstance(fit, Status) else fit)
        if isinstance(fit, Status):
            exceeded = self._yield.most_busy(len(channels)) if fit is Status.OVERLOADED else None
            return Recovery.nothing(plan, fit, exceeded)
        log_ratio = fit.log_ratio
        if not clipped:
            log_ratio = log_ratio + self.levels.check(fit.busy, fit.faint, priors)
            self.levels.record(channels, fit.drawn_snr)
            tuning = self._unmixed.tunings.only
            if self._is_partial:
                tuning.model.follow(fit.floor_rise, channels, fit.busy < 0.5)
            status = tuning.status if noise.status is Status.OK else noise.status
        power = floor.level * (1 + fit.snr)
        return Recovery(Evidence(log_ratio), power, floor.level, status, noise.heard)
