"""Whether the lowest mode that was found is noise, or only the weakest of many signals."""

import math

import numpy as np
from numba import njit

from policy.interfaces import Floats, Indices

# The alternative hypothesis: dense occupancy, in which only this share of observations is noise.
_IDLE_SHARE = 0.04
# Wald's sequential test ends at these log odds.
_TRUSTED_LOG_ODDS = math.log(1e-4)
# Observations up to this many standard deviations above the floor count as quiet.
_QUIET_SIGMAS = 2.0
# Noise leaves a gap above it, where the levels of signals run on. It holds at most this many
# observations a standard deviation for each quiet one.
_GAP_DENSITY = 0.15
_MEMORY = 512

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
        quiet = residual < _QUIET_SIGMAS * sigma
        in_gap = not quiet and residual < _QUIET_SIGMAS * sigma + gap
        for row, count in ((_QUIET, quiet), (_IN_GAP, in_gap), (_SEEN, True)):
            tally[row] += count - tally[row] / _MEMORY
        if undecided and abs(residual) < np.inf:
            samples = 1 / (sigma**2 + variance[cells[i]])
            lower = samples * (step - math.exp(residual) * math.expm1(step))
            ratio = 1 - _IDLE_SHARE + _IDLE_SHARE * math.exp(min(lower, -_TRUSTED_LOG_ODDS))
            tally[_LOG_ODDS] = min(tally[_LOG_ODDS] + math.log(ratio), -_TRUSTED_LOG_ODDS)


class Trust:
    """`step` is the rise that the weakest signal causes."""

    def __init__(self, sigma: float, step: float) -> None:
        self._sigma, self._step = sigma, step
        self._gap = min(2 * _QUIET_SIGMAS * sigma, max(step - 2.25 * _QUIET_SIGMAS * sigma, 0.0))
        self._tally = np.zeros(4)
        #: A level this far above the floor is not quiet.
        self.quiet_edge = _QUIET_SIGMAS * sigma

    def weigh(self, cells: Indices, residuals: Floats, variance: Floats) -> None:
        """`residuals` are the observations over the floor that was predicted for them."""
        _tally(self._tally, cells, residuals, variance, self._sigma, self._step, self._gap)

    @property
    def convinced(self) -> bool:
        log_odds, quiet, in_gap, _ = self._tally.tolist()
        most_in_gap = _GAP_DENSITY * quiet * self._gap / self._sigma
        return bool(log_odds <= _TRUSTED_LOG_ODDS and in_gap <= most_in_gap)

    @property
    def occupancy(self) -> float:
        """The share of recent observations that were not quiet."""
        return float(1 - (self._tally[_QUIET] + 1) / (self._tally[_SEEN] + 2))
