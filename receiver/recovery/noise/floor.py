"""The floor of one tuning at one setting of its gain: a shape, a level, and the trust in them."""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from policy.interfaces import Floats, Indices
from receiver.recovery.noise.gain import Gain
from receiver.recovery.noise.quiet import DEEP_FALL, STEP, QuietLevels, Spread, quiet_level
from receiver.recovery.noise.shape import Layout, fit_shape
from receiver.recovery.noise.trust import QUIET_SIGMAS, Trust

# The shape is fitted again once this share of its observations is new, or this many a cell.
_STALE_SHARE, _STALE_OBSERVATIONS = 1 / 8, 16
# Above this chance that a cell has always been busy, its level cannot raise the shape.
_DOUBTFUL = 0.1
# A skirt has no neighbours to vouch for it, and waits until that chance is below this.
_MOST_DOUBT = 0.01


@njit(
    "Tuple((i8, i8, f8))(i8[::1], f8[::1], b1[::1], f8[::1], f8, i8[::1], f8[::1], f8[::1])",
    cache=True,
)
def _over_floor(
    cells: Indices,
    values: Floats,
    passband: NDArray[np.bool_],
    shape: Floats,
    gain: float,
    inner: Indices,
    inner_values: Floats,
    residuals: Floats,
) -> tuple[int, int, float]:
    """Fills the last three for the cells of the passband.

    Returns their count, the place of the lowest residual, and the power of the signals over noise.
    """
    count, lowest, signals = 0, 0, 0.0
    for i in range(len(cells)):
        if passband[cells[i]]:
            inner[count], inner_values[count] = cells[i], values[i]
            residuals[count] = residual = values[i] - shape[cells[i]] - gain
            lowest = count if residual < residuals[lowest] else lowest
            signals += math.exp(residual) if residual > STEP else 0.0
            count += 1
    return count, lowest, signals


@dataclass(slots=True)
class Cells:
    """What is known of the cells in which a floor is learned."""

    count: int
    spread: Spread
    layout: Layout
    #: The rise that the weakest signal causes.
    step: float
    #: Whether nothing else shows that a plateau at the edges is the tuner's own.
    alone: bool
    #: Whether the powers come from one converter's samples of the whole band.
    converted: bool = False
    #: Whether a sweep over other tunings vouches for the floor, in place of a long observation.
    sweeps: bool = False

    @property
    def passband(self) -> NDArray[np.bool_]:
        inside = np.zeros(self.count, np.bool_)
        inside[self.layout.skirt : self.count - self.layout.skirt] = True
        inside[slice(*self.layout.spike)] = False
        return inside


class Floor:
    """Levels are natural logarithms, and are infinite until the passband has been observed."""

    def __init__(self, cells: Cells) -> None:
        self._cells, self._passband = cells, cells.passband
        self.quiet = QuietLevels(cells.count)
        self.gain = Gain(int(self._passband.sum()), cells.step)
        self.trust = Trust(cells.count, cells.step, cells.converted)
        self.shape, self.variance = np.full((2, cells.count), np.inf)
        #: The cells whose floor is borne out by their neighbours, or by long observation.
        self.vouched = self._always_vouched = self._passband | cells.sweeps
        self.vouched[slice(*cells.layout.spike)] = True
        self._room = np.empty(cells.count, np.int64), np.empty(cells.count), np.empty(cells.count)
        self.complete, self._anchored = False, np.zeros(cells.count, np.bool_)
        #: The lowest point of the shape in the passband.
        self.base = np.inf
        self._observed = self._next_fit = 0
        #: When the passband was last seen at the floor; and its observations since.
        self.quiet_s, self.since_quiet = 0.0, 0

    @property
    def known(self) -> bool:
        return self.base < np.inf

    @property
    def trusted(self) -> bool:
        return self.complete and (self._cells.sweeps or self.trust.convinced)

    def learn(self, cells: Indices, values: Floats, time_s: float) -> bool:
        """False, with nothing learned, if a value lies so deep that this cannot be the floor."""
        spread, whole = self._cells.spread, len(cells) == self._cells.count
        inner, inner_values, residuals = room = self._room
        count, lowest, signals = _over_floor(
            cells, values, self._passband, self.shape, self.gain.level, *room
        )
        if self.known and count:
            inner, inner_values, residuals = inner[:count], inner_values[:count], residuals[:count]
            if residuals[lowest] < -DEEP_FALL and self._fell(residuals, inner[lowest]):
                return False
            if not whole:
                self.trust.watch(inner, residuals < 2 * QUIET_SIGMAS * spread.sigma)
            self.trust.weigh(inner, inner_values, residuals, self.variance, spread.sigma)
            # Only a converter that takes the whole band at once is loaded by its signals.
            load = math.log1p(signals / count) if whole and self._cells.converted else 0.0
            self.gain.learn(inner, inner_values, self.shape, self._anchored, load, spread)
            self.since_quiet += len(inner)
            if residuals[lowest] < QUIET_SIGMAS * spread.sigma and not self.gain.outrun:
                self.quiet_s, self.since_quiet = time_s, 0
        surprised = self.quiet.remember(cells, values - self.gain.level, spread)
        self._observed += len(cells)
        if surprised or self._observed >= self._next_fit:
            self._fit()
        if self.known:
            self.gain.hold(self.base if self.trusted else None, time_s)
        return True

    def _fell(self, residuals: Floats, lowest_cell: int) -> bool:
        """Whether their lowest mode lies deep under the floor, or one of them deep under that."""
        spread = self._cells.spread
        mode = min(quiet_level(residuals, *spread[:3])[0], 0.0)
        deep = max(DEEP_FALL, spread.deepest + self.variance[lowest_cell] ** 0.5)
        return bool(mode < -deep or residuals.min() < mode - deep)

    def _fit(self) -> None:
        cells, quiet = self._cells, self.quiet
        quiet.refit(cells.spread)
        # The chance that a cell has always been busy. Occupancy has memory, so two observations
        # count as one.
        doubt = self.trust.occupancy ** ((quiet.seen + 1) / 2)
        log_odds = np.log(np.maximum(doubt / (1 + 1e-9 - doubt), 1))
        self.vouched = self._always_vouched | (doubt < _MOST_DOUBT)
        before = self.shape
        rest = quiet.variance, log_odds, cells.step, cells.alone, *cells.layout
        self.shape, self.variance = fit_shape(quiet.level, *rest)
        # Cells that may never have been idle could lead the walk up to their signals, bit by bit.
        lowest = max(self.shape[self._passband].min(), quiet.level[self._passband].min())
        high = quiet.level > lowest + cells.step / 3
        if (doubtful := high & (doubt > _DOUBTFUL)).any():
            self.shape, self.variance = fit_shape(np.where(doubtful, np.inf, quiet.level), *rest)
        if self.known:
            self.gain.allow_for(float(np.mean((self.shape - before)[self._passband])))
        self.base = float(self.shape[self._passband].min())
        self.complete = bool(quiet.seen.all())
        self._anchored = quiet.level < self.shape + cells.step / 3
        stale = min(_STALE_SHARE * self._observed, _STALE_OBSERVATIONS * cells.count)
        self._next_fit = self._observed + int(stale)
