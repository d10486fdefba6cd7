"""Whether the lowest mode that was found is noise, or only the weakest of many signals."""

import math

import numpy as np
from numba import njit

from policy.interfaces import Floats, Indices

# The alternative hypothesis: dense occupancy, in which only this share of observations is noise.
_IDLE_SHARE = 0.04
# Wald's sequential test ends at these log odds.
_TRUSTED_LOG_ODDS = math.log(1e-4)
#: Observations up to this many standard deviations above the floor count as quiet.
QUIET_SIGMAS = 2.0
# Noise leaves a gap above it, where the levels of signals run on. It holds at most this many
# observations a standard deviation for each quiet one.
_GAP_DENSITY = 0.15
# The observations that are remembered, and the quiet ones that it takes to show the gap.
_MEMORY, _LEAST_QUIET = 512, 16

_LOG_ODDS, _QUIET, _IN_GAP, _SEEN = range(4)


@njit("void(f8[::1], i8[::1], f8[::1], f8[::1], f8, f8, f8)", cache=True, error_model="numpy")
def _tally(
    tally: Floats,
    cells: Indices,
    residuals: Floats,
    variance: Floats,
    sigma: float,
    step: float,
    gap: float,
) -> None:
    undecided = tally[_LOG_ODDS] > _TRUSTED_LOG_ODDS
    for i, residual in enumerate(residuals):
        quiet = residual < QUIET_SIGMAS * sigma
        in_gap = not quiet and residual < QUIET_SIGMAS * sigma + gap
        for row, count in ((_QUIET, quiet), (_IN_GAP, in_gap), (_SEEN, True)):
            tally[row] += count - tally[row] / _MEMORY
        if undecided and abs(residual) < np.inf:
            samples = 1 / (sigma**2 + variance[cells[i]])
            lower = samples * (step - math.exp(residual) * math.expm1(step))
            ratio = 1 - _IDLE_SHARE + _IDLE_SHARE * math.exp(min(lower, -_TRUSTED_LOG_ODDS))
            tally[_LOG_ODDS] = min(tally[_LOG_ODDS] + math.log(ratio), -_TRUSTED_LOG_ODDS)


class Trust:
    """`step` is the rise that the weakest signal causes."""

    def __init__(self, step: float) -> None:
        self._step, self._tally, self._has_gap = step, np.zeros(4), False

    def weigh(self, cells: Indices, residuals: Floats, variance: Floats, sigma: float) -> None:
        """`residuals` are the observations over the floor that was predicted for them."""
        # The gap ends where the weakest signals begin.
        gap = min(max(self._step - 2 * QUIET_SIGMAS * sigma, 0.0), 2 * QUIET_SIGMAS * sigma)
        _tally(self._tally, cells, residuals, variance, sigma, self._step, gap)
        quiet, in_gap = self._tally[_QUIET], self._tally[_IN_GAP]
        most_in_gap = _GAP_DENSITY * quiet * gap / sigma
        self._has_gap = self._has_gap or bool(quiet >= _LEAST_QUIET and in_gap <= most_in_gap)

    @property
    def convinced(self) -> bool:
        return self._has_gap and bool(self._tally[_LOG_ODDS] <= _TRUSTED_LOG_ODDS)

    @property
    def occupancy(self) -> float:
        """The share of recent observations that were not quiet."""
        return float(1 - (self._tally[_QUIET] + 1) / (self._tally[_SEEN] + 2))
