"""The statistics of each channel's level and noise floor."""

import numpy as np

from receiver.report.calls import Calls, Floats
from receiver.report.shares import ratio

# Percentiles come from a histogram, which reaches this far under a channel's first levels.
_STEP_DB, _STEPS, _BELOW_DB = 0.5, 320, 50


class LevelTotals:
    def __init__(self, channels: int) -> None:
        self.lowest, self.highest, self._origin = np.full((3, channels), np.nan)
        #: Each channel's lowest floor, and its highest.
        self.floor_range = np.full((2, channels), np.nan)
        self._power, self._floor, self._floors = np.zeros((3, channels))
        self._histogram = np.zeros((channels, _STEPS), np.uint32)

    def add(self, calls: Calls) -> None:
        power_db, noise_db = calls.power_db, calls.noise_db
        self.lowest = np.fmin(self.lowest, np.fmin.reduce(power_db))
        self.highest = np.fmax(self.highest, np.fmax.reduce(power_db))
        self.floor_range[0] = np.fmin(self.floor_range[0], np.fmin.reduce(noise_db))
        self.floor_range[1] = np.fmax(self.floor_range[1], np.fmax.reduce(noise_db))
        self._origin = np.where(
            np.isnan(self._origin), self.lowest.round() - _BELOW_DB, self._origin
        )
        known = np.flatnonzero(~np.isnan(power_db))
        channels, values = known % power_db.shape[1], power_db.ravel()[known].astype(np.float64)
        steps = np.rint((values - self._origin[channels]) / _STEP_DB).clip(0, _STEPS - 1)
        np.add.at(
            self._histogram.reshape(-1), channels * _STEPS + steps.astype(np.int64), np.uint32(1)
        )
        self._power += np.bincount(channels, np.exp(values * (np.log(10) / 10)), len(self._power))
        self._floor += np.nansum(noise_db, axis=0, dtype=np.float64)
        self._floors += (~np.isnan(noise_db)).sum(axis=0)

    @property
    def mean_db(self) -> Floats:
        """Of the power, not of its decibels."""
        return np.asarray(10 * np.log10(ratio(self._power, self._histogram.sum(axis=1))))

    @property
    def floor_db(self) -> Floats:
        return ratio(self._floor, self._floors)

    def percentile_db(self, share: float) -> Floats:
        below = self._histogram.cumsum(axis=1, dtype=np.uint32)
        steps = (below < share * below[:, -1:]).sum(axis=1)
        return np.asarray(np.clip(self._origin + steps * _STEP_DB, self.lowest, self.highest))
