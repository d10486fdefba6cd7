"""Whether the lowest mode that was found is noise, or only the weakest of many signals.

Residuals are observations over the floor that was predicted for them, as natural logarithms.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from policy.interfaces import Floats, Indices

#: Observations up to this many standard deviations above the floor count as quiet.
QUIET_SIGMAS = 2.0
# The alternative hypothesis: equal signals fill the band, and only this share of observations is
# noise. Wald's sequential test rejects it at these log odds.
_IDLE_SHARE, _TRUSTED_LOG_ODDS = 0.02, math.log(1e-4)
# Samples of real air are also listened to, and tested for structure, so this share will do.
_IDLE_SHARE_ON_AIR = 0.1
# Under it, a cell is this unlikely to be far above the rest, or to turn loud from the floor.
_LOUD_CHANCE = 0.3
# Noise leaves a gap above it, where the levels of signals run on. It holds at most this many
# observations a standard deviation for each quiet one, once there are enough of those to tell.
_GAP_DENSITY, _LEAST_QUIET = 0.15, 24
# The observations that the shares rest on; and those in which a rare idle one must still recur.
_MEMORY, _LONG_MEMORY = 256, 2048

_LOG_ODDS, _SEEN, _QUIET, _QUIET_SUM, _WEAK, _BELOW_GAP, _IN_GAP = range(7)


@njit("void(f8[::1], f8[::1], i8[::1], f8[::1], f8[::1], f8[::1], f8, f8, f8, f8)", cache=True)
def _tally(
    tally: Floats,
    last_quiet: Floats,
    cells: Indices,
    values: Floats,
    residuals: Floats,
    variance: Floats,
    sigma: float,
    step: float,
    gap: float,
    share: float,
) -> None:
    edge = QUIET_SIGMAS * sigma
    for i, c in enumerate(cells):
        residual = residuals[i]
        quiet = residual < edge
        for row in range(_SEEN, len(tally)):
            tally[row] *= 1 - 1 / (_MEMORY if row < _BELOW_GAP else _LONG_MEMORY)
        tally[_SEEN] += 1
        tally[_QUIET] += quiet
        tally[_QUIET_SUM] += residual if quiet else 0.0
        tally[_BELOW_GAP] += quiet
        tally[_IN_GAP] += edge <= residual < edge + gap
        tally[_WEAK] += edge <= residual < edge + step
        if tally[_LOG_ODDS] > _TRUSTED_LOG_ODDS:
            # Signals that blur into the quiet observations must not hide the noise below them.
            centered = residual - max(tally[_QUIET_SUM] / (tally[_QUIET] + 1) + sigma / 4, 0.0)
            lower = (step - math.exp(centered) * math.expm1(step)) / (sigma**2 + variance[c])
            ratio = 1 - share + share * math.exp(min(lower, -_TRUSTED_LOG_ODDS))
            sharp = gap > sigma
            loud = step - edge if sharp and last_quiet[c] > -np.inf else 2 * step + edge
            stands_out = sharp or tally[_QUIET] > tally[_SEEN] / 2
            if stands_out and min(values[i] - last_quiet[c], residual) > loud:
                ratio *= _LOUD_CHANCE
            tally[_LOG_ODDS] = min(tally[_LOG_ODDS] + math.log(ratio), -_TRUSTED_LOG_ODDS)
        last_quiet[c] = values[i] if quiet else np.inf


@njit("f8(f8, b1[::1], i8[::1], b1[::1], f8)", cache=True)
def _vanishing(
    total: float,
    was_busy: NDArray[np.bool_],
    cells: Indices,
    quiet: NDArray[np.bool_],
    share: float,
) -> float:
    """Page's cumulative sum for nearly all signals ending at once, against a `share` of them."""
    for i, c in enumerate(cells):
        if was_busy[c]:
            total = max(total + math.log(0.9 / share if quiet[i] else 0.1 / (1 - share)), 0.0)
        was_busy[c] = not quiet[i]
    return total


class Trust:
    """`step` is the rise that the weakest signal causes."""

    def __init__(self, cells: int, step: float, on_air: bool) -> None:
        self._share = _IDLE_SHARE_ON_AIR if on_air else _IDLE_SHARE
        self._step, self._tally = step, np.zeros(7)
        self._last_quiet, self._has_gap = np.full(cells, -np.inf), False
        self._was_busy, self._vanishing = np.zeros(cells, np.bool_), 0.0
        #: How far signals too weak to be told from noise may have lifted the floor.
        self.contamination = 0.0

    def weigh(
        self, cells: Indices, values: Floats, residuals: Floats, variance: Floats, sigma: float
    ) -> None:
        edge = QUIET_SIGMAS * sigma
        # The gap ends where the weakest signals begin.
        gap = min(max(self._step - 2 * edge, 0.0), 2 * edge)
        _tally(
            self._tally,
            self._last_quiet,
            cells,
            values,
            residuals,
            variance,
            sigma,
            self._step,
            gap,
            self._share,
        )
        log_odds, seen, recent, total, weak, quiet, in_gap = self._tally.tolist()
        # Without a gap, a floor that the quiet observations lie above is in the tail of signals.
        if gap <= sigma and total > recent * sigma / 2:
            self._tally[_LOG_ODDS] = max(log_odds, 0.0)
        most_in_gap = _GAP_DENSITY * quiet * gap / sigma
        self._has_gap = self._has_gap or (quiet >= _LEAST_QUIET and in_gap <= most_in_gap)
        self.contamination = max(edge - gap, 0.0) * weak / seen

    def watch(self, cells: Indices, quiet: NDArray[np.bool_]) -> None:
        """Start the test again if the signals vanish together: they may have sunk to the floor.

        That is for a receiver that sees part of the band, and so is slow to notice a fall in gain.
        """
        share = min(1 - self.occupancy, 0.9)
        self._vanishing = _vanishing(self._vanishing, self._was_busy, cells, quiet, share)
        if self._vanishing > -_TRUSTED_LOG_ODDS:
            self._tally[_LOG_ODDS] = self._vanishing = 0.0

    @property
    def convinced(self) -> bool:
        return self._has_gap and bool(self._tally[_LOG_ODDS] <= _TRUSTED_LOG_ODDS)

    @property
    def occupancy(self) -> float:
        """The share of recent observations that were not quiet."""
        return float(1 - (self._tally[_QUIET] + 1) / (self._tally[_SEEN] + 2))
