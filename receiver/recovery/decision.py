"""The one place where a channel is called idle or busy, with every reason to withhold a call."""

import math
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from policy.belief import CERTAIN, LEAST_DOUBT
from policy.interfaces import Floats, Indices
from receiver.recovery.interfaces import Recovery
from receiver.status import Status

#: The slot's own samples must favour a call by this much, whatever the prior. For Gaussian
#: evidence, a busy channel passes as idle at most Q(sqrt(2 * 2)) = 2.3% of the time.
LEAST_EVIDENCE = 2.0
_BUSY_PROBABILITY = 0.9
# The evidence that a busy call takes, and that no other dwell of the slot can cancel.
_DETECTION = 5.0
# Beliefs lag when a band fills up. Under the alternative hypotheses, no channel is likelier idle
# than this.
_CEILINGS = np.array([1.0, 0.5, 0.08])
# The chance of such a change in any slot, and after one that was overloaded.
_CHANGE, _CHANGE_AFTER_OVERLOAD = 2e-3, 0.1
# Bad samples spoil the whole slot; otherwise it is as good as its best dwell.
_PRECEDENCE = (
    Status.LOST_SAMPLES,
    Status.INVALID_SAMPLES,
    Status.CLIPPED,
    Status.OK,
    Status.CALIBRATING,
    Status.RAISED_FLOOR,
    Status.STRUCTURED_FLOOR,
    Status.MODEL_MISMATCH,
    Status.OVERLOADED,
)


def _pool(earlier: Floats, later: Floats) -> Floats:
    """Evidence from two dwells adds up, except that a burst seen in either stays seen."""
    strongest = np.maximum(earlier, later)
    return np.where(strongest >= _DETECTION, strongest, earlier + later)


class Findings(NamedTuple):
    """What the dwells of a slot have shown of `channels`. An unknown power or noise is NaN."""

    channels: Indices
    #: The evidence that may be used for the calls; and that which the beliefs learn from.
    log_ratio: Floats
    learned: Floats
    power: Floats
    noise: Floats
    #: How many dwells could have shown a signal in the channel.
    decoded: Floats
    #: Positive where the weakest signal that is guaranteed has been ruled out.
    proven: Floats
    status: Status

    @classmethod
    def of(cls, channels: Indices, recovery: Recovery, learned: Floats) -> Self:
        """Only a channel that a good dwell observed keeps evidence for idle.

        One that was not observed teaches the beliefs nothing.
        """
        log_ratio, observed, size = recovery.evidence.log_ratio, recovery.observed, len(channels)
        decoded = np.full(size, float(recovery.status is Status.OK))
        if observed is not None:
            learned, decoded = learned * observed, decoded * observed
        if observed is not None or recovery.status is not Status.OK:
            log_ratio = np.maximum(log_ratio, -CERTAIN * decoded)
        power, noise = (
            np.full(size, np.nan) if level is None else level
            for level in (recovery.power, recovery.noise)
        )
        proven = decoded if recovery.proven is None else decoded * recovery.proven
        return cls(channels, log_ratio, learned, power, noise, decoded, proven, recovery.status)

    def joined(self, later: Self, slotted: bool) -> Self:
        channels = np.union1d(self.channels, later.channels)
        places = channels.searchsorted(self.channels), channels.searchsorted(later.channels)

        def spread(first: Floats, second: Floats, unsensed: float) -> tuple[Floats, Floats]:
            both = np.full((2, len(channels)), unsensed, np.float64)
            both[0, places[0]], both[1, places[1]] = first, second
            return both[0], both[1]

        status = min(self.status, later.status, key=_PRECEDENCE.index)
        ratios, proofs = (
            np.array(spread(self.log_ratio, later.log_ratio, 0)),
            np.array(spread(self.proven, later.proven, 0)),
        )
        proven = proofs.max(axis=0)
        # A mixture that left the weakest signal possible must not clear it on another's proof.
        ratios[(proofs < proven) & (ratios < 0)] = 0
        log_ratio = _pool(*ratios)
        if not slotted:
            proven[places[1]] = later.proven
            proven[places[0][(self.decoded > 0) & (self.proven == 0)]] = 0
            # What spoiled the dwell may be a new signal, in a channel that was clear before.
            spoiled = places[1][later.decoded == 0]
            log_ratio[spoiled] = log_ratio[spoiled].clip(0)
        if status is not Status.OK:
            has_samples = status not in (Status.LOST_SAMPLES, Status.INVALID_SAMPLES)
            log_ratio = log_ratio.clip(0, None if has_samples else 0)
        learned = _pool(*spread(self.learned, later.learned, 0))
        power = np.fmax(*spread(self.power, later.power, np.nan))
        noise = np.fmin(*spread(self.noise, later.noise, np.nan))
        decoded = np.add(*spread(self.decoded, later.decoded, 0))
        return type(self)(channels, log_ratio, learned, power, noise, decoded, proven, status)


@njit(
    "UniTuple(i8, 2)(i8[::1], f8[::1], f8[::1], f8[::1], f8[::1], f8, f8, f8[::1], f8[::1], "
    "f8[::1], i8[::1])",
    cache=True,
    error_model="numpy",
)
def _judge(
    channels: Indices,
    belief: Floats,
    log_ratio: Floats,
    proven: Floats,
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
        if p_busy[i] <= max_false_idle and log_ratio[i] <= -LEAST_EVIDENCE and proven[i]:
            calls[idles] = c
            idles += 1
    end = idles
    for i, c in enumerate(channels):
        # A signal that is expected to go on need not be detected afresh.
        goes_on = 1 - belief[c] >= _BUSY_PROBABILITY and log_ratio[i] > 0
        if p_busy[i] >= _BUSY_PROBABILITY and (log_ratio[i] >= _DETECTION or goes_on):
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
        self, channels: Indices, belief: Floats, log_ratio: Floats, proven: Floats, unseen: Floats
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
            proven,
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
