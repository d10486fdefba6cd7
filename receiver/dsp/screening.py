"""Finds samples that cannot be trusted: non-finite, filled in by a recorder, or clipped."""

import numpy as np
from numba import njit
from numba.extending import register_jitable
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


@register_jitable
def _ordered(bits: int) -> np.int32:
    """A float's bits as an integer that sorts as the float does, with NaN beyond infinity.

    Integers compare in vectors. The function is its own inverse.
    """
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@njit("void(i4[::1], i4[:, ::1])", cache=True)
def _find_ends(bits: NDArray[np.int32], ends: NDArray[np.int32]) -> None:
    """The least and the greatest value of each stretch."""
    for stretch in range(ends.shape[1]):
        part = bits[stretch * _STRETCH_VALUES : (stretch + 1) * _STRETCH_VALUES]
        least, greatest = np.int32(2**31 - 1), np.int32(-(2**31))
        for i in range(len(part)):
            least, greatest = min(least, _ordered(part[i])), max(greatest, _ordered(part[i]))
        ends[0, stretch], ends[1, stretch] = _ordered(int(least)), _ordered(int(greatest))


@njit("b1(f4[::1], f4[:, ::1], f4[::1])", cache=True)
def _is_invalid(
    values: NDArray[np.float32], ends: NDArray[np.float32], extremes: NDArray[np.float32]
) -> bool:
    """Fills `extremes` with the least and the greatest of all `ends`."""
    bottom, top = ends[0, 0], ends[1, 0]
    for stretch in range(ends.shape[1]):
        if not -_LARGEST_VALUE < ends[0, stretch] <= ends[1, stretch] < _LARGEST_VALUE:
            return True
        bottom, top = min(bottom, ends[0, stretch]), max(top, ends[1, stretch])
    extremes[0], extremes[1] = bottom, top
    for start in range(0, len(values) - 2 * _DROPOUT_SAMPLES + 1, 2 * _DROPOUT_SAMPLES):
        i = start + 2
        while i < start + 2 * _DROPOUT_SAMPLES and values[i] == values[i - 2]:
            i += 1
        # A slow carrier that clips rests on the rail.
        if i == start + 2 * _DROPOUT_SAMPLES and bottom < values[start] < top:
            return True
    return bool(bottom == top)


@njit("i8(f4[::1], f4[:, ::1], f4[::1], i8[:, ::1])", cache=True)
def _count_extremes(
    values: NDArray[np.float32],
    ends: NDArray[np.float32],
    extremes: NDArray[np.float32],
    counts: NDArray[np.int64],
) -> int:
    """Fills `counts` as `ends` is laid out, and returns the most in any one stretch."""
    most = 0
    for stretch in range(ends.shape[1]):
        part = values[stretch * _STRETCH_VALUES : (stretch + 1) * _STRETCH_VALUES]
        for side in range(2):
            count, extreme = 0, extremes[side]
            for i in range(len(part) * (ends[side, stretch] == extreme)):
                count += part[i] == extreme
            counts[side, stretch] = count
        most = max(most, counts[0, stretch] + counts[1, stretch])
    return most


@njit("b1(f4[::1], f4, i8, f4)", cache=True)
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


def screen(samples: NDArray[np.complex64], clipped_share: float = 0.0) -> Status:
    """By default a few values at a rail are clipping: they bend the covariance of a mixture."""
    values = samples.reshape(-1).view(np.float32)
    ends = np.empty((2, -(-len(values) // _STRETCH_VALUES)), np.float32)
    extremes, counts = np.empty(2, np.float32), np.empty(ends.shape, np.int64)
    _find_ends(values.view(np.int32), ends.view(np.int32))
    if _is_invalid(values, ends, extremes):
        return Status.INVALID_SAMPLES
    least = max(_LEAST_CLIPPED_COUNT, clipped_share * min(len(values), _STRETCH_VALUES))
    if _count_extremes(values, ends, extremes, counts) < least:
        return Status.OK
    for extreme, at_extreme in zip(extremes.tolist(), counts, strict=True):
        at_extreme *= _is_rail(values, extreme, at_extreme.sum(), extremes[1] - extremes[0])
    return Status.CLIPPED if counts.sum(axis=0).max() >= least else Status.OK
