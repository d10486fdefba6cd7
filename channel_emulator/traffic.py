"""Transmitters that keep schedules. Times are in slots, and need not be whole.

beacons  On each channel, a burst of 0.5 to 4 slots every 8 to 120. The period drifts by +/-0.2%
         over 20,000 slots.
tdma     On each channel, 1 to 4 of a frame's 8 timeslots, each 2 to 6 slots long.
hopper   On every 16 channels, one transmitter that visits each twice in a fixed random order, for 2
         to 5 slots a hop.

A slot is busy if a burst touches it.
"""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

#: A burst's start and end, and its channel. A transmitter yields them in order.
_Bursts = Iterator[tuple[float, float, int]]

_BEACON_PERIODS, _LONGEST_BEACON = (8.0, 120.0), 4.0
# A beacon's clock runs fast and slow by this share, over this many slots.
_DRIFT, _DRIFT_SLOTS = 0.002, 20_000
_TIMESLOTS, _TIMESLOT_LENGTHS, _MOST_TIMESLOTS_USED = 8, (2.0, 6.0), 4
_HOP_CHANNELS, _HOP_DWELLS, _VISITS = 16, (2.0, 5.0), 2


def _beacon(channels: list[int], now: float, rng: np.random.Generator) -> _Bursts:
    period = rng.uniform(*_BEACON_PERIODS)
    length = rng.uniform(0.5, min(_LONGEST_BEACON, period / 4))
    start, phase = now - period * rng.random(), rng.random()
    while True:
        yield start, start + length, channels[0]
        start += period * (1 + _DRIFT * math.sin(math.tau * (phase + start / _DRIFT_SLOTS)))


def _tdma(channels: list[int], now: float, rng: np.random.Generator) -> _Bursts:
    length = rng.uniform(*_TIMESLOT_LENGTHS)
    used = sorted(rng.permutation(_TIMESLOTS)[: rng.integers(_MOST_TIMESLOTS_USED) + 1].tolist())
    for frame in itertools.count(now - length * _TIMESLOTS * rng.random(), length * _TIMESLOTS):
        for place in used:
            yield frame + place * length, frame + (place + 1) * length, channels[0]


def _hopper(channels: list[int], now: float, rng: np.random.Generator) -> _Bursts:
    dwell = rng.uniform(*_HOP_DWELLS)
    sequence = itertools.cycle(rng.permutation(channels * _VISITS).tolist())
    for start, channel in zip(itertools.count(now - dwell * rng.random(), dwell), sequence):
        yield start, start + dwell, channel


# Each kind's transmitter, and the most channels that one of them uses.
_KINDS: dict[str, tuple[Callable[[list[int], float, np.random.Generator], _Bursts], int]] = {
    "beacons": (_beacon, 1),
    "tdma": (_tdma, 1),
    "hopper": (_hopper, _HOP_CHANNELS),
}


class Traffic:
    """The band is split evenly among `kinds`, in their order. `markov` keeps its chains.

    Every schedule is drawn afresh at the slot `reschedule`.
    """

    def __init__(
        self,
        kinds: tuple[str, ...],
        channels: int,
        reschedule: int | None,
        rng: np.random.Generator,
    ) -> None:
        parts = zip(kinds, np.array_split(np.arange(channels), len(kinds)), strict=True)
        self._parts = [(kind, part) for kind, part in parts if kind in _KINDS and len(part)]
        self._chained = np.ones(channels, np.bool_)
        for _, part in self._parts:
            self._chained[part] = False
        self._reschedule, self._rng, self._slot = reschedule, rng, 0
        self._draw()

    def _draw(self) -> None:
        self._transmitters = [
            _KINDS[kind][0](group.tolist(), self._slot, self._rng)
            for kind, part in self._parts
            for group in np.array_split(part, math.ceil(len(part) / _KINDS[kind][1]))
        ]
        self._coming = [next(bursts) for bursts in self._transmitters]
        self._starts = np.array([start for start, _, _ in self._coming])
        self._busy_until = np.zeros(len(self._chained))

    def step(self, chains: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The channels that are busy in any part of the next slot, given those of the chains."""
        slot = self._slot
        if slot == self._reschedule:
            self._draw()
        for i in (self._starts < slot + 1).nonzero()[0].tolist():
            start, end, channel = self._coming[i]
            while start < slot + 1:
                self._busy_until[channel] = end
                start, end, channel = next(self._transmitters[i])
            self._coming[i], self._starts[i] = (start, end, channel), start
        self._slot += 1
        return (self._busy_until > slot) | (chains & self._chained)
