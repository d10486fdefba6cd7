"""Notices raw samples that are plainly not in the format that they were said to be."""

import re

import numpy as np
from numpy.typing import NDArray

from receiver.iq_files.description import WAV_START
from receiver.iq_files.formats import SampleFormat

_LEAST_VALUES = 512
_TEXT = re.compile(rb"[\t\r\n -~]{512,}")


def _unevenness(values: NDArray[np.float64]) -> float:
    """0 for values spread evenly over the full scale, and nearly 1 for values in one place."""
    shares = np.histogram(values, 8, (-1, 1))[0] / len(values)
    return float(np.abs(shares - 1 / 8).sum() / 2)


def _wraps_around(values: NDArray[np.float64]) -> bool:
    """Whether the values crowd at both ends of the scale, where a wrong sign bit puts small ones.

    A tone at full scale is under three times as dense there as in the middle, and clipping piles
    values on the last level alone.
    """
    counts = np.unique(values, return_counts=True)[1]
    if len(counts) < 4 or counts[0] + counts[-1] > 2 * (counts[1] + counts[-2]) + 8:
        return False
    outer = np.sum(np.abs(values) > 0.75)
    at_each_end = min(np.sum(values > 0.96), np.sum(values < -0.96))
    return bool(outer > 4 * np.sum(np.abs(values) < 0.25) and at_each_end > 0.06 * outer)


def misfit(head: bytes, format: SampleFormat) -> str | None:
    """What is wrong with a file that starts with `head`, if anything."""
    if WAV_START.match(head):
        return "it is a WAV file, which must be given unpacked and by its path"
    if head.startswith(b"\x1f\x8b\x08"):
        return "it is gzipped, so its name must end in .gz"
    if b"\n" in head and _TEXT.fullmatch(head):
        return "it is text"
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
    if _wraps_around(values):
        return "signed and unsigned seem to be mixed up"
    # A wider number read as two has its random low half in I.
    if not format.real and _unevenness(values[::2]) < 0.1 and _unevenness(values[1::2]) > 0.4:
        return "its I and Q look like the halves of wider numbers"
    return None
