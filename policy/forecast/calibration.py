"""Corrects forecast risks by how often such forecasts have collided.

A grant goes to the lowest of many noisy forecasts, which is low partly by chance. So the errors
are summed at a few levels of risk about the limit, for the band and for each channel, whether or
not the channel was granted. A channel's correction is shrunk towards the band's, and the band's
towards that at the next level up, where there are more collisions to go by.
"""

import math

import numpy as np

from policy.compiling import inner
from policy.interfaces import Floats

# The levels are an octave apart, and the limit is in the middle.
_LEVELS = 7
# What a correction is shrunk towards counts as this many collisions at the limit.
_BAND_PRIOR, _CHANNEL_PRIOR = 3.0, 8.0
# No correction takes a risk below this share of its forecast.
_LEAST_SHARE = 0.5
# The errors are remembered for as long as this many collisions at the limit would take.
_MEMORY = 50.0


def new_errors(channels: int) -> Floats:
    """[channel, level]: the trials, and collisions beyond those forecast.

    After the channels comes the band, and then its corrections.
    """
    return np.zeros((channels + 2, _LEVELS + 1, 2))


@inner
def place_of(risk: float, limit: float) -> float:
    """Among the levels: the one below the risk, plus the share of the way to the next."""
    ratio = risk * (2 ** (_LEVELS // 2) / limit)
    if ratio <= 1 or ratio >= 2**_LEVELS:
        return 0.0 if ratio <= 1 else _LEVELS
    return math.log2(np.float32(ratio))


@inner
def shrink_band(errors: Floats, limit: float) -> None:
    """Bring the band's corrections up to date, for `corrected`."""
    prior = _BAND_PRIOR / limit
    for k in range(_LEVELS - 1, -1, -1):
        above = max(errors[-1, k + 1, 0], 0.0)
        errors[-1, k, 0] = (errors[-2, k, 1] + prior * above) / (errors[-2, k, 0] + prior)


@inner
def corrected(errors: Floats, c: int, risk: float, place: float, limit: float) -> float:
    k, prior = min(int(place), _LEVELS - 1), _CHANNEL_PRIOR / limit
    error = (errors[c, k, 1] + prior * errors[-1, k, 0]) / (errors[c, k, 0] + prior)
    if place > k:
        above = errors[c, k + 1, 1] + prior * errors[-1, k + 1, 0]
        error += (place - k) * (above / (errors[c, k + 1, 0] + prior) - error)
    return float(min(max(risk + error, risk * _LEAST_SHARE), 1.0))


@inner
def age_band(errors: Floats, weight: float, limit: float) -> None:
    """Once for each slot's forecasts, before they are recorded."""
    for k in range(_LEVELS):
        errors[-2, k, 0] *= 1 - weight * limit / _MEMORY
        errors[-2, k, 1] *= 1 - weight * limit / _MEMORY


@inner
def record(errors: Floats, c: int, place: float, error: float, weight: float, limit: float) -> None:
    level = int(place)
    for k in range(level, min(level + 1 + (place > level), _LEVELS)):
        trials = weight * (1 - abs(place - k))
        keep = 1 - trials * limit * (1 / _MEMORY)
        errors[c, k, 0] = errors[c, k, 0] * keep + trials
        errors[c, k, 1] = errors[c, k, 1] * keep + trials * error
        errors[-2, k, 0] += trials
        errors[-2, k, 1] += trials * error
