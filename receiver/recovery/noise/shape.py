"""The shape of the floor across a band: a smooth curve under the cells' quiet levels.

It is a random walk over frequency, which a Kalman filter follows from each side. A cell may also
hold a signal that never leaves it. So a level well above the prediction is passed over, and one
well below it starts the filter afresh. Levels are natural logarithms.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from policy.interfaces import Floats
from receiver.recovery.noise.quiet import DECIBEL, LEAST_ERROR, SIGMAS

# The walk's standard deviation over the whole band, and as it would be if all were skirt.
_WALK, _SKIRT_WALK = 1.5 * DECIBEL, 4 * DECIBEL
# No tuner's floor climbs faster than this for a band's width, or further than this in all.
_STEEPEST, _HIGHEST = 15 * DECIBEL, 4.2 * DECIBEL
# The shares of a tuner's band in which its filter has hardly begun to fall, and has not yet.
_PASSBAND, _FLAT = 0.75, 0.6
# How far one skirt may differ from the mirror image of the other.
_ASYMMETRY = 1 * DECIBEL
# Skirts keep falling. This share of the band, level within this share of its depth, is no skirt.
_PLATEAU, _LEVELNESS = 0.07, 1 / 15


class Layout(NamedTuple):
    """How many cells at each edge lie outside the passband and its flat part; and the spike's."""

    skirt: int
    shoulder: int
    #: The first cell of the spike at the centre, and the end.
    spike: tuple[int, int]


def layout_of(cells: int, tuned: bool, spike_cells: int) -> Layout:
    """`spike_cells` is how many the spike reaches on each side of the centre's."""
    if not tuned or cells < 8:
        return Layout(0, 0, (0, 0))
    skirt, shoulder = (round(cells * (1 - share) / 2) for share in (_PASSBAND, _FLAT))
    return Layout(skirt, shoulder, (cells // 2 - spike_cells, cells // 2 + spike_cells + 1))


@njit("void(f8[:], f8[:], f8[:], f8[:], i8, i8, f8, f8[:, :])", cache=True, error_model="numpy")
def _filter(
    level: Floats,
    error: Floats,
    log_odds: Floats,
    bound: Floats,
    first: int,
    shoulder: int,
    step: float,
    states: Floats,
) -> None:
    """Rows of the predicted mean and variance, then of the filtered ones, from cell `first` up."""
    cells = len(level)
    mean = variance = np.inf
    for c in range(first, cells):
        walk = _WALK if shoulder <= c < cells - shoulder else _SKIRT_WALK
        variance += walk * walk / cells
        states[0, c], states[1, c] = mean, variance
        rise, total = level[c] - mean, variance + error[c]
        if level[c] - SIGMAS * math.sqrt(error[c]) < bound[c] and level[c] < np.inf:
            # The rise at which a signal of `step`, with its prior odds, is likelier than chance.
            gate = min(SIGMAS * math.sqrt(total), step / 2 - total * log_odds[c] / step)
            if mean == np.inf or rise < -SIGMAS * math.sqrt(total):
                mean, variance = level[c], error[c]
            elif rise < max(gate, 0.0):
                mean, variance = mean + rise * variance / total, variance * error[c] / total
        states[2, c], states[3, c] = mean, variance


@njit("void(f8[:, ::1], f8[:, ::1], f8, f8[:, ::1])", cache=True, error_model="numpy")
def _smooth(up: Floats, down: Floats, step: float, shape: Floats) -> None:
    """Joins the filters from both sides where they agree, and else takes the lower."""
    for c in range(up.shape[1]):
        mean, spread = up[2, c], up[3, c]
        gap, total = mean - down[0, c], spread + down[1, c]
        if abs(gap) < min(SIGMAS * math.sqrt(total), step / 2):
            mean, spread = mean - gap * spread / total, spread * down[1, c] / total
        elif down[2, c] < mean:
            mean, spread = down[2, c], down[3, c]
        # Where the walk is passed over for long, the floor is still known not to lie a step higher.
        shape[0, c], shape[1, c] = mean, min(spread, step * step / 36)


def _plateau(level: Floats, error: Floats, skirt: int, passband: float) -> float:
    """The level of a plateau at the edges: the floor, under a signal that fills the passband."""
    edges = [*level[:skirt].tolist(), *level[-skirt:].tolist()]
    edges = sorted(edge for edge in edges if edge < passband - _HIGHEST)
    count = max(3, round(_PLATEAU * len(level)))
    slack = math.sqrt(min(*error[:skirt].tolist(), *error[-skirt:].tolist()))
    for low, high in zip(edges, edges[count - 1 :], strict=False):
        if high - low < _LEVELNESS * (passband - high) + slack:
            return float(high)
    return np.inf


@njit("void(f8[::1], i8, f8[::1])", cache=True)
def _bound_slopes(upper: Floats, shoulder: int, bound: Floats) -> None:
    """Lowers `bound` to how high the floor can be, given an `upper` confidence bound by cell."""
    cells = len(upper)
    rising = falling = np.inf
    for c in range(shoulder, cells):
        mirror, flat = cells - 1 - c, c < cells - shoulder
        rising = min(rising + _STEEPEST / cells, upper[c] if flat else np.inf)
        falling = min(falling + _STEEPEST / cells, upper[mirror] if flat else np.inf)
        bound[c], bound[mirror] = min(bound[c], rising), min(bound[mirror], falling)


@njit("void(f8[::1], i8)", cache=True)
def _mirror_skirts(floor: Floats, skirt: int) -> None:
    """A signal in one skirt hides its droop, which the other skirt still shows."""
    cells, straddles = len(floor), 1 - len(floor) % 2
    tilt = floor[cells - 1 + straddles - skirt] - floor[skirt]
    for left in range(straddles, skirt):
        right = cells - 1 + straddles - left
        lower = min(floor[left], floor[right] - tilt) + _ASYMMETRY
        floor[left], floor[right] = min(floor[left], lower), min(floor[right], lower + tilt)
    if straddles and skirt > 2:
        # The cell on both edges is its own mirror image; the skirts carry on to it.
        droop = (floor[1] + floor[-1] - floor[2] - floor[-2]) / 2
        floor[0] = min(floor[0], (floor[1] + floor[-1]) / 2 + min(droop, 0.0) + _ASYMMETRY / 2)


def fit_shape(
    quiet: Floats,
    variance: Floats,
    log_odds: Floats,
    step: float,
    alone: bool,
    skirt: int,
    shoulder: int,
    spike: tuple[int, int],
) -> Floats:
    """Rows of each cell's floor and its variance; infinite while no cell of the passband is seen.

    `log_odds` are those of a signal in a cell's quiet level, and `step` is the weakest one's rise.
    A tuning that is `alone` has no other to show that a plateau at its edges is the tuner's own.
    """
    cells, level = len(quiet), quiet.copy()
    level[slice(*spike)] = np.inf
    error, slack = variance + LEAST_ERROR**2, SIGMAS * np.sqrt(variance)
    upper = level + slack
    bound = np.full(cells, upper[skirt : cells - skirt].min() + _HIGHEST)
    _bound_slopes(upper, shoulder, bound)
    (up, down), shape = np.full((2, 4, cells), np.inf), np.empty((2, cells))
    _filter(level, error, log_odds, bound, skirt, shoulder, step, up)
    _filter(
        level[::-1], error[::-1], log_odds[::-1], bound[::-1], skirt, shoulder, step, down[:, ::-1]
    )
    _smooth(up, down, step, shape)
    floor = shape[0]
    np.minimum(floor, np.minimum(bound, quiet + slack), out=floor)
    if skirt and floor[skirt] < np.inf:
        if alone:
            plateau = _plateau(level, error, skirt, floor[skirt : spike[0]].min())
            np.minimum(floor, plateau, out=floor)
        _mirror_skirts(floor, skirt)
    return shape
