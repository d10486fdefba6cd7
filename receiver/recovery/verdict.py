"""The one place where a channel is called idle or busy."""

import numpy as np

from policy.belief import posterior_busy
from policy.interfaces import Floats, Indices

# The slot's own samples must favour a call by this much, whatever the prior. For Gaussian
# evidence, a busy channel passes as idle at most Q(sqrt(2 * 2)) = 2.3% of the time.
_LEAST_EVIDENCE = 2.0
_BUSY_PROBABILITY = 0.9
# Evidence for busy that no other dwell of the slot can cancel.
_SIGHTING = 5.0


def pool(earlier: Floats, later: Floats) -> Floats:
    """Evidence from two dwells adds up, except that a burst seen in either stays seen."""
    strongest = np.maximum(earlier, later)
    return np.where(strongest >= _SIGHTING, strongest, earlier + later)


def judge(
    channels: Indices,
    belief: Floats,
    log_ratio: Floats,
    max_false_idle: float,
    unseen: Floats | None = None,
) -> tuple[Floats, Indices, Indices]:
    """Each channel's probability of being busy, then the idle channels and the busy ones.

    `unseen` is the chance of a transmission in the part of the slot that was not sensed.
    """
    p_busy = posterior_busy(belief, log_ratio)
    if unseen is not None:
        p_busy += (1 - p_busy) * unseen
    idle = (p_busy <= max_false_idle) & (log_ratio <= -_LEAST_EVIDENCE)
    busy = (p_busy >= _BUSY_PROBABILITY) & (log_ratio >= _LEAST_EVIDENCE)
    return p_busy, channels[idle], channels[busy]
