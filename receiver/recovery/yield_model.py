"""Predicts the share of idle channels that a dwell clears, from theory and two measurements.

The measurements are the efficiency of the dwells that decode, and the odds that one does not.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri

from policy.interfaces import Floats
from policy.planner import busy_counts
from receiver.frontends.interfaces import Band
from receiver.recovery.decision import LEAST_EVIDENCE
from receiver.recovery.gibbs import BUSY_FROM
from receiver.recovery.levels import LevelPrior
from receiver.recovery.mixed import dense_margin, dense_misfit

# Folding more channels than this into a branch buries a weak signal in their noise.
_MOST_FOLDING = 16
# The mixed dwells that each measurement rests on.
_MEMORY = 32
# While nothing is mixed, the measurements fade over this many dwells, so that it is tried again.
_FADING_DWELLS = 1000
# Mixing must be expected to find a little more than K unmixed channels, which also teach more.
_MIXING_DISCOUNT = 0.96

_GAINS = np.geomspace(1.0, 1e-4, 48)


class Limits(NamedTuple):
    """What an idle call must meet, and what it may cost."""

    #: The weakest SNR that is guaranteed, and the most that one dwell may miss of it.
    weakest: float
    most_missed: float
    max_false_idle: float
    most_mixed: int


class YieldModel:
    def __init__(self, band: Band, branches: int, levels: LevelPrior, limits: Limits) -> None:
        self._branches, self._levels, self._limits = branches, levels, limits
        self._snapshots = snapshots = band.dwell_snapshots
        # Past 4 K^2 channels, a covariance cannot tell even a few signals apart.
        largest = min(band.channels, _MOST_FOLDING * branches, 4 * branches**2, limits.most_mixed)
        self._mixes = branches < largest and snapshots >= 2 * branches
        self._sizes = sizes = np.arange(1.0 + (largest if self._mixes else branches))[:, None]
        # The signals that a fit can hold. Each costs its prior odds and the precision of its SNR.
        margin = dense_margin(branches, dense_misfit(sizes.clip(1), snapshots))
        capacity = (margin + math.log(limits.max_false_idle)) / (1.2 + math.log(snapshots) / 2)
        # With more channels than covariances, two sets of over half as many can fit alike.
        self._capacity = capacity.clip(0.5, np.where(sizes > branches**2, branches**2 / 2, np.inf))
        self._counts = np.arange(min(largest, 2 * branches**2, int(1.3 * self._capacity.max()) + 3))
        self._within_capacity = expit((self._capacity - self._counts) / self._capacity * 10)
        self._efficiency = 1.0
        # Recent dwells that failed, and the signals in those that did not.
        self._failures, self._exposure = 0.0, 1.0 * _MEMORY
        self._dwells = self._next_refresh = 0
        self._refresh()

    def most_busy(self, size: int) -> int:
        """A dwell of this size that is overloaded had more busy channels than this."""
        return int(0.8 * self._capacity.item(min(size, len(self._capacity) - 1)))

    def learn_unmixed(self) -> None:
        self._failures -= self._failures / _FADING_DWELLS
        self._exposure += max(_MEMORY - self._exposure, 0) / _FADING_DWELLS
        self._efficiency += (1 - self._efficiency) / _FADING_DWELLS
        self._tick()

    def learn_failure(self) -> None:
        self._failures += 1 - self._failures / _MEMORY
        self._exposure -= self._exposure / _MEMORY
        self._next_refresh -= _MEMORY // 2
        self._tick()

    def learn(self, belief: Floats, cleared: int) -> None:
        """A mixed dwell over channels with `belief` was decoded, and `cleared` so many."""
        size = len(belief)
        self._failures -= self._failures / _MEMORY
        self._exposure += 1 + size - belief.sum() - self._exposure / _MEMORY
        if size < len(self._clearances):
            # Not the decoder's own count of signals, which is highest where it clears least.
            chances = busy_counts(belief, len(self._counts) - 1)[size] * self._within_capacity[size]
            expected = chances @ self._clearances[size] / (chances.sum() + 1e-9)
            self._efficiency += (cleared - self._efficiency * expected) / (expected + 1) / _MEMORY
        self._tick()

    def _tick(self) -> None:
        self._dwells += 1
        if self._mixes and self._dwells >= self._next_refresh:
            self._refresh()

    def _refresh(self) -> None:
        self._next_refresh = self._dwells + min(1 + self._dwells // 4, 2 * _MEMORY)
        branches, sizes, counts = self._branches, self._sizes, self._counts
        snrs, prior, weakest = self._levels.snrs, self._levels.prior(), self._limits.weakest
        # The channels' gains add up to the K dimensions: (L - k) gain + k taken(gain) = K.
        taken = _GAINS * ((1 + snrs) / (1 + np.outer(_GAINS, snrs)) @ prior)
        gains = np.transpose(
            [np.interp(sizes[:, 0], k + (branches - k * taken) / _GAINS, _GAINS) for k in counts]
        )
        # Each signal also uses up one of the K^2 covariances.
        gains *= np.sqrt((1 - counts / branches**2).clip(1e-3))
        faint = prior[(snrs >= BUSY_FROM * weakest) & (snrs < 2 * weakest)].sum()
        odds = (counts + 0.5) / (sizes - counts + 0.5).clip(0.5)
        needed = np.log(odds / self._limits.max_false_idle).clip(LEAST_EVIDENCE)
        share = self._share(gains.clip(1e-9, 1), needed + math.log(faint + 1e-9))
        self._clearances = share * (sizes - counts).clip(0)
        decodes = self._exposure / (self._exposure + self._failures * (1 + counts))
        self.table: Floats = share * self._within_capacity * decodes
        self.table *= min(self._efficiency, _MIXING_DISCOUNT)
        self.table[branches] = self._share(np.ones(1), needed[branches, :1])
        # A signal of any level takes up capacity, and a loud one a whole dimension as well.
        self.load = self._levels.relative(1 + snrs / (snrs + 2 * len(sizes) / branches))

    def _share(self, gain: Floats, evidence: Floats) -> Floats:
        """Of idle channels: those that rule out the weakest signal, and have this much `evidence`.

        Each condition is a highest reading, here in standard deviations of an idle channel's.
        """
        snr, root = self._limits.weakest * gain, math.sqrt(self._snapshots)
        guaranteed = snr * root + ndtri(self._limits.most_missed) * (1 + snr)
        likely = root * ((np.log1p(snr) - evidence / self._snapshots) * (1 + 1 / snr) - 1)
        return np.asarray(ndtr(np.minimum(guaranteed, likely)))
