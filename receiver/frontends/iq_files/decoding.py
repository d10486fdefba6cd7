"""Turns stored bytes into complex samples at a full scale of 1."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from receiver.dsp.buffers import aligned_zeros
from receiver.frontends.formats import SampleFormat

_COMPILED = ("u1", "i1", "i2")


@njit([f"void({stored}[::1], f4, f4, c8[::1])" for stored in _COMPILED], cache=True)
def _rescale(
    stored: NDArray[np.float32], zero: float, scale: float, out: NDArray[np.complex64]
) -> None:
    values = out.view(np.float32)
    for i in range(len(values)):
        values[i] = (np.float32(stored[i]) - zero) * scale


class SampleBuffer:
    """Room for `frames` of a file that interleaves `streams`, of which `stream` is wanted."""

    def __init__(self, format: SampleFormat, frames: int, streams: int, stream: int) -> None:
        stored = aligned_zeros(
            (frames, streams, format.sample_values, format.value_bytes), np.uint8
        )
        self._bytes, self._frame_bytes = stored.reshape(-1).data, stored[0].size
        self._stored, self._format = stored[:, stream], format
        self._zero, self._scale = format.zero, 1 / format.full_scale
        # NumPy has no 24-bit integers, so those are widened.
        size = 4 if format.value_bytes == 3 else format.value_bytes
        self._type = np.dtype(f"{'>' if format.big_endian else '<'}{format.kind}{size}")
        plain = streams == 1 and not format.real and self._type.isnative
        compiled = plain and f"{format.kind}{format.value_bytes}" in _COMPILED
        self._values = stored.reshape(-1).view(self._type) if compiled else None
        self._stored_as_used = plain and self._type == np.float32

    def room(self, out: NDArray[np.complex64]) -> memoryview:
        """Where the file's bytes for `out` go."""
        if self._stored_as_used:
            return out.data.cast("B")
        return self._bytes[: len(out) * self._frame_bytes]

    def decode(self, out: NDArray[np.complex64]) -> None:
        """Turn the bytes in `room(out)` into its samples."""
        if self._stored_as_used:
            return
        if self._values is not None:
            _rescale(self._values, self._zero, self._scale, out)
            return
        format, stored, scale = self._format, self._stored[: len(out)], self._scale
        if format.value_bytes == 3:
            widened = np.zeros((*stored.shape[:2], 4), np.uint8)
            widened[..., slice(0, 3) if format.big_endian else slice(1, 4)] = stored
            stored, scale = widened, scale / 256
        values = stored.view(self._type).reshape(-1)
        # What overflows becomes infinite, which screening takes for an invalid sample.
        with np.errstate(over="ignore", invalid="ignore"):
            (out if format.real else out.view(np.float32))[:] = (values - self._zero) * scale
