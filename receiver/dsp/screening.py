"""Finds samples that cannot be trusted: non-finite, filled in by a recorder, or clipped."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from receiver.status import Status

# Beyond this, sums of squares overflow single precision.
_LARGEST_VALUE = 1e15
# No antenna repeats one sample this many times; a recorder that fills a dropout does.
_DROPOUT_SAMPLES = 64
# Rarer clipping than this spreads too little power to hide anything.
_LEAST_CLIPPED_SHARE = 1e-4
_LEAST_CLIPPED_COUNT = 8


@njit("b1(f4[::1], f4, f4)", cache=True)
def _has_dropout(values: NDArray[np.float32], bottom: float, top: float) -> bool:
    run = 2 * _DROPOUT_SAMPLES
    for start in range(0, len(values) - run + 1, run):
        if bottom < values[start] < top:
            end = start + 2
            while end < start + run and values[end] == values[end - 2]:
                end += 1
            if end == start + run:
                return True
    return False


@njit("UniTuple(i8, 4)(i4[::1])", cache=True)
def _extremes(bits: NDArray[np.int32]) -> tuple[int, int, int, int]:
    """The least and the greatest value, as bits, and how often each occurs.

    Floats are compared as integers, which runs in vectors and sorts NaN beyond infinity.
    """
    least, greatest = np.int32(2**31 - 1), np.int32(-(2**31))
    for i in range(len(bits)):
        ordered = np.int32(bits[i] ^ ((bits[i] >> 31) & 0x7FFFFFFF))
        least, greatest = min(least, ordered), max(greatest, ordered)
    least = np.int32(least ^ ((least >> 31) & 0x7FFFFFFF))
    greatest = np.int32(greatest ^ ((greatest >> 31) & 0x7FFFFFFF))
    at_least = at_greatest = np.int32(0)
    for i in range(len(bits)):
        at_least = np.int32(at_least + (bits[i] == least))
        at_greatest = np.int32(at_greatest + (bits[i] == greatest))
    return int(least), int(greatest), int(at_least), int(at_greatest)


@njit("b1(f4[::1], f4, i8)", cache=True)
def _piles_up(values: NDArray[np.float32], extreme: float, at_extreme: int) -> bool:
    """Whether far more values sit at `extreme` than at the next level in, as only a rail causes.

    That needs no knowledge of the full scale, so it finds a 12-bit rail in a 16-bit file too.
    """
    if at_extreme < max(_LEAST_CLIPPED_COUNT, int(_LEAST_CLIPPED_SHARE * len(values))):
        return False
    nearest, at_nearest = np.inf, 0
    for i in range(len(values)):
        distance = abs(values[i] - extreme)
        if 0 < distance <= nearest:
            at_nearest = at_nearest + 1 if distance == nearest else 1
            nearest = distance
    return bool(at_extreme > 2 * at_nearest)


def screen(samples: NDArray[np.complex64]) -> Status:
    values = samples.reshape(-1).view(np.float32)
    *ends, at_bottom, at_top = _extremes(values.view(np.int32))
    bottom, top = np.array(ends, np.int32).view(np.float32).tolist()
    if not -_LARGEST_VALUE < bottom < top < _LARGEST_VALUE or _has_dropout(values, bottom, top):
        return Status.INVALID_SAMPLES
    if _piles_up(values, top, at_top) or _piles_up(values, bottom, at_bottom):
        return Status.CLIPPED
    return Status.OK
