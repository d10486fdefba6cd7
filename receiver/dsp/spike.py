"""Tells when the centre channel holds nothing but what may be the tuner's own DC offset."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from policy.interfaces import Floats
from receiver.dsp.channelizer import TAPS, prototype_filter

#: Power at the centre up to this many times the least seen there may be the tuner's own.
SPIKE_WANDER = 4.0
# As shares of the weakest signal: an offset that could be called busy, and a signal beside it.
_HARMFUL, _BESIDE = 0.4, 0.7


@njit("f8(f4[:, ::1], f8[:, ::1])", cache=True, fastmath=True)
def _offset_power(rows: NDArray[np.float32], taps: Floats) -> float:
    """The power of the mean of the centre channel's snapshots, without filtering each."""
    snapshots = len(rows) - len(taps) + 1
    sums = np.zeros(rows.shape[1])
    for m in range(snapshots):
        for c in range(len(sums)):
            sums[c] += rows[m, c]
    real = imaginary = 0.0
    for t in range(len(taps)):
        for c in range(taps.shape[1]):
            real += taps[t, c] * sums[2 * c]
            imaginary += taps[t, c] * sums[2 * c + 1]
        for c in range(len(sums) if t + snapshots < len(rows) else 0):
            sums[c] += np.float64(rows[t + snapshots, c]) - rows[t, c]
    return float(real**2 + imaginary**2) / snapshots**2


class Spike:
    """It only ever withholds a call, since a steady carrier at the centre looks the same."""

    def __init__(self, channels: int, min_snr: float) -> None:
        self.channel = np.array([channels // 2])
        self._taps = prototype_filter(channels).reshape(TAPS, channels)
        self._min_snr = min_snr
        self._least = self._noise = np.inf
        self._alone = False

    def is_alone(self, rows: NDArray[np.complex64], power: Floats | None) -> bool:
        """`power` is every channel's. A mixed dwell has none, and goes by the last that had."""
        if SPIKE_WANDER * self._least < _HARMFUL * self._min_snr * self._noise < np.inf:
            return False
        offset = _offset_power(rows.view(np.float32), self._taps)
        self._least = min(self._least, offset)
        if offset > SPIKE_WANDER * self._least:
            return False
        if power is not None:
            middle = len(power) // 2
            self._noise = float(np.partition(power, middle)[middle])
            self._alone = power[middle] - offset < (1 + _BESIDE * self._min_snr) * self._noise
        return self._alone and offset > _HARMFUL * self._min_snr * self._noise
