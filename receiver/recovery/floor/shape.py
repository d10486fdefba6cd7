"""The shapes that a noise floor can have across a band; whatever stands above them is a signal.

Levels are natural logs of power. `step` is the rise that the weakest busy signal causes.
"""

import math

import numpy as np
from numba import njit

from policy.interfaces import Floats

# How far the floor may climb, in steps: a band's width, a channel, and above its lowest point.
_BAND_CLIMB, _CHANNEL_CLIMB, _TOTAL_CLIMB = 4.0, 1 / 6, 4 / 3
# Short looks cannot tell a weak signal from a slope, so their trend climbs less.
_BLURRED_SLACK = 0.3
# The share of a tuner's band, around the centre, that is clear of its filter's skirts.
_PASSBAND = 0.75
_LEAST_TUNED_CHANNELS = 8
# Skirts keep falling. Edges that level out are the floor, under a signal that fills the passband.
# Each sign of that is a share of the band, flat within so many dB, and so many dB down.
_SHELVES = ((0.045, 0.75, 13.0), (0.12, 0.75, 3.5), (0.12, 3.0, 8.0))
_SHALLOWEST_DB = min(depth_db for _, _, depth_db in _SHELVES)
_LEAST_SHELF_CHANNELS = 3
DECIBEL = math.log(10) / 10


def skirt_channels(channels: int, tuned: bool) -> int:
    """How many channels at each edge may droop. A band with none has no DC notch either."""
    return (
        math.ceil(channels * (1 - _PASSBAND) / 2)
        if tuned and channels >= _LEAST_TUNED_CHANNELS
        else 0
    )


@njit(cache=True)
def _envelope(level: Floats, skirt: int, step: float, slack: float, trend: Floats) -> None:
    """A lower envelope that falls freely, but climbs only along a smooth floor.

    Skirts lower it outwards only, and the notch of DC removal not at all. `slack` scales
    every limit on climbing.
    """
    channels = len(level)
    climb = slack * step * min(_BAND_CLIMB / channels, _CHANNEL_CLIMB)
    trend[:] = lowest = np.inf
    for start, end, direction in (
        (skirt + (skirt > 0), channels, 1),
        (channels - 1 - skirt, -1, -1),
    ):
        height = np.inf
        for c in range(start, end, direction):
            if level[c] < height + step / 2 and not (skirt and c == channels // 2):
                height = min(level[c], height + climb)
            trend[c] = min(trend[c], height)
            if skirt < c < channels - skirt:
                lowest = min(lowest, height)
    for c in range(channels):
        trend[c] = min(trend[c], lowest + slack * _TOTAL_CLIMB * step)


@njit(cache=True)
def _fill_dents(level: Floats, step: float) -> Floats:
    """Raise a channel towards the middle of the five around it, by less than a weak signal."""
    filled = level.copy()
    for c in range(len(level)):
        first = max(0, min(c - 2, len(level) - 5))
        around = np.sort(level[first : first + 5])
        filled[c] = max(level[c], min(around[len(around) // 2], level[c] + 2 * step / 3))
    return filled


@njit(cache=True)
def _shelf_level(level: Floats, trend: Floats, skirt: int) -> float:
    """The level of a shelf at the edges, or infinity if they are only skirts."""
    edges = np.concatenate((level[:skirt], level[len(level) - skirt :]))
    passband = trend[skirt + 1 : len(level) - skirt].min() if skirt else -np.inf
    edges = np.sort(edges[edges < passband - _SHALLOWEST_DB * DECIBEL])
    for share, spread_db, depth_db in _SHELVES:
        count = max(_LEAST_SHELF_CHANNELS, math.ceil(share * len(level)))
        for first in range(len(edges) - count + 1):
            low, high = edges[first], edges[first + count - 1]
            if high < low + spread_db * DECIBEL and high < passband - depth_db * DECIBEL:
                return float(high)
    return np.inf


@njit("f8(f8[::1], i8, f8, b1, b1, f8[::1])", cache=True)
def fit_trend(
    level: Floats, skirt: int, step: float, blurred: bool, crowded: bool, trend: Floats
) -> float:
    """Fill in the `trend` under the levels. Returns the level of a shelf, or infinity."""
    # One unlucky first look, if `blurred`, must not hold the whole band down.
    filled = _fill_dents(level, step) if blurred else level
    _envelope(filled, skirt, step, _BLURRED_SLACK if blurred or crowded else 1.0, trend)
    return _shelf_level(level, trend, skirt)


@njit("void(f8[::1], f8[::1], i8, f8)", cache=True)
def mirror_skirts(level: Floats, trend: Floats, skirt: int, step: float) -> None:
    """Skirts are symmetric, so lower the `trend` at each edge to the droop of the other."""
    if not skirt:
        return
    channels = len(level)
    left_shoulder, right_shoulder = trend[skirt + 1], trend[channels - 1 - skirt]
    first = 1 - channels % 2
    for left in range(first, skirt):
        right = channels // 2 * 2 - left
        if level[right] < right_shoulder:
            trend[left] = min(trend[left], left_shoulder + level[right] - right_shoulder + step / 6)
        if level[left] < left_shoulder:
            trend[right] = min(
                trend[right], right_shoulder + level[left] - left_shoulder + step / 6
            )
    # The channel that straddles both edges is its own mirror; the skirts' slope carries on to it.
    last, before = (trend[1] + trend[-1]) / 2, (trend[2] + trend[-2]) / 2
    if first and last < before < np.inf:
        trend[0] = min(trend[0], 2 * last - before)
