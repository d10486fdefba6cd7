"""Finds, for each channel, another whose bursts hand over to it, as in a hopping sequence."""

import math

from policy.compiling import inner, kernel
from policy.forecast.history import Records, Singles
from policy.interfaces import Indices

#: How many of the band's latest bursts are candidates.
RECENT = 16
_ONSETS = 12
# Delays agree within their rounding to slots. A leader may fail to lead this share of bursts.
_ROUNDING, _STRAY = 1.5, 0.3


@inner
def _fit(history: Records, bursts: Singles, c: int, leader: int) -> float:
    """The log-likelihood ratio for a steady delay from the leader's ends to the channel's onsets.

    Of two leaders that are as steady, the nearer fits better.
    """
    ours, theirs = history[c], history[leader]
    count = min(theirs.bursts, bursts.shape[2])
    if count < 2 or leader == c:
        return 0.0
    bursts[leader, 1, 0] = theirs.end - theirs.onset
    j, steady, unsteady, last_delay = 0, 0, -1, -1e9
    for i in range(min(ours.bursts, _ONSETS)):
        ago = theirs.onset - ours.onset + bursts[c, 0, i]
        while j < count and bursts[leader, 0, j] <= ago:
            j += 1
        if j == count:
            break
        delay = bursts[leader, 0, j] - ago - bursts[leader, 1, j]
        agrees = abs(delay - last_delay) < _ROUNDING
        steady, unsteady, last_delay = steady + agrees, unsteady + (not agrees), delay
    if not steady:
        return 0.0
    interval = bursts[leader, 0, count - 1] / (count - 1)
    odds = (interval + 1) / (2 * _ROUNDING + abs(last_delay))
    return steady * math.log(odds) + unsteady * math.log(_STRAY)


@kernel
def choose_leaders(history: Records, bursts: Singles, onsets: Indices, recent: Indices) -> None:
    """Each of `onsets` tries two more. `recent` is a ring, and then the count of all bursts."""
    for c in onsets:
        h, best, chosen = history[c], 0.0, -1
        for k in range(3):
            leader = recent[(recent[-1] + (h.bursts if k == 1 else -1)) % RECENT] if k else h.leader
            if leader >= 0 and leader != chosen:
                fit = _fit(history, bursts, c, leader)
                if fit > best:
                    chosen, best = leader, fit
        h.leader = chosen
    for c in onsets:
        recent[recent[-1] % RECENT] = c
        recent[-1] += 1
