"""The decoder for a front end that mixes: a fit to the covariance of its branches."""

import numpy as np

from policy.belief import posterior_busy
from policy.interfaces import Complexes, Evidence, Floats, Plan
from receiver.frontends.interfaces import Band, BranchSamples, Capabilities, Measurement
from receiver.recovery.bursts import block_products, bursting, covariance_root
from receiver.recovery.classic import Classic
from receiver.recovery.decision import LEAST_EVIDENCE
from receiver.recovery.gibbs import BUSY_FROM
from receiver.recovery.interfaces import Decoder, Mask, Recovery
from receiver.recovery.levels import LevelPrior
from receiver.recovery.mixed import MixedFit, MixedSolver
from receiver.recovery.unmixed import Floor, Noise, UnmixedDecoder
from receiver.recovery.yield_model import Limits, YieldModel
from receiver.settings import Settings
from receiver.status import Status

# The level of the test for the weakest signal. The guarantee is 10%, and the test approximate.
_MOST_MISSED = 0.08
# The Gibbs sampler errs towards weak signals; learning from its least likely would feed on itself.
_LEAST_BUSY_TO_LEARN = 0.15


class CovarianceDecoder(Decoder):
    """It leaves unmixed dwells to `unmixed`, which knows the noise, and learns levels from them."""

    def __init__(
        self,
        settings: Settings,
        band: Band,
        capabilities: Capabilities,
        unmixed: UnmixedDecoder,
        rng: np.random.Generator,
        classic: Classic | None = None,
    ) -> None:
        self._unmixed, self._rng = unmixed, rng
        self._limits = limits = Limits(
            settings.linear_min_snr * capabilities.worst_gain,
            # Where any one of a slot's dwells can clear a channel, they share the risk.
            _MOST_MISSED / (band.dwells if capabilities.slotted else 1),
            settings.max_false_idle,
            settings.max_mixed,
        )
        # Signals too weak to count as busy are still there, and must be modelled.
        self.levels = LevelPrior(band.channels, min(limits.weakest, 1))
        self._solver = MixedSolver(self.levels.snrs, limits.weakest, settings.sweeps, rng, classic)
        self._yield = YieldModel(band, capabilities.branches, self.levels, limits)
        self._clips_unmixed, self._is_partial = False, capabilities.branches < band.channels
        self._least_sure = BUSY_FROM * settings.linear_min_snr
        self._planned: tuple[object, Noise | None] = None, None
        self._compile()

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
        self._planned = plan.channels, noise
        return noise and np.sqrt(noise.floor.level.min() / noise.floor.level)

    def decode(
        self, plan: Plan, measurement: Measurement, belief: Floats, time_s: float
    ) -> Recovery:
        (planned, noise), self._planned = self._planned, (None, None)
        if plan.mixture is not None and isinstance(seen := measurement.data, BranchSamples):
            if planned is not plan.channels:
                noise = self._unmixed.noise(plan.channels)
            if noise is None:
                return Recovery.nothing(plan, Status.CALIBRATING)
            return self._fit(plan, plan.mixture, seen, measurement.status, noise, belief)
        return self._review(plan, self._unmixed.decode(plan, measurement, belief, time_s), belief)

    def _review(self, plan: Plan, recovery: Recovery, belief: Floats) -> Recovery:
        """Learn from an unmixed dwell."""
        self._clips_unmixed = recovery.status is Status.CLIPPED
        if recovery.power is None or recovery.noise is None:
            return recovery
        self._yield.learn_unmixed()
        log_ratio, snr = recovery.evidence.log_ratio, recovery.power / recovery.noise - 1
        if recovery.status is Status.OK:
            drawn = self._rng.random(len(snr)) < posterior_busy(belief, log_ratio)
            drawn &= snr > self.levels.snrs[0] / 2
            self.levels.record(plan.channels, snr * drawn, belief)
        elif recovery.status is Status.CALIBRATING and self._is_partial:
            # A floor that is pieced together from dwells at different loads is not yet good
            # enough to show signals that mixing would not.
            log_ratio[(snr < self._least_sure) & (log_ratio > 0)] = 0
        return recovery

    def _fit(
        self,
        plan: Plan,
        mixture: Complexes,
        seen: BranchSamples,
        status: Status,
        noise: Noise,
        belief: Floats,
    ) -> Recovery:
        channels, clipped, floor = plan.channels, status is Status.CLIPPED, noise.floor
        fit, proven = self._solve(seen, mixture * np.sqrt(floor.level), floor, belief)
        if fit is Status.MODEL_MISMATCH or clipped:
            # Mixing tells little while this lasts, and the floor may have moved when it is over.
            self._unmixed.recalibrate_soon()
        # Clipping is the mixture's fault only if single channels do not clip as well.
        if not self._clips_unmixed if clipped else isinstance(fit, Status):
            self._yield.learn_failure()
        if isinstance(fit, Status):
            exceeded = self._yield.most_busy(len(channels)) if fit is Status.OVERLOADED else None
            return Recovery.nothing(plan, fit, exceeded)
        if not clipped:
            likely = (fit.busy <= self._limits.max_false_idle) & (fit.log_ratio < -LEAST_EVIDENCE)
            self._yield.learn(belief, int((proven & likely).sum()))
            drawn = fit.drawn_snr * (fit.snr > _LEAST_BUSY_TO_LEARN * self.levels.snrs[0])
            self.levels.record(channels, drawn, belief)
            tuning = self._unmixed.tunings.only
            if self._is_partial:
                tuning.model.follow(fit.floor_rise)
            status = tuning.status if noise.status is Status.OK else noise.status
        power = floor.level * (1 + fit.snr)
        return Recovery(Evidence(fit.log_ratio), power, floor.level, status, noise.heard, proven)

    def _solve(
        self, seen: BranchSamples, columns: Complexes, floor: Floor, belief: Floats
    ) -> tuple[MixedFit | Status, Mask]:
        """The fit, and the channels that have neither the weakest signal nor a burst."""
        none, snapshots = np.zeros(len(belief), np.bool_), seen.snapshots
        if snapshots <= len(columns):
            return Status.OVERLOADED, none
        if (root := covariance_root(products := block_products(seen.samples), snapshots)) is None:
            return Status.MODEL_MISMATCH, none
        fit = self._solver.fit(root, snapshots, columns, floor, belief, self.levels.prior())
        if isinstance(fit, Status):
            return fit, none
        proven = fit.tail <= self._limits.most_missed
        if seen.series is not None or len(seen.samples) == snapshots:
            products = products if seen.series is None else block_products(seen.series)
            busy = fit.snr > self.levels.snrs[0] / 2
            proven &= ~bursting(products, snapshots, columns, root, fit.model, busy)
        return fit, proven

    def _compile(self) -> None:
        """Decode two idle channels now, so that the first slot does not wait for the kernels."""
        ones, unmixed = np.ones(2), np.eye(2, dtype=np.complex128)
        seen = BranchSamples(np.tile(2**0.5 * unmixed, (32, 1)), 64)
        self._solve(seen, unmixed, Floor(ones, 0 * ones), ones)
        self.levels.record(np.zeros(2, np.int64), 0 * ones, ones)
