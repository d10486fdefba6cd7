"""Finds samples that cannot be trusted: non-finite, filled in by a recorder, or clipped."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from receiver.status import Status

# Beyond this, sums of squares overflow single precision.
_LARGEST_VALUE = 1e15
# No antenna repeats one sample this many times; a recorder that fills a dropout does.
_DROPOUT_SAMPLES = 64
#: With this share of a stretch at a rail, weak signals lose about 1 dB, and may be hidden. What
#: lighter clipping spreads over the band can only make channels busy.
HIDING_SHARE = 0.1
_LEAST_CLIPPED_COUNT = 8
# Values that span no more steps of the converter than this, and less than its full scale, are
# quiet noise.
_QUIET_STEPS = 8
# The values are read once, in stretches; only those that reach an extreme are read again.
_STRETCH_VALUES = 32 * _DROPOUT_SAMPLES


@njit(cache=True)
def _ordered(bits: int) -> np.int32:
    """A float's bits as an integer that sorts as the float does, with NaN beyond infinity.

    Integers compare in vectors. The function is its own inverse.
    """
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@njit(cache=True)
def _range(bits: NDArray[np.int32]) -> tuple[np.int32, np.int32]:
    least, greatest = np.int32(2**31 - 1), np.int32(-(2**31))
    for i in range(len(bits)):
        least, greatest = min(least, _ordered(bits[i])), max(greatest, _ordered(bits[i]))
    return _ordered(int(least)), _ordered(int(greatest))


@njit(cache=True)
def _repeats(values: NDArray[np.float32], start: int) -> bool:
    end = start + 2 * _DROPOUT_SAMPLES
    for i in range(start + 2, min(end, len(values))):
        if values[i] != values[i - 2]:
            return False
    return end <= len(values)


@njit(cache=True)
def _counts_at(
    values: NDArray[np.float32], reached: NDArray[np.float32], extreme: float
) -> NDArray[np.int64]:
    """In each stretch. `reached` is each stretch's own extreme."""
    counts = np.zeros(len(reached), np.int64)
    for stretch in range(len(reached)):
        if reached[stretch] == extreme:
            part, count = values[stretch * _STRETCH_VALUES :][:_STRETCH_VALUES], 0
            for i in range(len(part)):
                count += part[i] == extreme
            counts[stretch] = count
    return counts


@njit(cache=True)
def _is_rail(values: NDArray[np.float32], extreme: float, count: int, span: float) -> bool:
    """Whether far more values sit at `extreme` than at the next level in, as only a rail causes.

    That needs no knowledge of the full scale, so it finds a 12-bit rail in a 16-bit file too.
    """
    step, at_next = np.inf, 0
    for i in range(len(values)):
        distance = abs(values[i] - extreme)
        if 0 < distance <= step:
            at_next = at_next + 1 if distance == step else 1
            step = distance
    if step == span:
        return span >= 1
    return bool(count > 2 * at_next and (span > _QUIET_STEPS * step or span >= 1))


@njit("UniTuple(b1, 2)(c8[::1], f8)", cache=True)
def _faults(samples: NDArray[np.complex64], share: float) -> tuple[bool, bool]:
    """Whether any are invalid, and whether they clip."""
    values, bits = samples.view(np.float32), samples.view(np.int32)
    ends = np.empty((2, -(-len(values) // _STRETCH_VALUES)), np.int32)
    lows, highs = ends[0].view(np.float32), ends[1].view(np.float32)
    repeated = []
    for stretch in range(len(lows)):
        first = stretch * _STRETCH_VALUES
        ends[0, stretch], ends[1, stretch] = _range(bits[first : first + _STRETCH_VALUES])
        if not -_LARGEST_VALUE < lows[stretch] <= highs[stretch] < _LARGEST_VALUE:
            return True, False
        for start in range(first, first + _STRETCH_VALUES, 2 * _DROPOUT_SAMPLES):
            if _repeats(values, start):
                repeated.append(values[start])
    bottom, top = lows.min(), highs.max()
    for value in repeated:
        # A slow carrier that clips rests on the rail.
        if bottom < value < top:
            return True, False
    least = max(_LEAST_CLIPPED_COUNT, share * min(len(values), _STRETCH_VALUES))
    at_top, at_bottom = _counts_at(values, highs, top), _counts_at(values, lows, bottom)
    if bottom == top or (at_top + at_bottom).max() < least:
        return bottom == top, False
    at_top *= _is_rail(values, top, at_top.sum(), top - bottom)
    at_bottom *= _is_rail(values, bottom, at_bottom.sum(), top - bottom)
    return False, (at_top + at_bottom).max() >= least


def screen(samples: NDArray[np.complex64], clipped_share: float = 0.0) -> Status:
    """By default a few values at a rail are clipping: they bend the covariance of a mixture."""
    invalid, clipped = _faults(samples.reshape(-1), clipped_share)
    return Status.INVALID_SAMPLES if invalid else Status.CLIPPED if clipped else Status.OK
