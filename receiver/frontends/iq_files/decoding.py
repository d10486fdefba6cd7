"""Turns stored bytes into complex samples at a full scale of 1."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from receiver.frontends.formats import SampleFormat

_COMPILED = ("u1", "i1", "i2", "f4")


@njit([f"void({stored}[::1], f4, f4, f4[::1])" for stored in _COMPILED], cache=True)
def _rescale(
    stored: NDArray[np.float32], zero: float, scale: float, out: NDArray[np.float32]
) -> None:
    for i in range(len(stored)):
        out[i] = (np.float32(stored[i]) - zero) * scale


def decode(stored: NDArray[np.uint8], format: SampleFormat, out: NDArray[np.complex64]) -> None:
    """`stored` has a row of bytes for each sample."""
    size, scale = format.value_bytes, 1 / format.full_scale
    stored = np.ascontiguousarray(stored).reshape(-1)
    if size == 3:
        widened = np.zeros((len(stored) // 3, 4), np.uint8)
        widened[:, slice(0, 3) if format.big_endian else slice(1, 4)] = stored.reshape(-1, 3)
        stored, size, scale = widened.reshape(-1), 4, scale / 256
    values = stored.view(f"{'>' if format.big_endian else '<'}{format.kind}{size}")
    if not format.real and values.dtype.isnative and f"{format.kind}{size}" in _COMPILED:
        _rescale(values, format.zero, scale, out.view(np.float32))
        return
    # What overflows becomes infinite, which screening takes for an invalid sample.
    with np.errstate(over="ignore", invalid="ignore"):
        (out if format.real else out.view(np.float32))[:] = (values - format.zero) * scale
