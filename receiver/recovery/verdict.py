"""The one place where a channel is called idle or busy."""

import math

import numpy as np
from numba import njit

from policy.belief import CERTAIN, LEAST_DOUBT
from policy.interfaces import Floats, Indices

#: The slot's own samples must favour a call by this much, whatever the prior. For Gaussian
#: evidence, a busy channel passes as idle at most Q(sqrt(2 * 2)) = 2.3% of the time.
LEAST_EVIDENCE = 2.0
_BUSY_PROBABILITY = 0.9
# Evidence for busy that no other dwell of the slot can cancel.
_SIGHTING = 5.0
# Beliefs lag when a band fills up. Their rivals hold that no channel is likelier idle than this.
_CEILINGS = np.array([1.0, 0.5, 0.08])
# The chance of such a change in any slot, and after one that was overloaded.
_CHANGE, _CHANGE_AFTER_OVERLOAD = 2e-3, 0.1


def pool(earlier: Floats, later: Floats) -> Floats:
    """Evidence from two dwells adds up, except that a burst seen in either stays seen."""
    strongest = np.maximum(earlier, later)
    return np.where(strongest >= _SIGHTING, strongest, earlier + later)


@njit(
    "UniTuple(i8, 2)(i8[::1], f8[::1], f8[::1], f8[::1], f8, f8, f8[::1], f8[::1], f8[::1], "
    "i8[::1])",
    cache=True,
    error_model="numpy",
)
def _judge(
    channels: Indices,
    belief: Floats,
    log_ratio: Floats,
    unseen: Floats,
    max_false_idle: float,
    change: float,
    before: Floats,
    weights: Floats,
    p_busy: Floats,
    calls: Indices,
) -> tuple[int, int]:
    """Fills the last three, and returns how many of `calls` are idle and how many then busy.

    `before` and `weights` are the last slot's posterior over `_CEILINGS`, and this one's.
    """
    for r in range(len(weights)):
        weights[r] = before[r] + change
    busy_under = np.empty((len(channels), len(weights)))
    for i, c in enumerate(channels):
        ratio = math.exp(min(max(log_ratio[i], -CERTAIN), CERTAIN))
        total = 0.0
        for r in range(len(weights)):
            idle = min(max(belief[c], LEAST_DOUBT), 1 - LEAST_DOUBT, _CEILINGS[r])
            likelihood = idle + (1 - idle) * ratio
            busy_under[i, r] = (1 - idle) * ratio / likelihood
            weights[r] *= likelihood
            total += weights[r]
        for r in range(len(weights)):
            weights[r] = max(weights[r] / total, 1e-200)
    idles = 0
    for i, c in enumerate(channels):
        chance = 0.0
        for r in range(len(weights)):
            chance += weights[r] * busy_under[i, r]
        p_busy[i] = min(chance + (1 - chance) * (unseen[i] if len(unseen) else 0), 1.0)
        if p_busy[i] <= max_false_idle and log_ratio[i] <= -LEAST_EVIDENCE:
            calls[idles] = c
            idles += 1
    end = idles
    for i, c in enumerate(channels):
        if p_busy[i] >= _BUSY_PROBABILITY and log_ratio[i] >= LEAST_EVIDENCE:
            calls[end] = c
            end += 1
    return idles, end - idles


class Judge:
    """Joins evidence with the beliefs, as far as the recent slots bear those out."""

    def __init__(self, max_false_idle: float) -> None:
        self._max_false_idle = max_false_idle
        self._before, self._weights = np.array([[1.0, 0.0, 0.0]] * 2)
        self._change = _CHANGE_AFTER_OVERLOAD

    def calls(
        self, channels: Indices, belief: Floats, log_ratio: Floats, unseen: Floats
    ) -> tuple[Floats, Indices, Indices]:
        """Each channel's probability of being busy, then the idle channels and the busy ones.

        `belief` covers the whole band. `unseen`, if not empty, is the chance of a transmission
        in the part of the slot that was not sensed.
        """
        p_busy, calls = np.empty(len(channels)), np.empty(len(channels), np.int64)
        idles, busies = _judge(
            channels,
            belief,
            log_ratio,
            unseen,
            self._max_false_idle,
            self._change,
            self._before,
            self._weights,
            p_busy,
            calls,
        )
        return p_busy, calls[:idles], calls[idles : idles + busies]

    def end_slot(self, overloaded: bool) -> None:
        self._before, self._weights = self._weights, self._before
        self._change = _CHANGE_AFTER_OVERLOAD if overloaded else _CHANGE
