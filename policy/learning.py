"""Beliefs about channels whose Markov chains are unknown.

Each channel runs one exact filter for every (p00, p10) on a grid and weighs them by how well
they predicted its looks. The prior over the grid is the average posterior of all channels, so
a channel that is seldom sensed borrows from the rest.
"""

import math

import numpy as np
from numba import njit

from policy.interfaces import Chain, Evidence, Floats, Indices
from policy.planner import overload_log_ratio

_SWITCH_PROBABILITIES = np.array(
    [0.001, 0.005, 0.02, 0.05, 0.1, 0.17, 0.27, 0.4, 0.55, 0.7, 0.85, 0.97]
)
_P00 = np.repeat(1 - _SWITCH_PROBABILITIES, len(_SWITCH_PROBABILITIES))
_P10 = np.tile(_SWITCH_PROBABILITIES, len(_SWITCH_PROBABILITIES))
# The chance, each slot, that a channel's statistics are drawn afresh.
_CHANGE_RATE = 1e-3
# Enough for any look to be decisive, and no weight underflows.
_STRONGEST_EVIDENCE = 30.0
# About how many slots a channel is left alone before a look is worth more than its reward.
_STALE_SLOTS = 4


@njit(
    "f8[:, ::1](f8[:, ::1], f8[:, ::1], f8[::1], f8[::1], f8[::1], f8[::1])",
    cache=True,
    fastmath=True,
    error_model="numpy",
)
def _advance(
    fit: Floats, idle: Floats, shared: Floats, log_ratio: Floats, p00: Floats, p10: Floats
) -> Floats:
    """Update the [channel, chain] arrays `fit` and `idle` and the prior `shared`, in place.

    Returns three rows: each channel's belief, its standard deviation over chains, and its p00.
    """
    channels, chains = fit.shape
    moments = np.empty((3, channels))
    votes = np.zeros(chains)
    for i in range(channels):
        ratio = math.exp(min(max(log_ratio[i], -_STRONGEST_EVIDENCE), _STRONGEST_EVIDENCE))
        total = 0.0
        for g in range(chains):
            likelihood = idle[i, g] + (1 - idle[i, g]) * ratio
            idle[i, g] = p10[g] + idle[i, g] / likelihood * (p00[g] - p10[g])
            fit[i, g] *= likelihood
            total += fit[i, g] * shared[g]
        keep = (1 - _CHANGE_RATE) / total
        mean = mean_square = stays_idle = 0.0
        for g in range(chains):
            fit[i, g] = fit[i, g] * keep + _CHANGE_RATE
            weight = fit[i, g] * shared[g]
            votes[g] += weight
            mean += weight * idle[i, g]
            mean_square += weight * idle[i, g] ** 2
            stays_idle += weight * p00[g]
        moments[0, i] = mean
        moments[1, i] = math.sqrt(max(mean_square - mean**2, 0.0))
        moments[2, i] = stays_idle
    for g in range(chains):
        # One imaginary channel votes for every chain alike, so none is ever ruled out.
        shared[g] = (votes[g] + 1 / chains) / (channels + 1)
    return moments


class LearnedBelief:
    """Learns each channel's chain online from partial and uncertain looks."""

    def __init__(self, channels: int) -> None:
        stationary = _P10 / (1 - _P00 + _P10)
        self._fit = np.ones((channels, len(_P00)))
        self._idle = np.tile(stationary, (channels, 1))
        self._shared = np.full(len(_P00), 1 / len(_P00))
        self.belief: Floats = self._idle @ self._shared
        self._doubt = np.zeros(channels)
        self._stays_idle = self.chain.p00
        self._staleness = np.zeros(channels)

    @property
    def chain(self) -> Chain:
        """The posterior mean of each channel's probabilities."""
        weights = self._fit * self._shared
        weights /= weights.sum(axis=1, keepdims=True)
        return Chain(weights @ _P00, weights @ _P10)

    def promise(self, belief: Floats) -> Floats:
        """The beliefs, raised where a look would also teach something.

        An uncertain chain adds a standard deviation. A channel left alone rises towards
        belief / (1 - p00 + belief): if found idle, it is likely to pay again in later slots.
        """
        optimistic = np.minimum(belief + self._doubt, belief.max())
        lasting = belief / (1 - self._stays_idle + belief)
        promise: Floats = np.maximum(optimistic, belief + (lasting - belief) * self._staleness)
        return promise

    def weigh(self, belief: Floats, evidence: Evidence) -> Floats:
        """A failure is evidence too: eq. 7 ignores it, and so can repeat it for ever."""
        if evidence.exceeded is None:
            return evidence.log_ratio
        return overload_log_ratio(belief, evidence.exceeded)

    def update(self, channels: Indices, log_ratio: Floats) -> None:
        everywhere = np.zeros(len(self.belief))
        everywhere[channels] = log_ratio
        moments = _advance(self._fit, self._idle, self._shared, everywhere, _P00, _P10)
        self.belief, self._doubt, self._stays_idle = moments
        self._staleness += (1 - self._staleness) / _STALE_SLOTS
        self._staleness[channels] = 0
