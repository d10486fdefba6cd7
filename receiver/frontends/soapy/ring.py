"""Reads a driver whose ring of batches can deliver an old one again, as SoapyHackRF's does.

A batch that arrives while another is being read is stored one place too far on. The place that
it skips still holds the batch of a lap before, which is then delivered as new. Reading whole
batches makes that rare; and since such a batch has been seen before, it can be recognised.
"""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Read = Callable[[NDArray[np.complex64], int], tuple[int | None, int | None]]

# About 2,000 samples of a batch, whose noise tells it from any other.
_STRIDE = 61


class RingGuard:
    def __init__(self, read: Read, batch: int, ring_batches: int) -> None:
        self._read, self._ring_batches = read, ring_batches
        self._batch = np.empty(batch, np.complex64)
        self._left = self._batch[:0]
        self._seen: deque[int] = deque(maxlen=2 * ring_batches)

    @property
    def held(self) -> int:
        """Samples taken from the driver and not yet handed on."""
        return len(self._left)

    def read(self, out: NDArray[np.complex64], timeout_us: int) -> tuple[int | None, int | None]:
        """As `SoapyDevice.read`. A repeated batch stands in the place of one that was lost."""
        if not self.held:
            count, _ = self._read(self._batch, timeout_us)
            if not count:
                return count, None
            mark = hash(self._batch[:count:_STRIDE].tobytes())
            # In the first lap, a skipped place holds whatever the memory did.
            is_new = len(self._seen) >= self._ring_batches and mark not in self._seen
            self._seen.append(mark)
            if not is_new:
                return None, None
            self._left = self._batch[:count]
        count = min(len(out), self.held)
        out[:count], self._left = self._left[:count], self._left[count:]
        return count, None
