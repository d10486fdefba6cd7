"""Predicts whether a channel will be busy, by context mixing.

Outcomes are counted under each context. With b busy and i idle there, and a prior p:

    q   = (b_0 + 2p) / (b_0 + i_0 + 2)                   the first context, shrunk towards p
    x_k = logit((b_k + q) / (b_k + i_k + 1)) - logit(q)  what context k adds to that
    P(busy) = logistic((logit(q) + w . x) / sqrt(1 + v))  v being the variance of w . x

The weights are the sum of the channel's own and the band's. They follow an extended Kalman
filter with a diagonal covariance, so there is no learning rate to suit to the traffic.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from policy import lanes
from policy.compiling import inner, kernel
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
# The table's entries are fetched this many channels before they are needed.
_AHEAD = 2
# Over the inputs: the contexts, the constant, and the sign that each has beside logit(q).
_IS_CONTEXT, _IS_CONSTANT, _SIGNS = np.array(
    [[1] * CONTEXTS + [0, 0], [0] * CONTEXTS + [1, 0], [1] * CONTEXTS + [0, -1]], np.float32
)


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


@inner
def _logarithm(values: Any) -> Any:
    """To 1e-4, of lanes: near 1, ln m = 2 artanh((m - 1) / (m + 1))."""
    mantissa, exponent = lanes.split(values)
    z = (mantissa - 1) / (mantissa + 1)
    return exponent * 0.69314718 + z * (2 + 2 / 3 * z * z)


@inner
def _prefetch(counts: Singles, keys: Keys, c: int) -> None:
    for k in range(CONTEXTS):
        lanes.prefetch(counts, (keys[c, k] & np.uint32(len(counts) - 1), 1))


@kernel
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
    against: Singles,
) -> None:
    mask, one = np.uint32(len(counts) - 1), np.float32(1)
    for i in range(-_AHEAD, len(channels)):
        if i + _AHEAD < len(channels):
            _prefetch(counts, keys, channels[i + _AHEAD])
        if i < 0:
            continue
        c = channels[i]
        p = q = np.float32(min(max(prior[c], LEAST_CHANCE), 1 - LEAST_CHANCE))
        first = keys[c, 0] & mask
        if counts[first, 0] == np.float32(keys[c, 0] >> 8):
            q = (counts[first, 1] + p + p) / (counts[first, 1] + counts[first, 2] + one + one)
        q = min(q, np.float32(1 - LEAST_CHANCE))
        inputs[c, CONTEXTS], against[c, CONTEXTS] = q, one - q
        inputs[c, CONTEXTS + 1], against[c, CONTEXTS + 1] = p, one - p
        for k in range(CONTEXTS):
            entry = keys[c, k] & mask
            found = np.float32(counts[entry, 0] == np.float32(keys[c, k] >> 8))
            inputs[c, k] = found * counts[entry, 1] + q
            against[c, k] = found * counts[entry, 2] + (one - q)
    # In short passes, the slow steps of several channels overlap.
    for c in channels:
        odds = lanes.load(inputs, (c, 0), _INPUTS) / lanes.load(against, (c, 0), _INPUTS)
        lanes.store(against, (c, 0), _logarithm(odds))
    for c in channels:
        log_odds = against[c, CONTEXTS]
        x = (lanes.load(against, (c, 0), _INPUTS) - log_odds) * lanes.load(_SIGNS, (0,), _INPUTS)
        lanes.store(inputs, (c, 0), x + lanes.load(_IS_CONSTANT, (0,), _INPUTS))
        agreed = log_odds + lanes.total(x * lanes.load(_IS_CONTEXT, (0,), _INPUTS)) * (2 / CONTEXTS)
        groups[c] += (_GROUPS - 1) * ((groups[c] == 0) & (agreed < _RARE))
    for c in channels:
        x, g = lanes.load(inputs, (c, 0), _INPUTS), groups[c]
        weights = lanes.load(own, (c, g, 0, 0), _INPUTS) + lanes.load(shared, (g, 0, 0), _INPUTS)
        doubts = lanes.load(own, (c, g, 1, 0), _INPUTS) + lanes.load(shared, (g, 1, 0), _INPUTS)
        variance[c] = doubt = lanes.total(x * x * doubts)
        chance[c] = (against[c, CONTEXTS] + lanes.total(x * weights)) / np.sqrt(one + doubt)
    for c in channels:
        mean = 1 / (1 + math.exp(-np.float32(chance[c])))
        chance[c] = min(max(mean, LEAST_CHANCE), 1 - LEAST_CHANCE)


@kernel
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
    mask, one = np.uint32(len(counts) - 1), np.float32(1)
    for i in range(-_AHEAD, len(channels)):
        if i + _AHEAD < len(channels) and trials[channels[i + _AHEAD]] > 0:
            _prefetch(counts, keys, channels[i + _AHEAD])
        if i < 0 or trials[channels[i]] <= 0:
            continue
        c = channels[i]
        curvature = trials[c] * chance[c] * (1 - chance[c])
        gain = 1 / (1 + curvature * variance[c])
        step = (busy_trials[c] - trials[c] * chance[c]) * gain
        x, g, shrink = lanes.load(inputs, (c, 0), _INPUTS), groups[c], _SHRINKING * curvature * gain
        doubts = lanes.load(own, (c, g, 1, 0), _INPUTS)
        lanes.store(own, (c, g, 0, 0), lanes.load(own, (c, g, 0, 0), _INPUTS) + doubts * x * step)
        lanes.store(own, (c, g, 1, 0), doubts + (_OWN_DRIFT - doubts * x * doubts * x * shrink))
        doubts = lanes.load(shared, (g, 1, 0), _INPUTS)
        lanes.store(shared, (g, 0, 0), lanes.load(shared, (g, 0, 0), _INPUTS) + doubts * x * step)
        lanes.store(shared, (g, 1, 0), doubts + (_SHARED_DRIFT - doubts * x * doubts * x * shrink))
        busy, idle = np.float32(busy_trials[c]), np.float32(max(trials[c] - busy_trials[c], 0.0))
        for k in range(keys.shape[1]):
            entry, check = keys[c, k] & mask, np.float32(keys[c, k] >> 8)
            total = counts[entry, 1] + counts[entry, 2]
            keep = min(np.float32(_MEMORY) / total, one)
            if counts[entry, 0] != check:
                # Another context holds the entry. One that is in use outlasts those that pass.
                if total > 2:
                    counts[entry, 1] *= np.float32(0.5)
                    counts[entry, 2] *= np.float32(0.5)
                    continue
                counts[entry, 0], keep = check, np.float32(0)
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
        self._scratch = np.empty((channels, _INPUTS), np.float32)

    def predict(self, forecasts: Forecasts, channels: Indices, prior: Floats) -> None:
        """Complete those rows of `forecasts`, whose contexts have been written."""
        _predict(self.counts, self.own, self.shared, *forecasts, channels, prior, self._scratch)

    def learn(
        self, forecasts: Forecasts, channels: Indices, trials: Floats, busy_trials: Floats
    ) -> None:
        """Take the outcomes of those rows, and clear them."""
        _learn(self.counts, self.own, self.shared, *forecasts, channels, trials, busy_trials)
