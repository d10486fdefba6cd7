"""The decoder for noisy signals: an energy detector when unmixed, a covariance fit when mixed."""

import math

import numpy as np
from numba import njit

from policy.interfaces import Complexes, Evidence, Floats, Plan
from receiver.frontends.interfaces import Band, Measurement
from receiver.recovery.classic import Classic
from receiver.recovery.floor.estimate import NoiseFloor
from receiver.recovery.interfaces import Recovery
from receiver.recovery.levels import FAINT, LevelPrior
from receiver.recovery.mixed import MixedSolver, spare_s
from receiver.recovery.sampler import weigh_unmixed
from receiver.recovery.yield_model import YieldModel
from receiver.status import Status

# Surveys come closer together at first, while each still improves the floor.
_FIRST_SURVEY_GAP, _LAST_SURVEY_GAP = 4, 64
# When only strong signals count as busy, idle includes those half as loud.
BUSY_FROM = 0.7


@njit("void(c16[:, ::1], f8[::1])", cache=True, error_model="numpy")
def _level(mixture: Complexes, noise: Floats) -> None:
    """Levelled, a channel with a low floor is not buried in the noise of the others."""
    least = noise.min()
    for i in range(len(noise)):
        gain = math.sqrt(least / noise[i])
        for branch in range(len(mixture)):
            mixture[branch, i] *= gain


class CovarianceDecoder:
    """Learns the noise floor from unmixed dwells, and asks for them when it needs them."""

    def __init__(
        self,
        band: Band,
        branches: int,
        min_snr: float,
        max_false_idle: float,
        noise: NoiseFloor,
        rng: np.random.Generator,
        classic: Classic | None = None,
    ) -> None:
        self._band, self._branches, self._rng = band, branches, rng
        weakest = min_snr * band.worst_gain
        # Signals too weak to count as busy are still there, and must be modelled.
        self.levels = LevelPrior(band.channels, min(weakest, 1))
        self._solver = MixedSolver(
            self.levels.snrs, BUSY_FROM * weakest, spare_s(band), rng, classic
        )
        self._noise = noise
        self._yield = YieldModel(band, branches, self.levels, max_false_idle)
        self._dwell_s = band.slot_s / band.dwells
        self._dwell = self._next_survey = 0
        self._survey_gap = _FIRST_SURVEY_GAP
        self._clips_unmixed = False
        self._last_look = np.full(band.channels, -1)

    @property
    def yield_table(self) -> Floats:
        return self._yield.table

    @property
    def load(self) -> Floats:
        return self._yield.load

    def adjust(self, plan: Plan) -> Plan:
        self._dwell += 1
        if self._branches < self._band.channels and (survey := self._survey()):
            return survey
        if plan.mixture is None:
            return plan
        levelled = plan.mixture.astype(np.complex128, order="C")
        _level(levelled, self._noise.floor(plan.channels).level)
        return Plan(plan.channels, levelled)

    def _survey(self) -> Plan | None:
        """Now and then, an unmixed look at the channels that have waited longest for one."""
        if self._noise.trusted and self._noise.complete:
            if self._dwell < self._next_survey:
                return None
            self._survey_gap = min(self._survey_gap + 2, _LAST_SURVEY_GAP)
        self._next_survey = self._dwell + self._survey_gap
        return Plan(np.sort(self._last_look.argsort(kind="stable")[: self._branches]))

    def decode(self, plan: Plan, measurement: Measurement, belief: Floats) -> Recovery:
        if plan.mixture is not None and measurement.samples is not None:
            recovery = self._decode_mixed(
                plan, plan.mixture, measurement, measurement.samples, belief
            )
        elif measurement.power is not None:
            recovery = self._decode_unmixed(plan, measurement.power, measurement, belief)
        else:
            return Recovery.nothing(plan, measurement.status)
        if recovery.status is not Status.OK:
            return recovery
        status = measurement.status
        if status is Status.OK and not self._noise.trusted:
            status = Status.CALIBRATING
        if status is Status.OK:
            return recovery
        evidence = recovery.evidence
        # A look at single channels that allows no idle call still shows where to look.
        if plan.mixture is not None or not self._noise.complete:
            evidence = Evidence(np.maximum(evidence.log_ratio, 0))
        return Recovery(evidence, recovery.power, recovery.noise, status)

    def _decode_unmixed(
        self, plan: Plan, power: Floats, measurement: Measurement, belief: Floats
    ) -> Recovery:
        channels, noise, clipped = plan.channels, self._noise, measurement.status is Status.CLIPPED
        self._last_look[channels], self._clips_unmixed = self._dwell, clipped
        if clipped:
            floor = noise.glance(channels, power)
        else:
            noise.learn(channels, power, self._dwell * self._dwell_s)
            floor = noise.floor(channels)
        priors = self.levels.of(channels)
        found = weigh_unmixed(
            power / floor.level,
            floor.variance + 1 / measurement.snapshots,
            belief,
            self.levels.snrs,
            priors,
            self._solver.cut,
            self._rng.random(len(channels)),
        )
        for_calls, drawn, log_ratio = found[0], found[1], found[2]
        if not clipped:
            if self._branches < self._band.channels:
                self.levels.check(np.sign(drawn), drawn < FAINT * self.levels.snrs[0], priors)
            self.levels.record(channels, drawn)
        self._yield.learn_unmixed()
        return Recovery(Evidence(log_ratio), power, floor.level, for_calls=for_calls)

    def _decode_mixed(
        self,
        plan: Plan,
        mixture: Complexes,
        measurement: Measurement,
        samples: Complexes,
        belief: Floats,
    ) -> Recovery:
        channels, clipped = plan.channels, measurement.status is Status.CLIPPED
        floor, priors = self._noise.floor(channels), self.levels.of(channels)
        fit = self._solver.fit(samples, measurement.snapshots, mixture, floor, belief, priors)
        if fit is Status.MODEL_MISMATCH or clipped:
            # Mixing tells little while this lasts, and the floor may have moved when it is over.
            self._next_survey, self._survey_gap = self._dwell, self._survey_gap // 2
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
            self._noise.follow_gain(fit.floor_rise, self._dwell * self._dwell_s)
        return Recovery(Evidence(log_ratio), floor.level * (1 + fit.snr), floor.level)
