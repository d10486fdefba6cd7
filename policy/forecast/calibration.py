"""Corrects forecast risks by how often such forecasts have collided.

A grant goes to the lowest of many noisy forecasts, which is low partly by chance. So the errors
are summed at a few levels of risk about the limit, for the band and for each channel, whether or
not the channel was granted. A channel's correction is shrunk towards the band's, and the band's
towards that at the next level up, where there are more collisions to go by.
"""

import math

import numpy as np
from numba import njit

from policy.interfaces import Floats, Indices

# The levels are an octave apart, and the limit is in the middle.
_LEVELS = 7
# What a correction is shrunk towards counts as this many collisions at the limit.
_BAND_PRIOR, _CHANNEL_PRIOR = 3.0, 8.0
# No correction takes a risk below this share of its forecast.
_LEAST_SHARE = 0.5
# The errors are remembered for as long as this many collisions at the limit would take.
_MEMORY = 50.0


def new_errors(channels: int) -> Floats:
    """[channel, level]: the trials, and collisions beyond those forecast. The band is last."""
    return np.zeros((channels + 1, _LEVELS + 1, 2))


@njit(cache=True, error_model="numpy", fastmath=True)
def _place(risk: float, limit: float) -> tuple[int, float]:
    """The level below the risk, and the share of the way to the next."""
    lowest = limit / 2 ** (_LEVELS // 2)
    place = min(math.log2(risk / lowest), _LEVELS) if risk > lowest else 0.0
    return min(int(place), _LEVELS - 1), place - min(int(place), _LEVELS - 1)


@njit(cache=True, error_model="numpy", fastmath=True)
def corrected(errors: Floats, channels: Indices, risks: Floats, limit: float) -> Floats:
    band, out = np.zeros(_LEVELS + 1), np.empty(len(risks))
    for k in range(_LEVELS - 1, -1, -1):
        prior = _BAND_PRIOR / limit
        band[k] = (errors[-1, k, 1] + prior * max(band[k + 1], 0.0)) / (errors[-1, k, 0] + prior)
    for i, c in enumerate(channels):
        level, above = _place(risks[i], limit)
        prior, error = _CHANNEL_PRIOR / limit, 0.0
        for k, share in ((level, 1 - above), (level + 1, above)):
            error += share * (errors[c, k, 1] + prior * band[k]) / (errors[c, k, 0] + prior)
        out[i] = min(max(risks[i] + error, risks[i] * _LEAST_SHARE), 1.0)
    return out


@njit(cache=True, error_model="numpy", fastmath=True)
def record(
    errors: Floats, channels: Indices, risks: Floats, collided: Floats, weight: float, limit: float
) -> None:
    keep = 1 - weight * limit / _MEMORY
    for k in range(_LEVELS):
        errors[-1, k, 0] *= keep
        errors[-1, k, 1] *= keep
    for i, c in enumerate(channels):
        level, above = _place(risks[i], limit)
        for k, share in ((level, 1 - above), (level + 1, above)):
            if share and k < _LEVELS:
                trials, error = weight * share, weight * share * (collided[i] - risks[i])
                keep = 1 - trials * limit / _MEMORY
                errors[c, k, 0] = errors[c, k, 0] * keep + trials
                errors[c, k, 1] = errors[c, k, 1] * keep + error
                errors[-1, k, 0] += trials
                errors[-1, k, 1] += error
