"""Turns stored bytes into complex samples at a full scale of 1.

Only the kernels for the format in hand are compiled.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from receiver.dsp.buffers import aligned_zeros
from receiver.iq_files.formats import SampleFormat

_Bytes = NDArray[np.uint8]


@njit(cache=True)
def _rescale(stored: NDArray[Any], zero: float, scale: float, values: NDArray[np.float32]) -> None:
    for i in range(len(values)):
        values[i] = (stored[i] - zero) * scale


@functools.cache
def _word_maker(size: int, word_size: int, big_endian: bool) -> Callable[[_Bytes, Any], None]:
    """A kernel that puts each `size` bytes at the top of a native word."""

    @njit(cache=True)
    def make_words(stored: _Bytes, words: NDArray[Any]) -> None:
        for i in range(len(stored) // size):
            word = 0
            for byte in range(size):
                from_top = byte if big_endian else size - 1 - byte
                word |= int(stored[size * i + byte]) << 8 * (word_size - 1 - from_top)
            words[i] = word

    return make_words


class SampleBuffer:
    """Room for `frames` of a file that interleaves `streams`, of which `stream` is wanted."""

    def __init__(self, format: SampleFormat, frames: int, streams: int, stream: int) -> None:
        size, shape = format.value_bytes, (frames, streams, format.sample_values)
        # NumPy has no 24-bit integers.
        word_size = 4 if size == 3 else size
        self._frame_bytes = streams * format.sample_bytes
        self._bytes = aligned_zeros((frames * self._frame_bytes,), np.uint8)
        self._make_words = None
        if size == word_size and not format.big_endian:
            self._words = self._bytes.view(f"<u{size}")
        else:
            self._make_words = _word_maker(size, word_size, format.big_endian)
            self._words = np.zeros(len(self._bytes) // size, f"u{word_size}")
        self._values = self._words.view(f"{format.kind}{word_size}")
        self._of_stream = self._values.reshape(shape)[:, stream]
        self._is_real, self._is_plain = format.real, streams == 1 and not format.real
        self._is_as_used = self._is_plain and format == SampleFormat("f", 4)
        # Single precision would round a longer number before its zero is taken off.
        number = np.float32 if np.can_cast(self._values.dtype, np.float32) else np.float64
        self._zero: Any = number(format.zero * 256 ** (word_size - size))
        self._scale: Any = number(1 / format.full_scale / 256 ** (word_size - size))
        # Compiled now, and not in the first slot.
        self.decode(np.empty(1, np.complex64))

    def room(self, out: NDArray[np.complex64]) -> memoryview:
        """Where the file's bytes for `out` go."""
        if self._is_as_used:
            return out.data.cast("B")
        return self._bytes[: len(out) * self._frame_bytes].data

    def decode(self, out: NDArray[np.complex64]) -> None:
        """Turn the bytes in `room(out)` into its samples."""
        if self._is_as_used:
            return
        if self._make_words:
            self._make_words(self._bytes[: len(out) * self._frame_bytes], self._words)
        if self._is_plain:
            _rescale(self._values, self._zero, self._scale, out.view(np.float32))
            return
        values = self._of_stream[: len(out)].reshape(-1)
        # What overflows becomes infinite, which screening takes for an invalid sample.
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = (values - self._zero) * self._scale
            (out if self._is_real else out.view(np.float32))[:] = scaled
