"""The quiet level of a series of powers: that of its lowest mode. Levels are natural logarithms.

Signals only add power, so the estimate uses only the observations below it: it is the level under
which they lie, on average, as deep as noise would. Whatever stands above it has no influence.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable
from scipy.special import digamma, gammaincinv

from policy.interfaces import Floats, Indices

DECIBEL = math.log(10) / 10
#: What a 0 dB signal adds to the level.
STEP = math.log(2)
#: A fall deeper than this is of the order of a signal, and voids what was learned.
DEEP_FALL = 0.75 * STEP
#: The relative error of a floor that no averaging removes.
LEAST_ERROR = 0.02
#: A difference of this many standard deviations is not put down to chance.
SIGMAS = 3.5
#: Using half the observations, the estimate has this many times the variance of their mean.
_INEFFICIENCY = 1.8
# Two standard errors of the mean depth, for one observation, in standard deviations of the noise.
_LEAST_STEP = 1.4
# How many quiet observations each cell remembers.
_WINDOW = 64


class Spread(NamedTuple):
    """Of the logarithm of a mean power of noise, about the noise's level."""

    sigma: float
    #: How far below the level its mean lies; and the mean of those values that are below it.
    bias: float
    depth: float
    #: Noise is this far below its level once in ten million observations.
    deepest: float


@functools.cache
def spread_of(samples: float) -> Spread:
    """The power is Gamma-distributed, as the mean of this many independent samples."""
    samples = 1 / (1 / samples + LEAST_ERROR**2)
    chances = np.append((np.arange(512) + 0.5) / 512, 1e-7)
    *levels, deepest = np.log(gammaincinv(samples, chances) / samples).tolist()
    below = [level for level in levels if level < 0]
    bias = math.log(samples) - float(digamma(samples))
    return Spread(samples**-0.5, bias, -sum(below) / len(below), -deepest)


@register_jitable(fastmath={"reassoc", "contract"})
def _sum_below(values: Floats, edge: float) -> tuple[float, int]:
    total, count = 0.0, 0
    for i in range(len(values)):
        below = values[i] < edge
        total += values[i] if below else 0.0
        count += below
    return total, count


@njit("UniTuple(f8, 2)(f8[::1], f8, f8, f8)", cache=True, error_model="numpy")
def quiet_level(values: Floats, sigma: float, bias: float, depth: float) -> tuple[float, float]:
    """The level and its variance; infinite without a finite value.

    It is found from above, for as long as each step down is significant. So a lower mode draws it
    down, and the tail of its own does not.
    """
    level = np.inf
    while True:
        total, count = _sum_below(values, level)
        if not count:
            break
        level, before = total / count + depth, level
        if not before - level > _LEAST_STEP * sigma / math.sqrt(count):
            break
    # That errs high while values are few. The plain mean of the quiet ones then does better.
    total, count = _sum_below(values, level + SIGMAS * sigma)
    if not count:
        return np.inf, np.inf
    return min(level, total / count + bias), sigma**2 * min(_INEFFICIENCY, count) / count


@njit("b1(f8[:, ::1], i8[::1], i8[::1], f8[:, ::1], i8[::1], f8[::1], f8, f8)", cache=True)
def _remember(
    windows: Floats,
    kept: Indices,
    fitted: Indices,
    state: Floats,
    cells: Indices,
    values: Floats,
    sigma: float,
    deepest: float,
) -> bool:
    level, variance, seen, steady = state[0], state[1], state[3], state[4]
    surprised = False
    for i, c in enumerate(cells):
        rise = values[i] - level[c]
        if seen[c] and rise < -max(deepest + math.sqrt(variance[c]), DEEP_FALL):
            surprised, kept[c], fitted[c] = True, 0, 0
        quiet = not rise > SIGMAS * math.sqrt(sigma**2 + variance[c])
        if quiet:
            windows[c, kept[c] % _WINDOW] = values[i]
            kept[c] += 1
        seen[c] += 1
        steady[c] += (quiet - steady[c]) / min(seen[c], _WINDOW)
    return surprised


@njit("void(f8[:, ::1], i8[::1], i8[::1], f8[:, ::1], f8, f8, f8)", cache=True)
def _refit(
    windows: Floats,
    kept: Indices,
    fitted: Indices,
    state: Floats,
    sigma: float,
    bias: float,
    depth: float,
) -> None:
    level, variance, ceiling = state[0], state[1], state[2]
    for c in range(len(kept)):
        if fitted[c] < kept[c]:
            found, variance[c] = quiet_level(windows[c, : kept[c]], sigma, bias, depth)
            # A signal that fades in must not take the level with it.
            ceiling[c] = min(ceiling[c], found + SIGMAS * math.sqrt(variance[c]))
            level[c], fitted[c] = min(found, ceiling[c]), kept[c]


class QuietLevels:
    """Each cell's quiet level: its floor, or its floor and whatever never leaves the cell."""

    def __init__(self, cells: int) -> None:
        self._windows = np.empty((cells, _WINDOW))
        self._kept, self._fitted = np.zeros((2, cells), np.int64)
        self._state = np.full((5, cells), np.inf)
        self._state[3:] = 0
        #: `seen` counts the observations, and `steady` is the share of them at the quiet level.
        self.level, self.variance, _, self.seen, self.steady = self._state

    def remember(self, cells: Indices, values: Floats, spread: Spread) -> bool:
        """Whether any is so low that its cell starts afresh from it."""
        return _remember(
            self._windows,
            self._kept,
            self._fitted,
            self._state,
            cells,
            values,
            spread.sigma,
            spread.deepest,
        )

    def refit(self, spread: Spread) -> None:
        _refit(self._windows, self._kept, self._fitted, self._state, *spread[:3])
