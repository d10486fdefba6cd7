"""Keeps each channel's quiet level, look by look, in the arrays of `estimate`."""

import math

import numpy as np
from numba import njit

from policy.interfaces import Floats, Indices

_MOST_LOOKS, _SETTLED_LOOKS = 64, 8
# Standard errors by which a level must be clear of the weakest signal to pass for a floor.
_SURE_SIGMAS = 3.0
# Beyond this share of a step above the trend, a channel's own level is a signal's.
_OWN_REACH = 0.7
# The relative error of the trend, for a channel that has shown no floor of its own.
_TREND_ERROR = 0.1


@njit("void(f8[:, ::1], i8[::1], f8[::1], f8, f8, f8, f8, b1)", cache=True)
def absorb(
    state: Floats,
    channels: Indices,
    power: Floats,
    sigma: float,
    dip: float,
    step: float,
    drift: float,
    crowded: bool,
) -> None:
    """Fold looks into each channel's quiet level. `drift` is all that is allowed since the start.

    The rows of `state`: the level; its count of looks; its log, or that of a dip; that plus a
    standard error; and the lowest that it has settled at, less the drift allowed until then.
    """
    level, looks, lowest, ceiling, anchor = state[0], state[1], state[2], state[3], state[4]
    for i in range(len(channels)):
        c = channels[i]
        rise = math.log(power[i] / level[c]) if looks[c] else -np.inf
        dipped = rise < dip
        if dipped and (looks[c] < _SETTLED_LOOKS or rise < dip - step):
            level[c], looks[c] = power[i], 1
        elif dipped:
            # It counts for now, but a settled level gives way only if the next look agrees.
            looks[c] = _SETTLED_LOOKS - 1
        elif rise < step / 2 and not (crowded and looks[c] >= _SETTLED_LOOKS):
            looks[c] = min(looks[c] + 1, _MOST_LOOKS)
            level[c] += (power[i] - level[c]) / looks[c]
        error = sigma / math.sqrt(looks[c])
        lowest[c] = math.log(power[i] if dipped else level[c])
        if looks[c] >= _SETTLED_LOOKS:
            anchor[c] = min(anchor[c], lowest[c] + 2 * error - drift)
        if lowest[c] > anchor[c] + drift + step / 6:
            lowest[c] = anchor[c] + drift + step / 6
            level[c] = math.exp(lowest[c])
        # The lowest of many noisy levels is too low; a standard error on each makes up for it.
        ceiling[c] = lowest[c] + error


@njit("void(f8[:, ::1], f8[::1], f8)", cache=True)
def shift(state: Floats, floor: Floats, rise: float) -> None:
    scale = math.exp(rise)
    for c in range(len(floor)):
        state[0, c] *= scale
        floor[c] *= scale
        for row in range(2, len(state)):
            state[row, c] += rise


@njit(cache=True)
def _count_low(power: Floats, floor: Floats, channels: Indices, step: float) -> tuple[int, int]:
    quiet_below, weak_below = math.exp(step / 2), math.exp(1.5 * step)
    quiet = low = 0
    for i, c in enumerate(channels):
        quiet += power[i] < floor[c] * quiet_below
        low += power[i] < floor[c] * weak_below
    return quiet, low


@njit("UniTuple(i8, 2)(f8[:, ::1], f8[::1], i8[::1], f8[::1], f8[::1], f8, f8, b1, f8)", cache=True)
def settle(
    state: Floats,
    floor: Floats,
    channels: Indices,
    power: Floats,
    trend: Floats,
    shelf: float,
    step: float,
    crowded: bool,
    scale: float,
) -> tuple[int, int]:
    """Set the `floor`. Returns how many looks are quiet, and how many no louder than a weak signal.

    A channel's own level counts in full near the trend, and not at all well above it.
    """
    lowest, ceiling = state[2], state[3]
    for c in range(len(floor)):
        expected = min(trend[c], shelf)
        reach = expected + (0.0 if crowded else _OWN_REACH * step)
        highest = lowest[c] + _SURE_SIGMAS * (ceiling[c] - lowest[c])
        allowance = 2 * (reach - highest) if highest < reach else 0.0
        floor[c] = math.exp(min(lowest[c], expected + allowance)) * scale
    return _count_low(power, floor, channels, step)


@njit("void(f8[:, ::1], f8[::1], i8[::1], f8, f8, f8, f8[::1], f8[::1])", cache=True)
def look_up(
    state: Floats,
    floor: Floats,
    channels: Indices,
    sigma: float,
    least: float,
    step: float,
    level: Floats,
    variance: Floats,
) -> None:
    """Fill in the channels' floors and their relative variances."""
    far_above = math.exp(step / 2)
    for i, c in enumerate(channels):
        borrowed = state[0, c] > floor[c] * far_above
        level[i] = floor[c]
        variance[i] = sigma**2 / max(state[1, c], 1) + least**2 + borrowed * _TREND_ERROR**2


@njit(cache=True)
def _pull(
    power: Floats, level: Floats, low: float, high: float, mean: float, memory: float
) -> float:
    """How far looks from `low` to `high` times their level move it, if `mean` is expected."""
    total, count = 0.0, 0
    for i in range(len(power)):
        if low * level[i] < power[i] < high * level[i]:
            total += power[i] / level[i] / mean - 1
            count += 1
    return total / (count + memory)


@njit(
    "UniTuple(f8, 2)(f8[:, ::1], f8[::1], i8[::1], f8[::1], f8, f8, f8, f8, f8, f8[::1], f8[::1])",
    cache=True,
)
def pulls(
    state: Floats,
    floor: Floats,
    channels: Indices,
    power: Floats,
    dip: float,
    step: float,
    clean: float,
    clean_mean: float,
    memory: float,
    floors: Floats,
    own: Floats,
) -> tuple[float, float]:
    """How far the quiet looks move their channels' own levels, and those below `clean` the floor.

    Fills in the channels' floors, and their own levels, or zero where those say nothing of gain.
    That is after a single look, and far above the floor, as in a channel that is never idle.
    """
    far_above = math.exp(step / 2)
    for i, c in enumerate(channels):
        floors[i] = floor[c]
        own[i] = state[0, c] if state[0, c] < floor[c] * far_above and state[1, c] > 1 else 0.0
    return (
        _pull(power, own, math.exp(dip), far_above, 1.0, memory),
        _pull(power, floors, 0.0, clean, clean_mean, memory / 2),
    )
