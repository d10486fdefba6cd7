"""What each channel has done so far, in the terms that the forecast is conditioned on."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from policy.compiling import kernel
from policy.interfaces import Floats, Indices

Records = NDArray[Any]
Singles = NDArray[np.float32]

CHANNEL = np.dtype(
    [
        # The chain's P(busy) for the coming slot, and the probability that only the chain holds.
        ("chain", "f8"),
        ("chain_only", "f8"),
        # Until when the forecast stands if nothing changes, and the outcomes that it has had.
        ("stands_until", "f8"),
        ("trials", "f8"),
        ("busy_trials", "f8"),
        # The sum over all time of -ln P(idle), with the forecast in place of what was not seen.
        ("hazard", "f8"),
        ("slots_seen", "f8"),
        # A bit a slot, newest lowest: whether it was likelier busy, and whether it was observed.
        ("states", "i8"),
        ("observed", "i8"),
        # When the likelier state last changed, and the lengths of the three runs before that.
        ("changed", "f8"),
        ("run_1", "f8"),
        ("run_2", "f8"),
        ("run_3", "f8"),
        # The latest observation, its time, and the time of the last that differed from it.
        ("last_busy", "i8"),
        ("last_seen", "f8"),
        ("last_differed", "f8"),
        # When it last went unobserved, and when its state or its being observed last changed.
        ("last_unseen", "f8"),
        ("stirred", "f8"),
        # Since when it has been observed in one state, but for single slots of weak evidence.
        ("steady", "f8"),
        # Running means of P(busy).
        ("recent_load", "f8"),
        ("usual_load", "f8"),
        # The bursts observed: their number, the latest one's start, and its end so far.
        ("bursts", "i8"),
        ("onset", "f8"),
        ("end", "f8"),
        # Their period or 0, its log-likelihood ratio, and the weight of bursts that share a phase.
        ("period", "f8"),
        ("fit", "f8"),
        ("support", "f8"),
        # Their mean phase over a short memory and a long one, and a time that has each phase.
        ("recent_phasor", "c16"),
        ("usual_phasor", "c16"),
        ("recent_anchor", "f8"),
        ("usual_anchor", "f8"),
        # The time that the search for a period has used up, and where it has got to.
        ("searched", "f8"),
        ("candidate", "i8"),
        # The share of earlier cycles that were busy in the coming slot, and a bit for each of
        # the latest tests of the period: whether it held.
        ("due", "f8"),
        ("kept", "i8"),
        # The channel that hands over to this one, or -1.
        ("leader", "i8"),
    ],
    align=True,
)

# Evidence counts as an observation if it leaves this little doubt, and would by itself.
_DOUBT = 0.2
_TELLING = (1 - _DOUBT) / _DOUBT
_RECENT_SLOTS, _USUAL_SLOTS = 16, 128
# Keeps the hazard finite.
_LEAST_IDLE = 1e-9
# Busy observations this close together, with no idle one between, are of one burst.
_SAME_BURST = 2.5
# A period fails a test if the channel is idle where this share of the cycles were busy.
_EXPECTED = 0.8
_NEVER = 1e9


def new_history(channels: int) -> Records:
    history = np.zeros(channels, CHANNEL)
    history["leader"], history["chain_only"] = -1, 0.5
    history["last_seen"] = history["last_differed"] = history["last_unseen"] = -_NEVER
    return history


@kernel
def observe(
    history: Records, belief: Floats, ratios: Floats, now: float, step: float, onsets: Indices
) -> int:
    """Take in the slot at `now`, which came `step` after the last and had the forecast `belief`.

    Lists the channels in which a burst began, for `periods.add_bursts`, and returns their number.
    """
    count, shift = 0, min(max(int(step + 0.5), 1), 62)
    for c in range(len(history)):
        h, busy, ratio, seen = history[c], 1 - belief[c], ratios[c], False
        if ratio != 1:
            inverse_likelihood = 1 / (1 - busy + busy * ratio)
            # Uncertain evidence is worth a certain outcome, on the side that it favours, with the
            # weight that moves the forecast as far. That is unbiased even where a decoder is
            # surer of busy channels than of idle ones.
            weight = abs(ratio - 1) * inverse_likelihood * (busy if ratio > 1 else 1 - busy)
            busy *= ratio * inverse_likelihood
            h.trials += weight
            h.busy_trials += weight * (ratio > 1)
            h.slots_seen += weight
            seen = not 1 / _TELLING <= ratio <= _TELLING and min(busy, 1 - busy) < _DOUBT
        h.hazard += busy if busy < 1e-3 else -math.log(max(1 - busy, _LEAST_IDLE))
        h.recent_load += (busy - h.recent_load) / _RECENT_SLOTS
        h.usual_load += (busy - h.usual_load) / _USUAL_SLOTS

        state, before = int(busy > 0.5), h.states & 1
        if state != before or seen != h.observed & 1:
            h.stirred = now
        if state != before:
            h.run_3, h.run_2, h.run_1, h.changed = h.run_2, h.run_1, now - h.changed, now
        h.states = h.states << shift | before * ((1 << shift) - 2) | state
        h.observed = h.observed << shift | seen
        if state != before or not h.observed & 3:
            h.steady = now + (not seen)
        if not seen or shift > 1:
            h.last_unseen = now
        if seen:
            if state and h.last_busy and now - h.last_seen < _SAME_BURST:
                h.end = now + 1
            elif state:
                onsets[count] = c
                count += 1
            elif h.due > _EXPECTED:
                h.kept <<= 1
            if state != h.last_busy:
                h.last_differed = h.last_seen
            h.last_busy, h.last_seen = state, now
    return count
