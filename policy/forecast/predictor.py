"""Predicts whether a channel will be busy, by context mixing.

Outcomes are counted under each context. With b busy and i idle there, and a prior p:

    q   = (b_0 + 2p) / (b_0 + i_0 + 2)                   the first context, shrunk towards p
    x_k = logit((b_k + q) / (b_k + i_k + 1)) - logit(q)  what context k adds to that
    P(busy) = logistic((logit(q) + w . x) / sqrt(1 + v))  v being the variance of w . x

The weights are the sum of the channel's own and the band's. They follow an extended Kalman
filter with a diagonal covariance, so there is no learning rate to suit to the traffic.
"""

from typing import NamedTuple, Self

import numpy as np
from numba import njit

from policy.forecast.contexts import CONTEXTS, SITUATIONS, Keys
from policy.forecast.history import Singles
from policy.interfaces import Floats, Indices

#: No forecast is surer than this.
LEAST_CHANCE = 1e-5
# The contexts, a constant, and how far the first context moved the prior.
_INPUTS = CONTEXTS + 2
# Where the contexts agree on log odds below this, an idle channel has weights for that alone:
# grants are decided there, and the likelier outcomes would otherwise set the weights.
_RARE = -3.5
_GROUPS = SITUATIONS + 1
# The prior variance of a channel's weights and of the band's, and what each gains at a step.
_OWN_VARIANCE, _OWN_DRIFT = 4e-3, 3e-6
_SHARED_VARIANCE, _SHARED_DRIFT = 4e-3, 1e-8
# The inputs are correlated, so a diagonal covariance would shrink too fast at the full rate.
_SHRINKING = 0.5
# A context remembers about this many outcomes.
_MEMORY = 300.0
# The table of counts takes 96 kB a channel, and at most 24 MB.
_ENTRIES_A_CHANNEL, _MOST_ENTRIES = 1 << 13, 1 << 21
_ROOT_HALF_BITS = np.float32(0.5**0.5).view(np.int32)


class Forecasts(NamedTuple):
    """A row a channel: a forecast, and what is needed to learn from its outcome."""

    keys: Keys
    groups: Indices
    inputs: Singles
    chance: Floats
    #: Of the log odds, from doubt about the weights.
    variance: Floats

    @classmethod
    def of(cls, channels: int) -> Self:
        return cls(
            np.zeros((channels, CONTEXTS), np.uint32),
            np.zeros(channels, np.int64),
            np.zeros((channels, _INPUTS), np.float32),
            np.zeros(channels),
            np.zeros(channels),
        )


@njit(cache=True, error_model="numpy", fastmath=True)
def _take_logarithms(values: Singles) -> None:
    """In place, to 1e-4. numba's own logarithm takes one value at a time.

    With the mantissa m within a factor of sqrt 2 of 1, ln m = 2 artanh((m - 1) / (m + 1)).
    """
    for i in range(len(values)):
        bits = np.float32(values[i]).view(np.int32)
        exponent = np.int32(bits - _ROOT_HALF_BITS) >> np.int32(23)
        mantissa = np.int32(bits - (exponent << np.int32(23))).view(np.float32)
        z = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
        series = z * (np.float32(2) + np.float32(2 / 3) * z * z)
        values[i] = np.float32(np.int32(exponent)) * np.float32(0.69314718) + series


@njit(cache=True, error_model="numpy", fastmath=True)
def _predict(
    counts: Singles,
    own: Singles,
    shared: Singles,
    keys: Keys,
    groups: Indices,
    inputs: Singles,
    chance: Floats,
    variance: Floats,
    channels: Indices,
    prior: Floats,
) -> None:
    mask, one = np.uint32(len(counts) - 1), np.float32(1)
    # Three passes, so that the reads of the table overlap and the logarithms go in vectors.
    ratios = np.empty((len(channels), _INPUTS), np.float32)
    for i in range(len(channels)):
        c = np.uint64(channels[i])
        p = q = np.float32(min(max(prior[c], LEAST_CHANCE), 1 - LEAST_CHANCE))
        first = np.uint64(keys[c, 0] & mask)
        if counts[first, 0] == np.float32(keys[c, 0] >> 8):
            q = (counts[first, 1] + p + p) / (counts[first, 1] + counts[first, 2] + one + one)
        q = min(q, np.float32(1 - LEAST_CHANCE))
        for k in range(CONTEXTS):
            entry = np.uint64(keys[c, k] & mask)
            found = np.float32(counts[entry, 0] == np.float32(keys[c, k] >> 8))
            ratios[i, k] = (found * counts[entry, 1] + q) / (found * counts[entry, 2] + one - q)
        ratios[i, CONTEXTS], ratios[i, CONTEXTS + 1] = q / (one - q), p / (one - p)
    _take_logarithms(ratios.reshape(-1))
    for i in range(len(channels)):
        c, log_odds, total = np.uint64(channels[i]), ratios[i, CONTEXTS], np.float32(0)
        for k in range(CONTEXTS):
            inputs[c, k] = ratios[i, k] - log_odds
            total += ratios[i, k] - log_odds
        inputs[c, CONTEXTS], inputs[c, CONTEXTS + 1] = one, log_odds - ratios[i, CONTEXTS + 1]
        if not groups[c] and log_odds + total * (2 / CONTEXTS) < _RARE:
            groups[c] = _GROUPS - 1
        group, doubt = np.uint64(groups[c]), np.float32(0)
        for k in range(_INPUTS):
            log_odds += inputs[c, k] * (own[c, group, 0, k] + shared[group, 0, k])
            doubt += inputs[c, k] * inputs[c, k] * (own[c, group, 1, k] + shared[group, 1, k])
        mean = one / (one + np.exp(-log_odds / np.sqrt(one + doubt)))
        chance[c], variance[c] = min(max(mean, LEAST_CHANCE), 1 - LEAST_CHANCE), doubt


@njit(cache=True, error_model="numpy", fastmath=True)
def _learn(
    counts: Singles,
    own: Singles,
    shared: Singles,
    keys: Keys,
    groups: Indices,
    inputs: Singles,
    chance: Floats,
    variance: Floats,
    channels: Indices,
    trials: Floats,
    busy_trials: Floats,
) -> None:
    mask, own_drift = np.uint32(len(counts) - 1), np.float32(_OWN_DRIFT)
    # Read without a branch first, so that the misses of the cache overlap.
    totals = np.empty((len(channels), CONTEXTS), np.float32)
    for i in range(len(channels)):
        c = np.uint64(channels[i])
        for k in range(CONTEXTS if trials[c] > 0 else 0):
            entry = np.uint64(keys[c, k] & mask)
            totals[i, k] = counts[entry, 1] + counts[entry, 2]
    for i in range(len(channels)):
        c = np.uint64(channels[i])
        if trials[c] <= 0:
            continue
        group, error = np.uint64(groups[c]), busy_trials[c] - trials[c] * chance[c]
        curvature = trials[c] * chance[c] * (1 - chance[c])
        gain = 1 / (1 + curvature * variance[c])
        step, shrink = np.float32(error * gain), np.float32(_SHRINKING * curvature * gain)
        for k in range(inputs.shape[1]):
            mine, ours = own[c, group, 1, k] * inputs[c, k], shared[group, 1, k] * inputs[c, k]
            own[c, group, 0, k] += mine * step
            own[c, group, 1, k] += own_drift - mine * mine * shrink
            shared[group, 0, k] += ours * step
            shared[group, 1, k] += np.float32(_SHARED_DRIFT) - ours * ours * shrink
        busy, idle = np.float32(busy_trials[c]), np.float32(max(trials[c] - busy_trials[c], 0.0))
        for k in range(keys.shape[1]):
            entry, check = np.uint64(keys[c, k] & mask), np.float32(keys[c, k] >> 8)
            total, keep = totals[i, k], np.float32(1)
            if counts[entry, 0] != check:
                # Another context holds the entry. One that is in use outlasts those that pass.
                if total > 2:
                    counts[entry, 1] *= np.float32(0.5)
                    counts[entry, 2] *= np.float32(0.5)
                    continue
                counts[entry, 0], keep = check, np.float32(0)
            elif total > _MEMORY:
                keep = np.float32(_MEMORY) / total
            counts[entry, 1] = counts[entry, 1] * keep + busy
            counts[entry, 2] = counts[entry, 2] * keep + idle
        trials[c] = busy_trials[c] = 0


class Predictor:
    def __init__(self, channels: int) -> None:
        entries = min(1 << (channels * _ENTRIES_A_CHANNEL - 1).bit_length(), _MOST_ENTRIES)
        #: A hash table of a check on the key, the busy outcomes and the idle ones.
        self.counts = np.zeros((entries, 3), np.float32)
        #: For each group, a row of weights and a row of their variances.
        self.own = np.zeros((channels, _GROUPS, 2, _INPUTS), np.float32)
        self.shared = np.zeros((_GROUPS, 2, _INPUTS), np.float32)
        self.own[:, :, 1], self.shared[:, 1] = _OWN_VARIANCE, _SHARED_VARIANCE
        self.shared[:, 0, :CONTEXTS] = 1 / CONTEXTS

    def predict(self, forecasts: Forecasts, channels: Indices, prior: Floats) -> None:
        """Complete those rows of `forecasts`, whose contexts have been written."""
        _predict(self.counts, self.own, self.shared, *forecasts, channels, prior)

    def learn(
        self, forecasts: Forecasts, channels: Indices, trials: Floats, busy_trials: Floats
    ) -> None:
        """Take the outcomes of those rows, and clear them."""
        _learn(self.counts, self.own, self.shared, *forecasts, channels, trials, busy_trials)
