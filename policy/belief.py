"""The belief update for a known Markov chain (Bagheri & Scaglione, eqs. 3, 6 and 7)."""

import math

import numpy as np
from numba import njit

from policy.interfaces import Chain, Evidence, Floats, Indices

# A log-likelihood ratio that stands for certainty and still exponentiates.
CERTAIN = 100.0
# A wrong model can make a belief 0 or 1; the samples must still be able to overturn it.
LEAST_DOUBT = 1e-9


@njit(cache=True)
def posterior_busy(belief: Floats, log_ratio: Floats) -> Floats:
    """Bayes' rule: P(busy) from the prior P(idle) and the evidence for busy."""
    busy = np.empty(len(belief))
    for i in range(len(belief)):
        idle = min(max(belief[i], LEAST_DOUBT), 1 - LEAST_DOUBT)
        busy[i] = (1 - idle) / (1 - idle + idle * math.exp(min(-log_ratio[i], CERTAIN)))
    return busy


@njit(cache=True)
def posterior_idle(belief: Floats, channels: Indices, log_ratio: Floats) -> Floats:
    """Every channel's P(idle), after evidence about some of them."""
    idle = belief.copy()
    for i, busy in enumerate(posterior_busy(belief[channels], log_ratio)):
        idle[channels[i]] = 1 - busy
    return idle


@njit(cache=True)
def predict(idle_now: Floats, p00: Floats, p10: Floats) -> None:
    """The paper's tau, in place: P(idle) one slot later."""
    for i in range(len(idle_now)):
        idle_now[i] = p10[i] + idle_now[i] * (p00[i] - p10[i])


@njit(cache=True)
def _next_belief(
    belief: Floats, channels: Indices, log_ratio: Floats, p00: Floats, p10: Floats
) -> Floats:
    idle: Floats = posterior_idle(belief, channels, log_ratio)
    predict(idle, p00, p10)
    return idle


class KnownChainBelief:
    """Eq. 7, for uncertain observations too: exact evidence gives p00 or p10, none gives tau."""

    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        self.belief: Floats = chain.p10 / (1 - chain.p00 + chain.p10)
        # Compiled now, and not in the first slot.
        _next_belief(self.belief, np.empty(0, np.int64), np.empty(0), chain.p00, chain.p10)

    def weigh(self, belief: Floats, evidence: Evidence) -> Floats:
        return evidence.log_ratio

    def update(self, channels: Indices, log_ratio: Floats) -> None:
        self.belief = _next_belief(self.belief, channels, log_ratio, self.chain.p00, self.chain.p10)
