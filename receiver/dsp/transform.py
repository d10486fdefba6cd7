"""The FFT of every row of a block: FFTW's where the extra `fftw` is installed, or else SciPy's."""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

from receiver.dsp.buffers import aligned_zeros

HAS_FFTW = find_spec("pyfftw") is not None
_Block = NDArray[np.complex64]


class ScipyTransform:
    """Called with a number of rows, it gives the spectra of their first `size` columns."""

    #: Smaller blocks would keep to a nearer cache, but lose more than that in calls to SciPy.
    BLOCK_SAMPLES = 65536

    def __init__(self, block: _Block, size: int) -> None:
        from scipy.fft import fft

        self._fft, self._block, self._size = fft, block, size

    def __call__(self, rows: int) -> _Block:
        samples = self._block[:rows, : self._size]
        spectra = self._fft(samples, overwrite_x=True)
        # SciPy works in place, but another backend need not.
        if spectra.base is not samples.base:
            samples[:] = spectra
        return self._block[:rows]


class FftwTransform:
    BLOCK_SAMPLES = 16384

    def __init__(self, block: _Block, size: int) -> None:
        from pyfftw import FFTW

        self._plan, self._block, self._size = FFTW, block, size
        self._spectra = aligned_zeros(block.shape, np.complex64)
        self._plans: dict[int, Callable[[], None]] = {}

    def __call__(self, rows: int) -> _Block:
        if rows not in self._plans:
            arrays = self._block[:rows, : self._size], self._spectra[:rows, : self._size]
            # A measured plan rounds differently from run to run, and a seed would not repeat one.
            flags = "FFTW_ESTIMATE", "FFTW_DESTROY_INPUT"
            self._plans[rows] = self._plan(*arrays, flags=flags).execute
        self._plans[rows]()
        return self._spectra[:rows]


def transform_for(size: int) -> type[FftwTransform | ScipyTransform]:
    """FFTW gains only where the size fills its vectors, and has no large prime factor."""
    if HAS_FFTW and size % 4 == 0:
        from pyfftw import next_fast_len

        if next_fast_len(size) == size:
            return FftwTransform
    return ScipyTransform
