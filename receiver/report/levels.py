"""The range, the mean and the percentiles of each channel's level, and its noise floor."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from receiver.occupancy.calls import Floats, Levels
from receiver.occupancy.kinds import ratio

# Percentiles come from a histogram, which reaches this far under a channel's first levels.
_STEP_DB, _STEPS, _BELOW_DB = 0.5, 320, 50


class LevelDistribution:
    def __init__(self, channels: int) -> None:
        self.lowest, self.highest = np.full((2, channels), np.nan)
        #: Each channel's lowest floor, and its highest.
        self.floor_range = np.full((2, channels), np.nan)
        self._power, self._powers, self._floor, self._floors = np.zeros((4, channels))
        self._origin = np.full(channels, np.nan)
        self._histogram = np.zeros((channels, _STEPS), np.uint32)

    def add(self, power_db: Levels, noise_db: Levels, slots: NDArray[Any] | float = 1.0) -> None:
        """Rows by channels, with NaN for unknown. Each level is the mean of so many slots."""
        self.reach(power_db, power_db)
        self.floor_range[0] = np.fmin(self.floor_range[0], np.fmin.reduce(noise_db))
        self.floor_range[1] = np.fmax(self.floor_range[1], np.fmax.reduce(noise_db))
        power = np.exp(power_db * np.float64(np.log(10) / 10), dtype=np.float64)
        for total, count, values in (
            (self._power, self._powers, power),
            (self._floor, self._floors, noise_db),
        ):
            known = values == values
            total += (np.where(known, values, 0) * slots).sum(axis=0, dtype=np.float64)
            count += (known * slots).sum(axis=0)

    def reach(self, lowest_db: Levels, highest_db: Levels) -> None:
        self.lowest = np.fmin(self.lowest, np.fmin.reduce(lowest_db))
        self.highest = np.fmax(self.highest, np.fmax.reduce(highest_db))

    @property
    def mean_db(self) -> Floats:
        """Of the power, not of its decibels."""
        return np.asarray(10 * np.log10(ratio(self._power, self._powers)))

    @property
    def floor_db(self) -> Floats:
        return ratio(self._floor, self._floors)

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
