"""The level of the whole floor, which may fall at once but rises only as a drift can."""

import numpy as np
from numba import njit

from policy.interfaces import Floats, Indices
from receiver.recovery.noise.quiet import DECIBEL, SIGMAS, Spread, quiet_level

# The floor may rise by this much at once, then by this much a second, and by this much in all.
_JITTER, _DRIFT_A_SECOND, _DRIFT = 0.5 * DECIBEL, 0.2 * DECIBEL, 3.5 * DECIBEL
# A strong signal compresses a tuner's gain by up to this much, and the floor returns when it ends.
_COMPRESSION = 1.5 * DECIBEL
# The quiet observations that the level rests on, and the estimates over which it is smoothed.
_POOL, _SMOOTHING = 128, 8


@njit(
    "Tuple((i8, f8[::1]))(i8[::1], f8[::1], i8, i8[::1], f8[::1], f8[::1], f8)",
    cache=True,
)
def _pool(
    pooled_cells: Indices,
    pooled: Floats,
    count: int,
    cells: Indices,
    values: Floats,
    shape: Floats,
    edge: float,
) -> tuple[int, Floats]:
    """Adds the values under `edge` to the pool. Returns the new count, and the pool's residuals."""
    for i, c in enumerate(cells):
        if values[i] - shape[c] < edge:
            pooled_cells[count % len(pooled)], pooled[count % len(pooled)] = c, values[i]
            count += 1
    residuals = np.empty(min(count, len(pooled)))
    for i in range(len(residuals)):
        residual = pooled[i] - shape[pooled_cells[i]]
        residuals[i] = residual if residual < edge else np.inf
    return count, residuals


class Gain:
    """The floor is the shape plus `level`, the quiet level of the whole passband over its shape.

    The limits hold for the floor's lowest point, since the shape may move against the gain.
    """

    def __init__(self, spread: Spread, cells: int) -> None:
        self._spread = spread
        self._cells, self._values = (
            np.zeros(max(_POOL, cells), np.int64),
            np.zeros(max(_POOL, cells)),
        )
        self._count = 0
        self.level = self._smoothed = 0.0
        #: Whether the quiet level stands higher than a drift could have taken it.
        self.outrun = False
        self._limit = self._lowest = np.inf
        self._base = self._time_s = 0.0

    def learn(self, cells: Indices, values: Floats, shape: Floats) -> None:
        spread = self._spread
        room = min(self._limit - self._base - self.level, _COMPRESSION)
        edge = self.level + max(room, 0.0) + SIGMAS * spread.sigma
        self._count, residuals = _pool(
            self._cells, self._values, self._count, cells, values, shape, edge
        )
        found, variance = quiet_level(residuals, *spread[:3])
        if found < np.inf:
            self.outrun = found - SIGMAS * variance**0.5 > self._limit - self._base
            if not self.outrun:
                self._follow(found)

    def shift(self, rise: float) -> None:
        """By what was found otherwise than from the pool, which moves along."""
        rise = min(rise, max(self._limit - self._base - self._smoothed, 0.0))
        self._values += rise
        self._smoothed += rise
        self.level += rise

    def _follow(self, found: float) -> None:
        found = min(found, self._limit - self._base)
        self._smoothed += (found - self._smoothed) / _SMOOTHING
        self.level = min(found, self._smoothed)

    def hold(self, base: float, time_s: float) -> None:
        """Limit the rises from now on. `base` is the lowest point of the shape."""
        floor = base + self._smoothed
        self._lowest = min(self._lowest, floor)
        if self._limit == np.inf:
            self._limit = floor + _JITTER
        drifted = self._limit + _DRIFT_A_SECOND * (time_s - self._time_s)
        limit = max(self._limit, min(drifted, floor + _JITTER))
        self._limit = min(limit, floor + _COMPRESSION, self._lowest + _DRIFT)
        self._base, self._time_s = base, time_s
