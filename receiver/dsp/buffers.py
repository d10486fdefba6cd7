"""Arrays for samples in bulk."""

import math
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_CACHE_LINE_BYTES = 64
_Element = TypeVar("_Element", bound=np.generic)


def aligned_zeros(shape: tuple[int, ...], element: type[_Element]) -> NDArray[_Element]:
    """They start on a cache line, which NumPy's own need not.

    A vector that straddles two lines takes twice as long. And on AMD's Zen 3, reading a file to
    16 bytes past a page, where large arrays do start, takes five times as long.
    """
    size = math.prod(shape) * np.dtype(element).itemsize
    spare = np.zeros(size + _CACHE_LINE_BYTES, np.uint8)
    start = -spare.ctypes.data % _CACHE_LINE_BYTES
    return spare[start : start + size].view(element).reshape(shape)
