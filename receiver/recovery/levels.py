"""Learns how loud the band's transmitters are, and each channel's in particular."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from policy.interfaces import Floats, Indices
from receiver.recovery.gibbs import LEVEL_STEP

LEVELS = 91
# Whatever has been seen, this share of the prior stays spread over all levels, and this share
# at the weakest. The second decides how readily a signal weaker than any before is noticed.
_SPREAD_SHARE, _WEAKEST_SHARE = 0.06, 0.01
_USUAL_LEVELS = 41
_TYPICAL_CHANNELS = 128
# The band starts as if this many channels had shown the weakest level, and as many any level.
_CAUTIOUS_VOTES = 1.0
_REMEMBERED_SIGHTINGS = 12.0
_OWN_SHARE = 0.4
# A channel that has shown nothing may hold a signal that is being missed, so it starts this wary.
_UNSEEN_SHARE = 0.2
# A signal within this many levels of the weakest is easily missed, and so counts for more.
_FAINT_LEVELS, _FAINT_STEP = 2, 0.3
#: The same as a multiple of the weakest SNR, with room for the error of a mixed look.
FAINT = 1.8
# The alternative hypothesis: the band has changed, and this share of its signals is now faint.
_ALTERNATIVE_WINS = 30.0
_ALTERNATIVE_SHARE, _ALTERNATIVE_CHANCE, _ALTERNATIVE_CHANCE_ON_RESUMING = 0.5, 1e-3, 0.2
# The sampler overstates small probabilities, which over many channels would pass for evidence.
_SAMPLER_SLACK = 0.03

_SPREAD = np.where(np.arange(LEVELS) < _USUAL_LEVELS, 1.0, 0.2)
_SPREAD /= _SPREAD.sum()
_WEAKEST = (np.arange(LEVELS) == 0).astype(np.float64)


@njit("void(f8[:, ::1], f8[::1], f8[::1], i8[::1], f8[::1], f8)", cache=True, fastmath=True)
def _record(
    own: Floats, sightings: Floats, votes: Floats, channels: Indices, snr: Floats, lowest: float
) -> None:
    for i in range(len(channels)):
        if snr[i] > 0:
            c = channels[i]
            sightings[c] = min(sightings[c] + 1, _REMEMBERED_SIGHTINGS)
            level = int(math.log(snr[i] / lowest) / LEVEL_STEP + 0.5)
            step = max(1 / sightings[c], _FAINT_STEP * (level < _FAINT_LEVELS))
            for j in range(LEVELS):
                votes[j] = max(votes[j] - step * own[c, j], 0.0)
                own[c, j] *= 1 - step
            for near in (level - 1, level, level, level + 1):
                own[c, min(max(near, 0), LEVELS - 1)] += step / 4
                votes[min(max(near, 0), LEVELS - 1)] += step / 4


@njit("f8[:, ::1](f8[:, ::1], f8[::1], f8[::1], i8[::1])", cache=True, fastmath=True)
def _priors(own: Floats, sightings: Floats, votes: Floats, channels: Indices) -> Floats:
    shared = (votes + _CAUTIOUS_VOTES * (_SPREAD + _WEAKEST)) / (votes.sum() + 2 * _CAUTIOUS_VOTES)
    standing = _SPREAD_SHARE * _SPREAD + _WEAKEST_SHARE * _WEAKEST
    learned = 1 - _SPREAD_SHARE - _WEAKEST_SHARE
    priors = np.empty((len(channels), LEVELS))
    for i, c in enumerate(channels):
        mine = _OWN_SHARE * sightings[c] / (sightings[c] + 1)
        wary = _UNSEEN_SHARE * (1 - sightings[c] / _REMEMBERED_SIGHTINGS) ** 4
        for j in range(LEVELS):
            priors[i, j] = standing[j] + learned * (
                mine * own[c, j] + (1 - mine - wary) * shared[j]
            )
        priors[i, 0] += learned * wary
    return priors


@njit("Tuple((f8, f8[::1]))(f8, f8[::1], b1[::1], f8[:, ::1])", cache=True)
def _weigh_alternative(
    odds: float, busy: Floats, faint: NDArray[np.bool_], priors: Floats
) -> tuple[float, Floats]:
    """The alternative's odds after a dwell, and the evidence for busy they add to each channel."""
    ratios = np.ones(len(busy))
    for i in range(len(busy)):
        share = priors[i, : _FAINT_LEVELS + 1].sum()
        ratios[i] = 1 - _ALTERNATIVE_SHARE + _ALTERNATIVE_SHARE * faint[i] / share
        odds = min(odds * (1 + max(busy[i] - _SAMPLER_SLACK, 0) * (ratios[i] - 1)), 1e30)
    return odds, np.log1p(np.maximum(ratios - 1, 0) * odds / (1 + odds))


class LevelPrior:
    """Each channel has one vote, so one busy transmitter cannot teach it that all are loud."""

    def __init__(self, channels: int, lowest_snr: float) -> None:
        self.snrs = lowest_snr * np.exp(LEVEL_STEP * np.arange(LEVELS))
        #: Each channel's recent levels as a distribution, and how many it has shown.
        self.own, self.sightings = np.zeros((channels, LEVELS)), np.zeros(channels)
        self._votes = np.zeros(LEVELS)
        self._alternative_odds = 0.0

    def resume(self, own: Floats, sightings: Floats, lowest_snr: float) -> None:
        """Start from levels that were counted from `lowest_snr` up."""
        shift = round(math.log(lowest_snr / self.snrs[0]) / LEVEL_STEP)
        self.own = own @ np.eye(LEVELS)[(np.arange(LEVELS) + shift).clip(0, LEVELS - 1)]
        self.sightings = sightings.clip(0, _REMEMBERED_SIGHTINGS)
        self._votes = self.own.sum(axis=0)
        self._alternative_odds = _ALTERNATIVE_CHANCE_ON_RESUMING

    def of(self, channels: Indices) -> Floats:
        """Each channel's probability of each level, if it is busy."""
        return _priors(self.own, self.sightings, self._votes, channels)

    def shared(self) -> Floats:
        """The same for a typical channel."""
        some = np.arange(0, len(self.own), -(-len(self.own) // _TYPICAL_CHANNELS))
        return np.asarray(self.of(some).mean(axis=0))

    def check(self, busy: Floats, faint: NDArray[np.bool_], priors: Floats) -> Floats:
        """Test the levels against a dwell decoded with `priors`. Returns extra evidence for busy.

        Faint signals that are not expected are mostly missed, so counting sightings is too slow.
        """
        self._alternative_odds, extra = _weigh_alternative(
            self._alternative_odds + _ALTERNATIVE_CHANCE, busy, faint, priors
        )
        if self._alternative_odds > _ALTERNATIVE_WINS:
            self.own += _ALTERNATIVE_SHARE * (np.outer(self.own.sum(axis=1), _WEAKEST) - self.own)
            self.sightings, self._votes = self.sightings.clip(0, 4), self.own.sum(axis=0)
            self._alternative_odds = 0.0
        return extra

    def record(self, channels: Indices, snr: Floats) -> None:
        """`snr` is a draw from the posterior, so that weak signals are not passed over."""
        _record(self.own, self.sightings, self._votes, channels, snr, self.snrs[0])

    def relative(self, cost: Floats) -> Floats:
        """Each channel's mean of a cost by level, over the band's."""
        usual = cost @ self.shared()
        trust = self.sightings / (self.sightings + 2)
        return np.asarray(trust * (self.own @ cost) / usual + 1 - trust)
