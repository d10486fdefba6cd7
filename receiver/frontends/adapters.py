"""IQ sources that wrap another."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from receiver.frontends.interfaces import Band, IqSource, Listener, Reading
from receiver.frontends.slots import check_length
from receiver.notices import notice


def swap_iq(samples: NDArray[np.complex64]) -> None:
    """Exchanges I and Q in place, which mirrors the band about its centre."""
    samples.real, samples.imag = samples.imag, samples.real.copy()


class Swapped:
    def __init__(self, source: IqSource) -> None:
        self._source, self.stream = source, source.stream

    def read(self, out: NDArray[np.complex64]) -> Reading:
        reading = self._source.read(out)
        swap_iq(out[: reading.filled])
        return reading

    def close(self) -> None:
        self._source.close()


class Tapped:
    """Shows a listener each read's samples, and how many were lost before or among them."""

    def __init__(self, source: IqSource, listener: Listener) -> None:
        self._source, self.stream, self._listener = source, source.stream, listener

    def read(self, out: NDArray[np.complex64]) -> Reading:
        reading = self._source.read(out)
        self._listener(out[: reading.filled], reading.lost)
        return reading

    def close(self) -> None:
        self._source.close()


class Counted:
    """A pipe's length shows only at its end. This says then what did not fill a slot."""

    def __init__(
        self, source: IqSource, name: str, band: Band, stopping: Callable[[], bool]
    ) -> None:
        self._source, self.stream = source, source.stream
        self._name, self._band, self._stopping = name, band, stopping
        self._samples, self._ended = 0, False

    def read(self, out: NDArray[np.complex64]) -> Reading:
        reading = self._source.read(out)
        self._samples += reading.filled
        if reading.filled < len(out) and not self._ended and not self._stopping():
            self._ended = True
            check_length(self._name, self._samples, self._band.slot_samples)
            decided = self._band.slots_in(self._samples) * self._band.slot_samples
            if (unused := self._samples - decided) > 0:
                notice(f"the last {unused:,} samples of {self._name} do not fill a slot")
        return reading

    def close(self) -> None:
        self._source.close()
