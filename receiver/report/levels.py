"""The percentiles of each channel's level."""

import numpy as np

from receiver.occupancy.calls import Floats, Levels
from receiver.occupancy.levels import LevelTotals

# Percentiles come from a histogram, which reaches this far under a channel's first levels.
_STEP_DB, _STEPS, _BELOW_DB = 0.5, 320, 50


class LevelDistribution(LevelTotals):
    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self._origin = np.full(channels, np.nan)
        self._histogram = np.zeros((channels, _STEPS), np.uint32)

    def add_slots(self, power_db: Levels, noise_db: Levels) -> None:
        self.add(power_db, noise_db)
        self._origin = np.where(
            np.isnan(self._origin), self.lowest.round() - _BELOW_DB, self._origin
        )
        known = np.flatnonzero(~np.isnan(power_db))
        channels, values = known % power_db.shape[1], power_db.ravel()[known].astype(np.float64)
        steps = np.rint((values - self._origin[channels]) / _STEP_DB).clip(0, _STEPS - 1)
        np.add.at(
            self._histogram.reshape(-1), channels * _STEPS + steps.astype(np.int64), np.uint32(1)
        )

    def percentile_db(self, share: float) -> Floats:
        """NaN where some levels are known only as means."""
        below = self._histogram.cumsum(axis=1, dtype=np.uint32)
        steps = (below < share * below[:, -1:]).sum(axis=1)
        level_db = np.clip(self._origin + steps * _STEP_DB, self.lowest, self.highest)
        return np.where(below[:, -1] < self._powers, np.nan, level_db)
