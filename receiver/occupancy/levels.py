"""The range and the mean of each channel's level and noise floor."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from receiver.occupancy.calls import Floats, Levels
from receiver.occupancy.kinds import ratio


class LevelTotals:
    def __init__(self, channels: int) -> None:
        self.lowest, self.highest = np.full((2, channels), np.nan)
        #: Each channel's lowest floor, and its highest.
        self.floor_range = np.full((2, channels), np.nan)
        self._power, self._powers, self._floor, self._floors = np.zeros((4, channels))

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
