"""Blind correction of I/Q imbalance, which shows every signal again as its mirror image.

A tuner gives x = s + k conj(s). What is on the air is circular, E[s²] = 0, so that
E[x²] / E[|x|²] = 2k / (1 + |k|²), and x - k conj(x) is s again but for a gain.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

# No tuner's image is within 20 dB of its signal. More than that is a signal that is not circular.
_LARGEST_IMAGE = 0.1
_REMEMBERED_SAMPLES = 1 << 22
# Sums of this many keep their precision in single floats.
_STRETCH = 1024


@njit("UniTuple(f8, 3)(f4[::1])", cache=True, fastmath=True)
def _moments(values: NDArray[np.float32]) -> tuple[float, float, float]:
    """The sums of I², Q² and IQ about the mean."""
    sum_i = sum_q = sum_ii = sum_qq = sum_iq = 0.0
    for start in range(0, len(values), 2 * _STRETCH):
        part = values[start : start + 2 * _STRETCH]
        i = q = ii = qq = iq = np.float32(0)
        for n in range(len(part) // 2):
            real, imag = part[2 * n] - values[0], part[2 * n + 1] - values[1]
            i, q = i + real, q + imag
            ii, qq, iq = ii + real * real, qq + imag * imag, iq + real * imag
        sum_i, sum_q = sum_i + float(i), sum_q + float(q)
        sum_ii, sum_qq, sum_iq = sum_ii + float(ii), sum_qq + float(qq), sum_iq + float(iq)
    count = len(values) // 2
    return sum_ii - sum_i**2 / count, sum_qq - sum_q**2 / count, sum_iq - sum_i * sum_q / count


@njit("void(f4[::1], f4, f4, f4[::1])", cache=True, fastmath=True)
def _correct(
    values: NDArray[np.float32], real: np.float32, imag: np.float32, out: NDArray[np.float32]
) -> None:
    for n in range(len(values) // 2):
        i, q = values[2 * n], values[2 * n + 1]
        out[2 * n], out[2 * n + 1] = i - real * i - imag * q, q + real * q - imag * i


class Balance:
    def __init__(self) -> None:
        self._square, self._power = 0j, 0.0

    def correct(self, samples: NDArray[np.complex64], out: NDArray[np.complex64]) -> None:
        """Learn from finite `samples`, and write them to `out` without their images."""
        values = samples.view(np.float32)
        ii, qq, iq = _moments(values)
        keep = max(1 - len(samples) / _REMEMBERED_SAMPLES, 0)
        self._square = keep * self._square + complex(ii - qq, 2 * iq)
        self._power = keep * self._power + ii + qq
        image = 0j
        if abs(self._square) < 2 * _LARGEST_IMAGE * self._power:
            ratio = self._square / self._power
            image = ratio / (1 + (1 - abs(ratio) ** 2) ** 0.5)
        _correct(values, np.float32(image.real), np.float32(image.imag), out.view(np.float32))
