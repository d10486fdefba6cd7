"""The decoder for noisy signals: an energy detector when unmixed, a covariance fit when mixed."""

import numpy as np
from scipy.special import ndtr

from policy.belief import CERTAIN
from policy.interfaces import Complexes, Evidence, Floats, Plan
from receiver.frontends.interfaces import Band, Measurement
from receiver.recovery.interfaces import Recovery
from receiver.recovery.mixed import MixedFit, Solver, fit_mixed
from receiver.recovery.noise_floor import Floor, NoiseFloor
from receiver.recovery.sampler import variance_log_ratio
from receiver.status import Status

# Folding more channels than this into a branch buries a weak signal in their noise.
_MOST_FOLDING = 16
# With more channels than this for each of the K^2 covariances, two weak signals pass for noise.
_MOST_CHANNELS_AN_ENTRY = 4
_MOST_MIXED_CHANNELS = 512
# The evidence that a typical idle call needs.
_TYPICAL_EVIDENCE = 2.3
_YIELD_MEMORY_SLOTS = 32
# Surveys come closer together at first, while each still improves the floor.
_FIRST_SURVEY_GAP, _LAST_SURVEY_GAP = 4, 32


def energy_log_ratio(power: Floats, floor: Floor, snapshots: int, weakest_snr: float) -> Floats:
    """The evidence for the weakest busy signal, so that a stronger one is never missed more."""
    # When only strong signals count as busy, idle includes those half as loud.
    scale = np.full(len(power), min(1 + weakest_snr, 2.0))
    measured = power / floor.level * scale / (1 + weakest_snr)
    effective_snapshots = 1 / (1 / snapshots + floor.variance)
    log_ratio: Floats = variance_log_ratio(scale, measured, effective_snapshots)
    return log_ratio.clip(-CERTAIN, CERTAIN)


class _YieldModel:
    """Predicts the share of idle channels that a mixed slot clears.

    Nulling k transmitters leaves K - k dimensions, shared by the noise of L - k channels, so a
    channel keeps about (K - k) / (L - k) of its SNR. The fits so far correct that by a factor.
    """

    def __init__(self, band: Band, branches: int, weakest_snr: float) -> None:
        folding = min(_MOST_FOLDING, _MOST_CHANNELS_AN_ENTRY * branches)
        largest = min(band.channels, folding * branches, _MOST_MIXED_CHANNELS)
        mixes = branches < largest and band.dwell_snapshots >= 2 * branches
        self._sizes = np.arange((largest if mixes else branches) + 1)[:, None]
        self._busy_counts = np.arange(branches if mixes else 1)
        self._branches, self._snapshots, self._weakest_snr = (
            branches,
            band.dwell_snapshots,
            weakest_snr,
        )
        self._efficiency = 1.0
        self._fits = 0
        self.table = self._tabulate()

    def learn(self, fit: MixedFit) -> None:
        expected = (self._branches - fit.busy_count) / (len(fit.gain) - fit.busy_count)
        idle_gain = fit.gain.sum() / (len(fit.gain) - fit.busy_count)
        self._efficiency += (
            (idle_gain - self._efficiency * expected) / (expected + 0.1) / _YIELD_MEMORY_SLOTS
        )
        self._fits += 1
        if self._fits % (_YIELD_MEMORY_SLOTS // 4) == 0:
            self.table = self._tabulate()

    def _tabulate(self) -> Floats:
        busy = self._busy_counts
        gain = self._efficiency * (self._branches - busy) / np.maximum(self._sizes - busy, 1)
        gain[self._branches] = 1
        scale = 1 + self._weakest_snr * gain
        # On an idle channel, the evidence for idle is near Gaussian with this mean and spread.
        mean = self._snapshots * (np.log(scale) + 1 / scale - 1)
        spread = self._snapshots**0.5 * (1 - 1 / scale)
        table: Floats = ndtr((mean - _TYPICAL_EVIDENCE) / spread)
        return table


class CovarianceDecoder:
    """Learns the noise floor from unmixed slots, and asks for them when it needs them."""

    def __init__(
        self,
        band: Band,
        branches: int,
        min_snr: float,
        given_floor: float | None,
        solver: Solver,
    ) -> None:
        self._band, self._branches, self._solver = band, branches, solver
        self._weakest_snr = min_snr * band.worst_gain
        self._noise = NoiseFloor(band, min_snr, given_floor)
        self._yield = _YieldModel(band, branches, self._weakest_snr)
        self._dwell = self._next_survey = 0
        self._survey_gap = _FIRST_SURVEY_GAP
        self._last_look = np.full(band.channels, -1)

    @property
    def yield_table(self) -> Floats:
        return self._yield.table

    def adjust(self, plan: Plan) -> Plan:
        self._dwell += 1
        if self._branches < self._band.channels and (survey := self._survey()):
            return survey
        if plan.mixture is None:
            return plan
        # Levelled, a channel with a low floor is not buried in the noise of the others.
        noise = self._noise.floor(plan.channels).level
        return Plan(plan.channels, plan.mixture * np.sqrt(noise.min() / noise))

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
            recovery = self._decode_mixed(plan, plan.mixture, measurement.samples, belief)
        elif measurement.power is not None:
            recovery = self._decode_unmixed(plan, measurement.power, measurement)
        else:
            return Recovery.nothing(plan, measurement.status)
        if recovery.status is Status.MODEL_MISMATCH or measurement.status is Status.CLIPPED:
            # Mixing tells little while this lasts, and the floor may have moved when it is over.
            self._next_survey, self._survey_gap = self._dwell, 0
        if recovery.status is not Status.OK:
            return recovery
        status = measurement.status
        if status is Status.OK and not self._noise.trusted:
            status = Status.CALIBRATING
        if status is Status.OK:
            return recovery
        only_busy = Evidence(np.maximum(recovery.evidence.log_ratio, 0))
        return Recovery(only_busy, recovery.power, recovery.noise, status)

    def _decode_unmixed(self, plan: Plan, power: Floats, measurement: Measurement) -> Recovery:
        self._last_look[plan.channels] = self._dwell
        if measurement.status is Status.CLIPPED:
            floor = self._noise.glance(plan.channels, power)
        else:
            self._noise.learn(
                plan.channels, power, self._dwell * self._band.slot_s / self._band.dwells
            )
            floor = self._noise.floor(plan.channels)
        log_ratio = energy_log_ratio(power, floor, measurement.snapshots, self._weakest_snr)
        return Recovery(Evidence(log_ratio), power, floor.level)

    def _decode_mixed(
        self, plan: Plan, mixture: Complexes, samples: Complexes, belief: Floats
    ) -> Recovery:
        floor = self._noise.floor(plan.channels)
        fit = fit_mixed(samples, mixture, floor, belief, self._weakest_snr, self._solver)
        if isinstance(fit, Status):
            return Recovery.nothing(
                plan, fit, self._branches - 1 if fit is Status.OVERLOADED else None
            )
        self._yield.learn(fit)
        return Recovery(Evidence(fit.log_ratio), floor.level + fit.signal_power, floor.level)
