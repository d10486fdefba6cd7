"""The digital mixer: L channels into K branches."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from policy.interfaces import Complexes, Indices
from receiver.dsp.channelizer import TAPS, Channelizer


@njit("void(c8[:, ::1], i8[::1], c8[::1], c8[:, ::1])", cache=True, fastmath=True)
def _gather(
    block: NDArray[np.complex64],
    columns: Indices,
    chips: NDArray[np.complex64],
    out: NDArray[np.complex64],
) -> None:
    # A sample is picked as one word, and turned in a loop of its own, which runs in vectors.
    words, places = block.view(np.int64), columns.astype(np.uint64)
    picked = np.empty(len(columns), np.complex64)
    picked_words = picked.view(np.int64)
    for m in range(len(block)):
        for i in range(len(places)):
            picked_words[i] = words[m, places[i]]
        turns, row = chips[m:], out[m]
        for i in range(len(places)):
            row[i] = picked[i] * turns[i]


class DigitalMixer:
    """Mixes a channelizer's outputs, each turned first by its own pseudo-random phases.

    The decoder takes channels to be uncorrelated. Neighbours that share a transmitter or a
    filter skirt are not, nor are two steady carriers; the phases make them so.
    """

    def __init__(self, channelizer: Channelizer, snapshots: int, rng: np.random.Generator) -> None:
        self._channelizer = channelizer
        turns = rng.random(snapshots + len(channelizer.columns))
        self._chips = np.exp(2j * np.pi * turns).astype(np.complex64)

    def mix(self, rows: NDArray[np.complex64], channels: Indices, mixture: Complexes) -> Complexes:
        """Snapshots by branches, scaled so that a channel holds the noise of its own width."""
        columns = self._channelizer.columns[channels]
        sensed = np.empty((len(rows) - TAPS + 1, len(channels)), np.complex64)
        done = 0
        for block in self._channelizer.blocks(rows):
            _gather(block, columns, self._chips[done:], sensed[done:])
            done += len(block)
        weights = mixture.T / self._channelizer.noise_width**0.5
        return np.asarray(sensed @ weights.astype(np.complex64), np.complex128)
