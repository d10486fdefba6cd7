"""Follows each channel from one call to the next: its transitions, and its idle stretches."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from receiver.occupancy.calls import BUSY, IDLE, Calls, Integers

#: Lengths in slots are counted in octaves: 1, 2 to 3, 4 to 7 and so on.
OCTAVES = 32


def octave(lengths: Integers) -> Integers:
    return np.asarray(np.minimum(np.frexp(lengths)[1] - 1, OCTAVES - 1), np.int64)


@dataclass(frozen=True, slots=True)
class Observations:
    """The calls of the good slots, by channel and then by time."""

    #: Where each stands in the table of channels by slots.
    cells: Integers
    channels: Integers
    places: Integers
    busy: Integers

    @classmethod
    def of(cls, calls: Calls) -> Self:
        by_channel = np.ascontiguousarray(calls.states.T * calls.good)
        cells = np.flatnonzero(by_channel >= IDLE)
        channels = cells // len(calls.places)
        places = calls.places[cells - channels * len(calls.places)]
        return cls(cells, channels, places, (by_channel.ravel()[cells] == BUSY).astype(np.int64))


class Stretches:
    """How many idle stretches of each length have ended, and each channel's longest."""

    def __init__(self, channels: int) -> None:
        self.counts = np.zeros((channels, OCTAVES), np.int64)
        self.longest = np.zeros(channels, np.int64)

    def add(self, channels: Integers, lengths: Integers) -> None:
        channels, lengths = channels[lengths > 0], lengths[lengths > 0]
        np.add.at(self.counts.reshape(-1), channels * OCTAVES + octave(lengths), 1)
        np.maximum.at(self.longest, channels, lengths)


class Succession:
    def __init__(self, channels: int) -> None:
        self.last_place = np.full(channels, -1)
        self.last_busy = np.zeros(channels, np.int64)
        self.open_stretch = np.zeros(channels, np.int64)

    def follow(
        self, seen: Observations, ended: Stretches
    ) -> tuple[Integers, Integers, Integers, Integers]:
        """For each call that has one before it: its channel, their distance, and both states."""
        channels, places, busy = seen.channels, seen.places, seen.busy
        if not len(channels):
            return channels, places, busy, busy
        first, last = np.ones((2, len(channels)), np.bool_)
        first[1:] = last[:-1] = channels[1:] != channels[:-1]
        earlier_place, earlier_busy = np.empty((2, len(channels)), np.int64)
        earlier_place[1:], earlier_busy[1:] = places[:-1], busy[:-1]
        called = channels[first]
        earlier_place[first], earlier_busy[first] = self.last_place[called], self.last_busy[called]
        self.last_place[called], self.last_busy[called] = places[last], busy[last]
        distances, paired = places - earlier_place, earlier_place >= 0

        continues = paired & (distances == 1) & (busy + earlier_busy == 0)
        self._close(channels[first & ~continues], ended)
        starts = np.flatnonzero(first | ~continues)
        ends = np.append(starts[1:], len(channels))
        owners, stays_open = channels[starts], last[ends - 1]
        lengths = (ends - starts) * (1 - busy[starts]) + self.open_stretch[owners] * first[starts]
        self.open_stretch[owners[stays_open]] = lengths[stays_open]
        ended.add(owners[~stays_open], lengths[~stays_open])
        return channels[paired], distances[paired], earlier_busy[paired], busy[paired]

    def end(self, ended: Stretches) -> None:
        """Nothing is known of the time that follows."""
        self._close(np.arange(len(self.last_place)), ended)
        self.last_place[:] = -1

    def _close(self, channels: Integers, ended: Stretches) -> None:
        ended.add(channels, self.open_stretch[channels])
        self.open_stretch[channels] = 0
