"""Learns how loud the band's signals are. That guides the plan and the search, and no guarantee."""

import math

import numpy as np

from policy.compiling import kernel
from policy.interfaces import Floats, Indices
from receiver.recovery.gibbs import LEVEL_STEP

LEVELS = 91
# This share of the prior stays spread out, so that a signal of any level can be found.
_SPREAD_SHARE = 0.05
# Enough signals for a histogram of the band, and for the usual level of one channel.
_BAND_MEMORY, _CHANNEL_MEMORY = 256.0, 12.0

# Weak signals are the commonest, and those that a wrong prior would miss.
_SPREAD = 1 / (np.arange(LEVELS) + 2.0)
_SPREAD /= _SPREAD.sum()


@kernel
def _record(
    own: Floats,
    sightings: Floats,
    counts: Floats,
    channels: Indices,
    snr: Floats,
    belief: Floats,
    lowest: float,
) -> None:
    for i, c in enumerate(channels):
        if snr[i] > 0:
            sightings[c] = min(sightings[c] + 1, _CHANNEL_MEMORY)
            for j in range(LEVELS):
                own[c, j] *= 1 - 1 / sightings[c]
                counts[j] *= 1 - belief[i] / _BAND_MEMORY
            level = min(max(int(math.log(snr[i] / lowest) / LEVEL_STEP + 0.5), 0), LEVELS - 1)
            own[c, level] += 1 / sightings[c]
            counts[level] += belief[i]


class LevelPrior:
    """A signal counts as far as its channel was believed idle, for only those risk a wrong call."""

    def __init__(self, channels: int, lowest_snr: float) -> None:
        self.snrs = lowest_snr * np.exp(LEVEL_STEP * np.arange(LEVELS))
        #: Each channel's recent levels as a distribution, and how many it has shown.
        self.own, self.sightings = np.zeros((channels, LEVELS)), np.zeros(channels)
        # It starts as if two signals had been seen, both of the weakest level.
        self._counts = 2.0 * (np.arange(LEVELS) == 0)

    def resume(self, own: Floats, sightings: Floats, lowest_snr: float) -> None:
        """Start from levels that were counted from `lowest_snr` up."""
        shift = round(math.log(lowest_snr / self.snrs[0]) / LEVEL_STEP)
        self.own = own @ np.eye(LEVELS)[(np.arange(LEVELS) + shift).clip(0, LEVELS - 1)]
        self.sightings = sightings.clip(0, _CHANNEL_MEMORY)
        # The band may have changed since, so all its past counts for no more than the start.
        self._counts += 2 * self.own.mean(axis=0)

    def prior(self) -> Floats:
        """The probability of each level, for a busy channel."""
        learned = self._counts * ((1 - _SPREAD_SHARE) / self._counts.sum())
        return np.asarray(learned + _SPREAD_SHARE * _SPREAD)

    def record(self, channels: Indices, snr: Floats, belief: Floats) -> None:
        """`snr` is a draw from the posterior, so that weak signals are not passed over."""
        _record(self.own, self.sightings, self._counts, channels, snr, belief, self.snrs[0])

    def relative(self, cost: Floats) -> Floats:
        """Each channel's mean of a cost by level, over the band's."""
        trust = self.sightings / (self.sightings + 2)
        return np.asarray(trust * (self.own @ cost) / (cost @ self.prior()) + 1 - trust)
