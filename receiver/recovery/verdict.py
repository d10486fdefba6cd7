"""The one place where a channel is called idle or busy."""

from policy.belief import posterior_busy
from policy.interfaces import Floats, Indices

# The slot's own samples must favour a call by this much, whatever the prior. For Gaussian
# evidence, a busy channel passes as idle at most Q(sqrt(2 * 2)) = 2.3% of the time.
_LEAST_EVIDENCE = 2.0
_BUSY_PROBABILITY = 0.9


def judge(
    channels: Indices, belief: Floats, log_ratio: Floats, max_false_idle: float
) -> tuple[Floats, Indices, Indices]:
    """Each channel's probability of being busy, then the idle channels and the busy ones."""
    p_busy = posterior_busy(belief, log_ratio)
    idle = (p_busy <= max_false_idle) & (log_ratio <= -_LEAST_EVIDENCE)
    busy = (p_busy >= _BUSY_PROBABILITY) & (log_ratio >= _LEAST_EVIDENCE)
    return p_busy, channels[idle], channels[busy]
