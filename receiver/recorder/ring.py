"""The latest samples of a stream, by their numbers in it."""

import numpy as np
from numpy.typing import NDArray


class Ring:
    """It holds those from `first` to `end`, which have no gap among them."""

    def __init__(self, size: int) -> None:
        self._samples = np.zeros(size, np.complex64)
        self.first = self.end = 0

    def write(self, samples: NDArray[np.complex64]) -> None:
        place = self.end % len(self._samples)
        before_wrap = min(len(samples), len(self._samples) - place)
        self._samples[place : place + before_wrap] = samples[:before_wrap]
        self._samples[: len(samples) - before_wrap] = samples[before_wrap:]
        self.end += len(samples)
        self.first = max(self.first, self.end - len(self._samples))

    def skip(self, count: int) -> None:
        self.first = self.end = self.end + count

    def read(self, first: int, end: int) -> NDArray[np.complex64]:
        """With zeros for those that it does not hold."""
        out, size = np.zeros(end - first, np.complex64), len(self._samples)
        position, stop = max(first, self.first), min(end, self.end)
        while position < stop:
            piece = self._samples[position % size :][: stop - position]
            out[position - first :][: len(piece)] = piece
            position += len(piece)
        return out
