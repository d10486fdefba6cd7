"""Notices raw samples that are plainly not in the format that they were said to be."""

import numpy as np
from numpy.typing import NDArray

from receiver.frontends.formats import SampleFormat
from receiver.frontends.iq_files.wav import WAV_START

_LEAST_VALUES = 512


def _unevenness(values: NDArray[np.float64]) -> float:
    """0 for values spread evenly over the full scale, and nearly 1 for values in one place."""
    shares = np.histogram(values, 8, (-1, 1))[0] / len(values)
    return float(np.abs(shares - 1 / 8).sum() / 2)


def misfit(head: bytes, format: SampleFormat) -> str | None:
    """What is wrong with a file that starts with `head`, if anything."""
    if WAV_START.match(head):
        return "it is a WAV file, which must be given unpacked and by its path"
    count = len(head) // format.value_bytes
    if count < _LEAST_VALUES or format.value_bytes == 3:
        return None
    order = ">" if format.big_endian else "<"
    stored = np.frombuffer(head, f"{order}{format.kind}{format.value_bytes}", count)
    with np.errstate(invalid="ignore"):
        values = (stored.astype(np.float64) - format.zero) / format.full_scale
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if len(sizes) < _LEAST_VALUES:
        return None
    if format.kind == "f":
        # Integers read as floats have any exponent at all.
        absurd = np.mean((sizes < 1e-20) | (sizes > 1e15)) > 0.25
        scattered = len(np.unique(sizes)) > 16
        return "its values are absurdly large and small" if absurd and scattered else None
    # The wrong sign bit moves small values to both ends of the scale. Clipping piles them on the
    # very ends instead.
    at_the_ends = (values == values.min()) | (values == values.max())
    hollow = np.mean(sizes < 0.25) < 0.001 and np.mean(sizes > 0.75) > 0.8
    if hollow and 0.2 < np.mean(values > 0) < 0.8 and at_the_ends.mean() < 0.6:
        return "signed and unsigned seem to be mixed up"
    # A wider number read as two has its random low half in I.
    if not format.real and _unevenness(values[::2]) < 0.1 and _unevenness(values[1::2]) > 0.4:
        return "its I and Q look like the halves of wider numbers"
    return None
