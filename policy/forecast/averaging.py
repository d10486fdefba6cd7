"""Averages the predictor with the chain, by how well each has lately foreseen the observations.

Where a chain is the truth, the predictor adds only noise. Where a schedule breaks, one surprise
hands the channel back to its chain.
"""

import math

import numpy as np
from numba import njit

from policy.forecast.history import Records
from policy.interfaces import Floats, Indices

# The chance in any slot that a channel's model is drawn afresh, at the odds of the whole band.
_SWITCH_RATE = 0.01
# The band's odds stay within this, so that neither model is ever ruled out.
_LONGEST_ODDS = 100.0
_STRONGEST_EVIDENCE = 30.0


@njit(cache=True, error_model="numpy", fastmath=True)
def weigh_models(
    history: Records, chance: Floats, sensed: Indices, log_ratio: Floats, band_odds: float
) -> float:
    """Bayes' rule for each channel's `chain_only`. Returns the band's odds on the chains."""
    for i in range(len(sensed)):
        h = history[sensed[i]]
        excess = math.exp(min(max(log_ratio[i], -_STRONGEST_EVIDENCE), _STRONGEST_EVIDENCE)) - 1
        factor = (1 + h.chain * excess) / (1 + chance[sensed[i]] * excess)
        h.chain_only *= factor / (1 + h.chain_only * (factor - 1))
        band_odds = min(max(band_odds * factor, 1e-200), 1e200)
    band_odds = min(max(band_odds, 1 / _LONGEST_ODDS), _LONGEST_ODDS)
    for c in range(len(history)):
        history[c].chain_only += _SWITCH_RATE * (
            band_odds / (1 + band_odds) - history[c].chain_only
        )
    return band_odds


@njit(cache=True)
def take_chains(history: Records, channels: Indices, belief: Floats) -> None:
    for c in channels:
        history[c].chain = 1 - belief[c]


@njit(cache=True)
def blend(history: Records, chance: Floats) -> Floats:
    """The beliefs, from the predictor's `chance` of busy."""
    belief = np.empty(len(history))
    for c in range(len(history)):
        belief[c] = 1 - chance[c] - history[c].chain_only * (history[c].chain - chance[c])
    return belief
