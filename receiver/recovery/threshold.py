"""Decoders that judge a channel by its level alone."""

import numpy as np

from policy.belief import CERTAIN
from policy.interfaces import Evidence, Floats, Plan
from policy.planner import sparsity_limit_table
from receiver.frontends.interfaces import Levels, Measurement
from receiver.recovery.interfaces import Decoder, Recovery
from receiver.status import Status

# These say only that the floor is in doubt, and a threshold needs none.
_FLOOR_IN_DOUBT = (Status.CALIBRATING, Status.RAISED_FLOOR)


class SurveyDecoder(Decoder):
    """A survey's levels have been judged as they were read."""

    load = yield_table = np.empty(0)

    def __init__(self, channels: int) -> None:
        self.load, self.yield_table = np.ones(channels), sparsity_limit_table(channels, channels, 0)

    def decode(
        self, plan: Plan, measurement: Measurement, belief: Floats, time_s: float
    ) -> Recovery:
        if not isinstance(levels := measurement.data, Levels):
            return Recovery.nothing(plan, measurement.status)
        observed = ~np.isnan(levels.occupancy)
        log_ratio = np.where(observed, CERTAIN * (2 * levels.occupancy - 1), 0)
        return Recovery(Evidence(log_ratio), levels.power, levels.noise, observed=observed)


class LevelDecoder(Decoder):
    """Puts another decoder's levels on the user's scale, and may judge them by a threshold."""

    def __init__(self, decoder: Decoder, offset_db: float, threshold_db: float | None) -> None:
        self._decoder, self._gain = decoder, 10 ** (offset_db / 10)
        self._threshold = None if threshold_db is None else 10 ** (threshold_db / 10)

    @property
    def yield_table(self) -> Floats:
        return self._decoder.yield_table

    @property
    def load(self) -> Floats:
        return self._decoder.load

    def calibration_dwell(self) -> Plan | None:
        return self._decoder.calibration_dwell()

    def column_gains(self, plan: Plan) -> Floats | None:
        return self._decoder.column_gains(plan)

    def decode(
        self, plan: Plan, measurement: Measurement, belief: Floats, time_s: float
    ) -> Recovery:
        found = self._decoder.decode(plan, measurement, belief, time_s)
        if found.power is None or found.noise is None:
            return found
        evidence, status, power = found.evidence, found.status, found.power * self._gain
        if self._threshold is not None:
            sides = (power > self._threshold).astype(np.float64) - (power <= self._threshold)
            evidence = Evidence(CERTAIN * sides)
            if status in _FLOOR_IN_DOUBT and (found.observed is None or found.observed.any()):
                status = Status.OK
        return Recovery(
            evidence, power, found.noise * self._gain, status, found.observed, found.proven
        )
