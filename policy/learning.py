"""Beliefs about channels whose Markov chains are unknown.

Each channel runs one exact filter for every (p00, p10) on a grid and weighs them by how well
they predicted its observations. The prior over the grid is the average posterior of all channels,
so a channel that is seldom sensed borrows from the rest.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from policy import lanes
from policy.compiling import kernel
from policy.interfaces import Chain, Evidence, Floats, Indices
from policy.planner import busy_counts, overload_log_ratio

_SWITCH_PROBABILITIES = np.array(
    [0.001, 0.005, 0.02, 0.05, 0.1, 0.17, 0.27, 0.4, 0.55, 0.7, 0.85, 0.97]
)
_P00 = np.repeat(1 - _SWITCH_PROBABILITIES, len(_SWITCH_PROBABILITIES))
_P10 = np.tile(_SWITCH_PROBABILITIES, len(_SWITCH_PROBABILITIES))
# The chance, each slot, that a channel's statistics are drawn afresh.
_CHANGE_RATE = 2e-4
# Enough for any observation to be decisive, and no weight underflows.
_STRONGEST_EVIDENCE = 30.0
_STRONGEST_RATIO = math.exp(_STRONGEST_EVIDENCE)
# About how many slots a channel is left alone before observing it teaches more than it earns.
_STALE_SLOTS = 4
# The slots over which a channel's long-run share of idle time is averaged.
_RECORD_SLOTS = 500
# Width of the upper confidence bound that one channel a slot is given, in standard deviations. It
# grows over this many slots of waiting, or a few busy observations would shut a good channel out.
_BOUND_SIGMAS, _WIDENING_SLOTS = 1.5, 100
# The prior chance that the whole band fills up in a slot, and the evidence for busy if it has.
_FILLING_CHANCE, _FILLED_EVIDENCE = 1e-4, 4.0
# No channel waits longer than this many slots for each channel of the band.
_PATIENCE = 64

# A channel rests once so many observations have agreed by this likelihood ratio, and none differed.
# While they go on agreeing, they are taken in together, every so many slots.
_STEADY_SLOTS, _AGREEING, _RESTING_SLOTS = 64, 7.0, 16

_Singles = NDArray[np.float32]
_CHAINS, _WIDTH = len(_P00), 16
_STEP = np.array([_P10, _P00 - _P10, _P00], np.float32)
_STATIONARY = (_P10 / (1 - _P00 + _P10)).astype(np.float32)
# [idle or busy, slots, chain]: the chance of staying so for that long.
_STAYING = np.array([_P00, 1 - _P10])[:, None] ** np.arange(_RESTING_SLOTS)[:, None]
_STAYING = _STAYING.astype(np.float32)

# Rows of what is kept for each channel beside its filters. The run of observations that agree is
# negative if idle, and a channel that rests has its side, -1 or 1.
_VARIANCE, _STAYS_IDLE, _RECORD, _AGE, _RUN, _RESTS, _RATIO = range(7)
# Rows over the chains: the prior, and the summed posteriors of those awake and those that rest.
_PRIOR, _VOTES, _RESTING = range(3)


@kernel
def _advance(
    fit: _Singles,
    idle: _Singles,
    band: _Singles,
    notes: Floats,
    belief: Floats,
    sensed: Indices,
    log_ratio: Floats,
    rested: int,
    all_wake: bool,
) -> None:
    """Update the first five, of which `fit` and `idle` are [channel, chain].

    The channels that rest have done so for `rested` slots.
    """
    for c in range(len(fit)):
        notes[_RATIO, c] = 1.0
        notes[_AGE, c] += 1
    for i in range(len(sensed)):
        c, evidence = sensed[i], log_ratio[i]
        notes[_AGE, c] = 0
        if abs(evidence) < _STRONGEST_EVIDENCE:
            notes[_RATIO, c] = math.exp(evidence)
        else:
            notes[_RATIO, c] = 1 / _STRONGEST_RATIO if evidence < 0 else _STRONGEST_RATIO
    for g in range(_CHAINS):
        band[_VOTES, g] = 0
        band[_RESTING, g] *= not all_wake
    nothing = lanes.load(band, (_VOTES, 0), _WIDTH)
    for c in range(len(fit)):
        ratio, run, rests = notes[_RATIO, c], notes[_RUN, c], notes[_RESTS, c]
        side = (ratio > _AGREEING) - (ratio < 1 / _AGREEING)
        notes[_RUN, c] = run = side + run * (side * run >= 0)
        if rests * side > 0 and not all_wake:
            continue
        owed, total = rested * (rests != 0), nothing
        for g in range(0, _CHAINS, _WIDTH):
            chance = lanes.load(idle, (c, g), _WIDTH)
            likelihood = chance + (1 - chance) * ratio
            mine = lanes.load(fit, (c, g), _WIDTH) * likelihood
            if owed:
                mine = mine * lanes.load(_STAYING, (rests > 0, owed, g), _WIDTH)
            lanes.store(fit, (c, g), mine)
            total = total + mine * lanes.load(band, (_PRIOR, g), _WIDTH)
            chance = chance / likelihood * lanes.load(_STEP, (1, g), _WIDTH)
            lanes.store(idle, (c, g), chance + lanes.load(_STEP, (0, g), _WIDTH))
        notes[_RESTS, c] = rests = side * (all_wake and abs(run) >= _STEADY_SLOTS)
        change, voter = _CHANGE_RATE * (1 + owed), _RESTING if rests else _VOTES
        keep, mean, square, stays_idle = (
            (1 - change) / lanes.total(total),
            nothing,
            nothing,
            nothing,
        )
        for g in range(0, _CHAINS, _WIDTH):
            mine = lanes.load(fit, (c, g), _WIDTH) * keep + change
            lanes.store(fit, (c, g), mine)
            weights = mine * lanes.load(band, (_PRIOR, g), _WIDTH)
            lanes.store(band, (voter, g), lanes.load(band, (voter, g), _WIDTH) + weights)
            chance = lanes.load(idle, (c, g), _WIDTH)
            mean, square = mean + weights * chance, square + weights * chance * chance
            stays_idle = stays_idle + weights * lanes.load(_STEP, (2, g), _WIDTH)
        belief[c], notes[_STAYS_IDLE, c] = lanes.total(mean), lanes.total(stays_idle)
        notes[_VARIANCE, c] = lanes.total(square) - belief[c] * belief[c]
        notes[_RECORD, c] += (belief[c] - notes[_RECORD, c]) * (1 + owed) * (1 / _RECORD_SLOTS)
    # One imaginary channel votes for every chain alike, so none is ever ruled out.
    votes = lanes.load(band, (_VOTES, 0), _CHAINS) + lanes.load(band, (_RESTING, 0), _CHAINS)
    lanes.store(band, (_PRIOR, 0), (votes + 1 / _CHAINS) / (lanes.total(votes) + 1))


@kernel
def _upper_index(belief: Floats, notes: Floats, index: Floats) -> None:
    best = 0.0
    for idle in belief:
        best = max(best, idle)
    explorer, highest = 0, 0.0
    for i, idle in enumerate(belief):
        age, doubt = notes[_AGE, i], math.sqrt(max(notes[_VARIANCE, i], 0.0))
        lasting = max(idle / (1 + 1e-12 - notes[_STAYS_IDLE, i] + idle), notes[_RECORD, i])
        stale = idle + (lasting - idle) * age / (age + _STALE_SLOTS)
        index[i] = max(min(idle + doubt, best), stale)
        bound = idle + _BOUND_SIGMAS * doubt * math.sqrt(1 + age / _WIDENING_SLOTS)
        bound = max(bound, age / (_PATIENCE * len(belief)))
        if age >= _STALE_SLOTS and bound > highest:
            explorer, highest = i, bound
    index[explorer] = max(index[explorer], min(highest, best if highest < 1 else 1.0))


class LearnedBelief:
    """Learns each channel's chain online from partial and uncertain observations."""

    def __init__(self, channels: int) -> None:
        #: The likelihood of each chain for each channel, and the prior over chains.
        self.fit: NDArray[Any] = np.ones((channels, _CHAINS), np.float32)
        self._band = np.ones((3, _CHAINS), np.float32)
        self.shared: NDArray[Any] = self._band[_PRIOR]
        self._idle = np.tile(_STATIONARY, (channels, 1))
        self._notes = np.zeros((_RATIO + 1, channels))
        #: Each channel's likelihood ratio for busy in the last slot: 1 if it was not sensed.
        self.ratios: Floats = self._notes[_RATIO]
        self._failure_chance, self._rested, self._all_wake = 1.0, 0, True
        self.resume(self.fit, self.shared)

    def resume(self, fit: Floats, shared: Floats) -> None:
        """Start from these chains, with each channel's present state unknown."""
        self.shared[:] = shared / shared.sum()
        self.fit[:] = fit / (fit @ self.shared)[:, None]
        self.belief: Floats = ((self._idle * self.fit) @ self.shared).astype(np.float64)
        self._notes[_STAYS_IDLE] = self.chain.p00

    @property
    def chain(self) -> Chain:
        """The posterior mean of each channel's probabilities."""
        weights = self.fit * self.shared
        weights /= weights.sum(axis=1, keepdims=True)
        return Chain(weights @ _P00, weights @ _P10)

    def upper_index(self, belief: Floats) -> Floats:
        """An upper confidence index: the beliefs, raised where observing would also teach.

        An uncertain chain adds a standard deviation. A channel left alone rises towards
        belief / (1 - p00 + belief): if found idle, it is likely to pay again in later slots. So is
        one with a good record, whatever a short run of busy slots suggests. And one that has
        waited too long goes first.
        """
        _upper_index(belief, self._notes, index := np.empty(len(belief)))
        return index

    def weigh(self, belief: Floats, evidence: Evidence) -> Floats:
        """A failure is evidence too: eq. 7 ignores it, and so can repeat it for ever."""
        if evidence.exceeded is None:
            self._failure_chance = 1.0
            return evidence.log_ratio
        # Failures in a row that chance cannot explain mean that the whole band has filled up.
        self._failure_chance *= 1 - min(busy_counts(belief, evidence.exceeded)[-1].sum(), 0.99)
        filled = _FILLING_CHANCE / (_FILLING_CHANCE + self._failure_chance)
        return np.maximum(overload_log_ratio(belief, evidence.exceeded), _FILLED_EVIDENCE * filled)

    def skip(self, slots: int) -> None:
        """Let that many slots pass unobserved."""
        self._idle -= _STATIONARY
        self._idle *= _STEP[1] ** slots
        self._idle += _STATIONARY
        belief = (self._idle * self.fit) @ self.shared / (self.fit @ self.shared)
        self.belief, self._all_wake = belief.astype(np.float64), True

    def update(self, channels: Indices, log_ratio: Floats) -> None:
        self.belief, rested, all_wake = self.belief.copy(), self._rested, self._all_wake
        state = self.fit, self._idle, self._band, self._notes, self.belief
        _advance(*state, channels, log_ratio, rested, all_wake)
        self._rested = 0 if all_wake else rested + 1
        self._all_wake = self._rested == _RESTING_SLOTS - 1
