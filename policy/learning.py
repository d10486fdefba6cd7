"""Beliefs about channels whose Markov chains are unknown.

Each channel runs one exact filter for every (p00, p10) on a grid and weighs them by how well
they predicted its looks. The prior over the grid is the average posterior of all channels, so
a channel that is seldom sensed borrows from the rest.
"""

import math

import numpy as np
from numba import njit

from policy.interfaces import Chain, Evidence, Floats, Indices
from policy.planner import busy_counts, overload_log_ratio

_SWITCH_PROBABILITIES = np.array(
    [0.001, 0.005, 0.02, 0.05, 0.1, 0.17, 0.27, 0.4, 0.55, 0.7, 0.85, 0.97]
)
_P00 = np.repeat(1 - _SWITCH_PROBABILITIES, len(_SWITCH_PROBABILITIES))
_P10 = np.tile(_SWITCH_PROBABILITIES, len(_SWITCH_PROBABILITIES))
# The chance, each slot, that a channel's statistics are drawn afresh.
_CHANGE_RATE = 2e-4
# Enough for any look to be decisive, and no weight underflows.
_STRONGEST_EVIDENCE = 30.0
# About how many slots a channel is left alone before a look is worth more than its reward.
_STALE_SLOTS = 4
_RECORD_SLOTS = 500
# One channel a slot is given this many standard deviations of hope. They grow as it waits, or a
# run of bad luck would shut a good channel out.
_OPTIMISM, _HOPE_SLOTS = 1.5, 100
_FILLING_CHANCE, _FILLED_EVIDENCE = 1e-4, 4.0
# No channel waits longer than this many slots for each channel of the band.
_PATIENCE = 64


# Rows of what is kept for each channel beside its filters.
_DOUBT, _STAYS_IDLE, _RECORD, _AGE = range(4)


@njit(
    "f8[::1](f8[:, ::1], f8[:, ::1], f8[::1], f8[:, ::1], i8[::1], f8[::1])",
    cache=True,
    fastmath=True,
    error_model="numpy",
)
def _advance(
    fit: Floats, idle: Floats, shared: Floats, notes: Floats, sensed: Indices, log_ratio: Floats
) -> Floats:
    """Update the [channel, chain] arrays `fit` and `idle`, the prior `shared` and the `notes`.

    Returns each channel's belief.
    """
    channels, chains = fit.shape
    belief, ratios = np.empty(channels), np.ones(channels)
    for i, c in enumerate(sensed):
        ratios[c] = math.exp(min(max(log_ratio[i], -_STRONGEST_EVIDENCE), _STRONGEST_EVIDENCE))
        notes[_AGE, c] = -1
    votes = np.zeros(chains)
    for i in range(channels):
        ratio, total = ratios[i], 0.0
        if ratio != 1:
            for g in range(chains):
                likelihood = idle[i, g] + (1 - idle[i, g]) * ratio
                idle[i, g] /= likelihood
                fit[i, g] *= likelihood
        for g in range(chains):
            idle[i, g] = _P10[g] + idle[i, g] * (_P00[g] - _P10[g])
            total += fit[i, g] * shared[g]
        keep = (1 - _CHANGE_RATE) / total
        mean = mean_square = stays_idle = 0.0
        for g in range(chains):
            fit[i, g] = fit[i, g] * keep + _CHANGE_RATE
            weight = fit[i, g] * shared[g]
            votes[g] += weight
            mean += weight * idle[i, g]
            mean_square += weight * idle[i, g] ** 2
            stays_idle += weight * _P00[g]
        belief[i] = min(mean, 1.0)
        notes[_DOUBT, i] = math.sqrt(max(mean_square - mean**2, 0.0))
        notes[_STAYS_IDLE, i] = stays_idle
        notes[_RECORD, i] += (mean - notes[_RECORD, i]) / _RECORD_SLOTS
        notes[_AGE, i] += 1
    for g in range(chains):
        # One imaginary channel votes for every chain alike, so none is ever ruled out.
        shared[g] = (votes[g] + 1 / chains) / (channels + 1)
    return belief


@njit("f8[::1](f8[::1], f8[:, ::1])", cache=True, error_model="numpy")
def _promise(belief: Floats, notes: Floats) -> Floats:
    promise, best = np.empty(len(belief)), belief.max()
    explorer, most_hope = 0, 0.0
    for i, idle in enumerate(belief):
        age, doubt = notes[_AGE, i], notes[_DOUBT, i]
        lasting = max(idle / (1 + 1e-12 - notes[_STAYS_IDLE, i] + idle), notes[_RECORD, i])
        stale = idle + (lasting - idle) * age / (age + _STALE_SLOTS)
        promise[i] = max(min(idle + doubt, best), stale)
        hope = idle + _OPTIMISM * doubt * math.sqrt(1 + age / _HOPE_SLOTS)
        hope = max(hope, age / (_PATIENCE * len(belief)))
        if age >= _STALE_SLOTS and hope > most_hope:
            explorer, most_hope = i, hope
    promise[explorer] = max(promise[explorer], min(most_hope, best if most_hope < 1 else 1.0))
    return promise


class LearnedBelief:
    """Learns each channel's chain online from partial and uncertain looks."""

    def __init__(self, channels: int) -> None:
        stationary = _P10 / (1 - _P00 + _P10)
        #: The likelihood of each chain for each channel, and the prior over chains.
        self.fit = np.ones((channels, len(_P00)))
        self.shared = np.full(len(_P00), 1 / len(_P00))
        self._idle = np.tile(stationary, (channels, 1))
        self._notes = np.zeros((4, channels))
        self._bad_luck = 1.0
        self.resume(self.fit, self.shared)

    def resume(self, fit: Floats, shared: Floats) -> None:
        """Start from these chains, with each channel's present state unknown."""
        self.shared = shared / shared.sum()
        self.fit = fit / (fit @ self.shared)[:, None]
        self.belief: Floats = (self._idle * self.fit) @ self.shared
        self._notes[_STAYS_IDLE] = self.chain.p00

    @property
    def chain(self) -> Chain:
        """The posterior mean of each channel's probabilities."""
        weights = self.fit * self.shared
        weights /= weights.sum(axis=1, keepdims=True)
        return Chain(weights @ _P00, weights @ _P10)

    def promise(self, belief: Floats) -> Floats:
        """The beliefs, raised where a look would also teach something.

        An uncertain chain adds a standard deviation. A channel left alone rises towards
        belief / (1 - p00 + belief): if found idle, it is likely to pay again in later slots. So is
        one with a good record, whatever a short run of busy slots suggests. And one that has
        waited too long goes first.
        """
        return _promise(belief, self._notes)

    def weigh(self, belief: Floats, evidence: Evidence) -> Floats:
        """A failure is evidence too: eq. 7 ignores it, and so can repeat it for ever."""
        if evidence.exceeded is None:
            self._bad_luck = 1.0
            return evidence.log_ratio
        # Failures in a row that chance cannot explain mean that the whole band has filled up.
        self._bad_luck *= 1 - min(busy_counts(belief, evidence.exceeded)[-1].sum(), 0.99)
        filled = _FILLING_CHANCE / (_FILLING_CHANCE + self._bad_luck)
        return np.maximum(overload_log_ratio(belief, evidence.exceeded), _FILLED_EVIDENCE * filled)

    def skip(self, slots: int) -> None:
        """Let that many slots pass unobserved."""
        stationary = _P10 / (1 - _P00 + _P10)
        self._idle -= stationary
        self._idle *= (_P00 - _P10) ** slots
        self._idle += stationary
        self.belief = np.minimum(
            (self._idle * self.fit) @ self.shared / (self.fit @ self.shared), 1
        )

    def update(self, channels: Indices, log_ratio: Floats) -> None:
        self.belief = _advance(self.fit, self._idle, self.shared, self._notes, channels, log_ratio)
