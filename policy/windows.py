"""The sets of channels that a hopping receiver can sense at once."""

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray


class Windows:
    """Each of `tuners` senses one window a slot.

    A row of `bounds` is (start, hole, resume, end): the channels from start to hole and from resume
    to end. The hole is what a tuner cannot see at its centre. The windows numbered in `cover`
    hold every channel between them. `retune_slots` is the time lost in moving a tuner.
    """

    def __init__(
        self,
        bounds: NDArray[np.int64],
        cover: NDArray[np.int64],
        tuners: int = 1,
        retune_slots: float = 0.0,
    ) -> None:
        self.bounds, self.cover, self.retune_slots = bounds, cover, retune_slots
        self.tuners = min(tuners, len(cover))
        #: The slots that one visit to every channel takes.
        self.sweep_slots = math.ceil(len(cover) / self.tuners)

    @classmethod
    def adjacent(cls, channels: int, width: int, tuners: int = 1, retune_slots: float = 0) -> Self:
        """Any `width` channels in a row."""
        starts = np.arange(channels - width + 1)
        cover = np.minimum(np.arange(0, channels, width), channels - width)
        return cls(
            np.add.outer(starts, np.array([0, width, width, width])), cover, tuners, retune_slots
        )

    @property
    def widest(self) -> int:
        return int((self.bounds @ [-1, 1, -1, 1]).max())

    def channels(self, window: int) -> NDArray[np.int64]:
        start, hole, resume, end = self.bounds[window].tolist()
        return np.concatenate((np.arange(start, hole), np.arange(resume, end)))

    def totals(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """The sum over each window of a value for each channel."""
        below = np.concatenate(([0.0], values.cumsum()))
        return np.asarray(below[self.bounds] @ [-1.0, 1.0, -1.0, 1.0])
