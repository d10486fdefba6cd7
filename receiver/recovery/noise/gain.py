"""The level of the whole floor, which may fall at once but rises only as a drift can."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from policy.interfaces import Floats, Indices
from receiver.recovery.noise.quiet import DECIBEL, LEAST_ERROR, SIGMAS, Spread, quiet_level

# The floor may rise at once by this share of what the weakest signal adds; then by this much a
# second, and by this much in all.
_JITTER, _DRIFT_A_SECOND, _DRIFT = 1 / 6, 0.2 * DECIBEL, 3.5 * DECIBEL
# A signal takes up to this much from the noise, by compressing the tuner or by swamping a coarse
# converter, and gives it back when it ends.
_COMPRESSION = 2 * DECIBEL
# The quiet observations that the level rests on, and the estimates over which it is smoothed.
_POOL, _SMOOTHING = 128, 16


@njit("i8(i8[::1], f8[::1], i8, i8[::1], f8[::1], f8[::1], b1[::1], f8, f8[::1])", cache=True)
def _pool(
    pooled_cells: Indices,
    pooled: Floats,
    count: int,
    cells: Indices,
    values: Floats,
    shape: Floats,
    anchored: NDArray[np.bool_],
    edge: float,
    residuals: Floats,
) -> int:
    """Adds the values under `edge` to the pool, fills its `residuals`, and returns its count."""
    for i in range(len(cells)):
        if anchored[cells[i]] and values[i] - shape[cells[i]] < edge:
            pooled_cells[count % len(pooled)], pooled[count % len(pooled)] = cells[i], values[i]
            count += 1
    for i in range(min(count, len(pooled))):
        residual = pooled[i] - shape[pooled_cells[i]]
        residuals[i] = residual if residual < edge else np.inf
    return count


class Gain:
    """The floor is the shape plus `level`, the quiet level of the whole passband over its shape."""

    def __init__(self, cells: int, step: float) -> None:
        self._jitter = _JITTER * step
        size = max(_POOL, cells)
        self._count = 0
        self._cells, self._values = np.zeros(size, np.int64), np.zeros(size)
        self._residuals = np.full(size, np.inf)
        self.level = self._smoothed = 0.0
        #: Whether the quiet level stands higher than a drift could have taken it.
        self.outrun = False
        self._limit = self._lowest = self._ceiling = np.inf
        #: The highest level that has been allowed.
        self.highest = self._jitter
        self._time_s = self._load = self._released = 0.0

    def learn(
        self,
        cells: Indices,
        values: Floats,
        shape: Floats,
        anchored: NDArray[np.bool_],
        load: float,
        spread: Spread,
    ) -> None:
        """`load` is what the signals add to the power of the whole band, as a logarithm.

        Where the shape is not `anchored` but extrapolated, its error would pass for a gain.
        """
        load = min(load, _COMPRESSION)
        ended = self._released * (1 - 1 / _SMOOTHING) + self._load - load
        self._released = 0.0 if self.outrun else max(ended, 0.0)
        limit = min(self._limit + self._released, self._ceiling)
        self._load = load
        edge = min(limit, self.level + _COMPRESSION) + SIGMAS * spread.sigma
        pool = self._cells, self._values, self._count
        self._count = _pool(*pool, cells, values, shape, anchored, edge, self._residuals)
        found, variance = quiet_level(self._residuals, *spread[:3])
        if found == np.inf:
            return
        self.outrun = found - SIGMAS * variance**0.5 > limit
        if not self.outrun:
            self.level = min(found, limit)
            self._smoothed += (self.level - self._smoothed) / _SMOOTHING
            if (used := min(limit, self.level + self._jitter) - self._limit) > 0:
                self._limit, self._released = self._limit + used, self._released - used

    def shift(self, rise: float) -> None:
        """By what was found otherwise than from the pool, which moves along."""
        rise = min(rise, max(self._limit - self.level, 0.0))
        self._values += rise
        self._smoothed += rise
        self.level += rise

    def allow_for(self, moved: float) -> None:
        """Shape and gain creep against each other. A rise that makes up for that is no drift."""
        if -LEAST_ERROR < moved < 0:
            self._limit, self._smoothed = self._limit - moved, self._smoothed - moved

    def hold(self, base: float | None, time_s: float) -> None:
        """Set the limit on the next rise. `base` is the lowest point of the shape, once trusted."""
        if base is not None:
            self._lowest = min(self._lowest, base + self._smoothed)
            self._ceiling = self._lowest + _DRIFT - base
        drifted = self._limit + _DRIFT_A_SECOND * (time_s - self._time_s)
        self._limit = min(drifted, max(self._smoothed, self.level) + self._jitter, self._ceiling)
        self.highest, self._time_s = max(self.highest, self._limit), time_s
