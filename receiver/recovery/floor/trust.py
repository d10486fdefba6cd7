"""Decides whether the quietest looks are a noise floor, or only the weakest of many signals.

Rises are natural logs of a look's power over the floor. `step` is that of the weakest busy signal.
"""

import math

import numpy as np
from numba import njit

from policy.interfaces import Floats, Indices

# The gap above the quiet looks ends this many standard errors below the weakest signal.
_GAP_SIGMAS = 4.0
# Quiet looks that must agree before the floor supports an idle call.
_TRUSTED_LOOKS = 12
# Where most looks disagree, the band is crowded, and may show an idle channel only after this many.
_CROWDED_LOOKS = 128
_REMEMBERED_LOOKS = 4096
# The rival: a band of equal signals, idle this share of the time, whose floor is still to be seen.
RIVAL_IDLE_SHARE = 0.05
# A look far above the rest tells against it.
_LOUD_LOOK = 0.03
_MOST_ODDS, _TRUSTED_ODDS, _LEAST_ODDS = 1.0, 3e-3, 1e-5
# Blurred looks move the odds mostly by chance, so those start higher and may build up.
_BLURRED_ODDS, _MOST_BLURRED_ODDS = 100.0, 1e8


@njit("b1(f8[::1], i8[::1], f8[::1], f8[::1], f8[::1], i8, f8, f8, b1, f8)", cache=True)
def _weigh(
    tally: Floats,
    channels: Indices,
    power: Floats,
    before: Floats,
    trend: Floats,
    skirt: int,
    step: float,
    snapshots: float,
    blurred: bool,
    most_odds: float,
) -> bool:
    """`tally` holds the looks seen, the quiet ones, those just above, and the rival's odds."""
    gap = max(0.0, step / 2 - _GAP_SIGMAS / math.sqrt(snapshots))
    # Blurred looks leave no gap; there, the step above the quiet looks must only not be crowded.
    seen = quiet = between = 0
    odds, fall = tally[3], math.exp(step)
    for i, c in enumerate(channels):
        rise = math.log(power[i]) - trend[c]
        if skirt <= c < len(trend) - skirt:
            seen += 1
            quiet += rise < step / 2
            between += step / 2 <= rise < step / 2 + (step if blurred else gap)
        if rise > 2 * step + blurred * _GAP_SIGMAS / math.sqrt(snapshots):
            odds *= _LOUD_LOOK
        elif before[i] < np.inf:
            lower = snapshots * (step - power[i] / before[i] * (fall - 1))
            odds *= 1 - RIVAL_IDLE_SHARE * (1 - math.exp(min(lower, 20.0)) if lower > -20 else 1)
        elif not blurred and skirt <= c < len(trend) - skirt:
            # A first look can be held only against other channels, which takes sharp looks.
            odds *= 1 - RIVAL_IDLE_SHARE
        odds = min(max(odds, _LEAST_ODDS), most_odds)
    keep = 1 - min(seen / _REMEMBERED_LOOKS, 0.25)
    tally[0], tally[1] = keep * tally[0] + seen, keep * tally[1] + quiet
    tally[2], tally[3] = keep * tally[2] + between, odds
    # Either most looks are quiet, or a gap lies above them: signals' levels run on without one.
    has_gap = tally[0] >= _CROWDED_LOOKS and tally[2] <= tally[1] * (
        1.5 if blurred else gap / (1.5 * step)
    )
    stands_out = tally[1] >= _TRUSTED_LOOKS and (tally[1] >= tally[0] / 2 or has_gap)
    return bool(stands_out and odds < _TRUSTED_ODDS)


class FloorTrust:
    def __init__(self, skirt: int, step: float, snapshots: int, blurred: bool) -> None:
        self._tally = np.array([0, 0, 0, _BLURRED_ODDS if blurred else _MOST_ODDS])
        self._most_odds = _MOST_BLURRED_ODDS if blurred else _MOST_ODDS
        self._blurred = blurred
        self._settings = skirt, step, float(snapshots), blurred

    def dismiss_rival(self) -> None:
        """For a band off the air, where many transmitters never arrive at one level."""
        self._tally[3] = _LEAST_ODDS
        if not self._blurred:
            self._most_odds = 2 * _TRUSTED_ODDS

    def weigh(self, channels: Indices, power: Floats, before: Floats, trend: Floats) -> bool:
        """`before` is each look's floor until now; `trend` is the band's, in logs, from now."""
        return _weigh(self._tally, channels, power, before, trend, *self._settings, self._most_odds)
