"""Averages the predictor with the chain, by how well each has lately foreseen the observations.

Where a chain is the truth, the predictor adds only noise. Where a schedule breaks, one surprise
hands the channel back to its chain.
"""

from policy.compiling import kernel
from policy.forecast.history import Records
from policy.interfaces import Floats

# The chance in any slot that a channel's model is drawn afresh, at the odds of the whole band.
_SWITCH_RATE = 0.01
# The band's odds stay within this, so that neither model is ever ruled out.
_LONGEST_ODDS = 100.0


@kernel
def weigh_models(history: Records, chance: Floats, ratios: Floats, band_odds: float) -> float:
    """Bayes' rule for each channel's `chain_only`. Returns the band's odds on the chains."""
    for c in range(len(history)):
        h, excess = history[c], ratios[c] - 1
        factor = (1 + h.chain * excess) / (1 + chance[c] * excess)
        h.chain_only *= factor / (1 + h.chain_only * (factor - 1))
        band_odds = min(max(band_odds * factor, 1e-200), 1e200)
    band_odds = min(max(band_odds, 1 / _LONGEST_ODDS), _LONGEST_ODDS)
    for c in range(len(history)):
        history[c].chain_only += _SWITCH_RATE * (
            band_odds / (1 + band_odds) - history[c].chain_only
        )
    return band_odds


@kernel
def blend(history: Records, chance: Floats, belief: Floats) -> None:
    """Fill `belief`, from the predictor's `chance` of busy."""
    for c in range(len(history)):
        belief[c] = 1 - chance[c] - history[c].chain_only * (history[c].chain - chance[c])
