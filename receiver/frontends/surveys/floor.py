"""A survey's noise floor, in dB: a shape over frequency plus a gain over time. And its margin.

    level(t, f) = shape(f) + gain(t) + noise + whatever signals add

Unlike a tuning's samples, a log does not tell how much its levels were averaged, so the noise's
spread is measured too. An unknown level is NaN.
"""

import numpy as np
from numpy.typing import NDArray

from policy.interfaces import Floats, Indices
from receiver.frontends.surveys.shape import hop_response, lower_envelope

# A signal as strong as the noise adds 3 dB, and must clear the margin.
_LEAST_MARGIN_DB = 2.5
# Noise passes the margin in one cell of 4,000.
_MARGIN_SIGMAS = 3.5
# This many cells give the spread within a percent.
_SPREAD_CELLS = 100_000
# The error of a cell of the shape should stay near this.
_SHAPE_ERROR_DB = 0.3
# One signal could cover fewer bins than this, and would pass for a change of gain.
_LEAST_GAIN_BINS = 32
# The gain at the start is the quiet level of this many sweeps.
_FIRST_SWEEPS = 64
# The floor may drift up this far in all, in rises of under a margin that last this many sweeps.
_DRIFT_DB, _DRIFT_SWEEPS = 3.0, 32
# A sudden fall of up to this many sweeps is a dropout. A longer one may be a signal's end.
_DROPOUT_SWEEPS = 32


def _count(marked: NDArray[np.bool_]) -> Indices:
    """In each row. Summing the booleans themselves takes several times as long."""
    return np.asarray(np.bitwise_count(np.packbits(marked, axis=1)).sum(axis=1, dtype=np.int64))


def quiet_levels(levels: Floats, margin_db: float) -> Floats:
    """For each row, the median of the noise, which is whatever lies under that plus the margin.

    Starting from the lowest tenth finds the noise even where most of a row is busy.
    """
    # Single precision and adjoining values make sorting and counting several times as fast.
    ordered, rows = levels.astype(np.float32, order="C"), np.arange(len(levels))
    ordered.sort()
    places = _count(np.isfinite(ordered)) // 10
    for _ in range(8):
        under = _count(ordered <= ordered[rows, places, None] + np.float32(margin_db))
        before, places = places, np.maximum(under - 1, 0) // 2
        if (places == before).all():
            break
    return ordered[rows, places].astype(np.float64)


def margin_for(spread_db: float) -> float:
    """`spread_db` is how far the noise's 16th percentile lies under its median.

    A mean of powers is Gamma-distributed, so its cube root is nearly normal (Wilson and Hilferty).
    """
    sigma = 1 - 10 ** (-spread_db / 30)
    return round(max(_LEAST_MARGIN_DB, 30 * float(np.log10(1 + _MARGIN_SIGMAS * sigma))), 2)


def _spread_of_steps(levels: Floats) -> float:
    """From the steps between successive levels, which neither the shape nor a steady signal moves.

    Steps that a signal makes are left out, as those too large for the spread of the rest.
    """
    steps = np.abs(np.diff(levels, axis=0 if len(levels) > 1 else 1)).ravel()
    if not len(steps := np.sort(steps[np.isfinite(steps)])):
        return 0.0
    spread_db = float(steps[len(steps) // 4])
    for _ in range(8):
        within = steps.searchsorted(2 * margin_for(spread_db), "right")
        # The median step of Gaussian noise is this share of its spread.
        spread_db = float(steps[(within - 1) // 2]) / 0.954
    return spread_db


def _spread_below(levels: Floats, margin_db: float) -> float:
    """From how deep the noise lies under each bin's quiet level.

    This needs many sweeps, but also holds where an analyser smooths or repeats its levels.
    """
    above = levels - quiet_levels(levels.T, margin_db)
    return max(-float(np.quantile(above[above <= margin_db], 0.16)), 0.0)


class Floor:
    """It is fitted to the first sweeps, and then told of every sweep in turn, from the first.

    A fall of the whole band is followed at once. A gradual rise, or the end of a dropout, is
    followed up to the level that the band began with, and by slow drift beyond. Any other rise is
    a signal.
    """

    def __init__(self, head: Floats, centers_hz: Floats | None, hop_bins: int | None) -> None:
        self._order = np.arange(head.shape[1]) if centers_hz is None else centers_hz.argsort()
        self._centers_hz = None if centers_hz is None else centers_hz[self._order]
        self._hop_bins = hop_bins
        heard = np.flatnonzero(np.isfinite(head).any(axis=0))
        some = heard[:: -(-head.size // _SPREAD_CELLS)]
        self._spread_db = _spread_of_steps(head[:, some])
        self.margin_db = margin_for(self._spread_db)
        # Each bin's own quiet level shows a change of gain, whatever the shape is.
        gains = self._measure_gains(head, quiet_levels(head.T, self.margin_db))
        steady = head - np.nan_to_num(gains)[:, None]
        # A wider margin takes in more of the noise, which may widen it again.
        for _ in range(4):
            self._spread_db = max(self._spread_db, _spread_below(steady[:, some], self.margin_db))
            before, self.margin_db = self.margin_db, margin_for(self._spread_db)
            if self.margin_db == before:
                break
        self._shape, self._quiet = self._fit(steady)
        first_gains = self._measure_gains(head[:_FIRST_SWEEPS], self._quiet)
        start = np.nan_to_num(quiet_levels(first_gains[None], self.margin_db))
        self._shape, self._quiet = self._shape + start, self._quiet + start
        self._highest_shape = self._shape + _DRIFT_DB
        # The gain in force, the most that it may be, and where it was before any sudden change.
        self._gain = self._trusted = self._settled = 0.0
        self._sweeps_under = 0
        #: Whether the whole band has at some time stood over the floor.
        self.was_exceeded = False
        self._recent, self._kept, self._to_pass = np.empty_like(head), 0, len(head)

    def _fit(self, levels: Floats) -> tuple[Floats, Floats]:
        """The shape; and each bin's own quiet level, unless that is a signal."""
        quiet = quiet_levels(levels.T, self.margin_db)
        shape = hop_response(quiet, self._hop_bins)
        averaged = (self._spread_db / _SHAPE_ERROR_DB) ** 2 / len(levels)
        ordered = (quiet - shape)[self._order]
        shape[self._order] += lower_envelope(ordered, self._centers_hz, self._hop_bins, averaged)
        # An envelope runs under the scatter of the quiet levels.
        scatter_db = self.margin_db / min(len(levels), 16) ** 0.5
        shape += quiet_levels((quiet - shape)[None], scatter_db)
        return shape, np.where(quiet < shape + self.margin_db, quiet, shape)

    def _measure_gains(self, levels: Floats, quiet: Floats) -> Floats:
        """NaN for a sweep with too few levels."""
        above = levels - quiet
        enough = _count(np.isfinite(above)) >= _LEAST_GAIN_BINS
        return np.where(enough, quiet_levels(above, self.margin_db), np.nan)

    def _accept(self, gain: float) -> float:
        if 0 < gain - self._trusted < self.margin_db:
            self._trusted = min(self._trusted + (gain - self._trusted) / _DRIFT_SWEEPS, _DRIFT_DB)
        is_under = gain < self._settled - self.margin_db
        self._sweeps_under = self._sweeps_under + 1 if is_under else 0
        if abs(gain - self._settled) <= self.margin_db or self._sweeps_under > _DROPOUT_SWEEPS:
            self._settled = gain
        highest = min(self._trusted, self._settled)
        self.was_exceeded |= gain > highest + self.margin_db
        # Held through small changes, so that the error of each sweep's gain adds no false calls.
        if abs((allowed := min(gain, highest)) - self._gain) > self.margin_db / 4:
            self._gain = allowed
        return self._gain

    def follow(self, levels: Floats) -> Floats:
        """The floor under each of the next sweeps."""
        measured = self._measure_gains(levels, self._quiet)
        gains = np.array([self._accept(gain) for gain in measured.tolist()])[:, None]
        floors: Floats = (self._shape + gains).round(2)
        for sweep in (levels - gains)[self._to_pass :]:
            self._remember(sweep)
        self._to_pass = max(self._to_pass - len(levels), 0)
        return floors

    def _remember(self, sweep: Floats) -> None:
        """The shape is fitted again whenever as many sweeps have passed as it began with."""
        self._recent[self._kept] = sweep
        self._kept = (self._kept + 1) % len(self._recent)
        if not self._kept and np.isfinite(self._recent).any():
            shape, quiet = self._fit(self._recent)
            # The drift of the gain and that of the shape share one allowance.
            drifted = np.minimum(shape, self._highest_shape - self._trusted)
            self._shape = np.where(shape < self._shape + self.margin_db, drifted, self._shape)
            self._quiet = quiet + self._shape - shape
