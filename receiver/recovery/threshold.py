"""The decoder for a survey, whose levels have been held against a threshold as they were read."""

import numpy as np

from policy.belief import CERTAIN
from policy.interfaces import Evidence, Floats, Plan
from policy.planner import sparsity_limit_table
from receiver.frontends.interfaces import Levels, Measurement
from receiver.recovery.interfaces import Decoder, Recovery


class ThresholdDecoder(Decoder):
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
