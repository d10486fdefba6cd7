"""Adds each decision to the sums of an interval as it comes, so that no slot waits for a batch.

A report makes the same sums of whole stretches of a log, with NumPy alone.
"""

import math
from typing import Any

import numpy as np
from numba import types

from policy.compiling import inner, kernel
from receiver.bus.messages import Decision
from receiver.occupancy.calls import BUSY, IDLE, ONLY_BUSY_CALLED, UNKNOWN, Calls, Floats, Integers
from receiver.occupancy.kinds import CALLED_BUSY, NOT_BUSY, kinds_of
from receiver.occupancy.succession import OCTAVES, octave
from receiver.status import Status

#: The rows of `counts`, after the four kinds. The last three outlast an interval.
SENSED, IDLE_CALLS, GRANTED, POWERS, FLOORS, LONGEST, _OPEN, _LAST_SLOT, _WAS_BUSY = range(4, 13)
#: The rows of `levels`. The power is linear.
LOWEST, HIGHEST, POWER, FLOOR = range(4)
_NEPERS_A_DB = math.log(10) / 10
_LISTED = types.Array(types.int64, 1, "A", readonly=True)
_TABLE = types.int64[:, ::1]

#: A decision's `sensed`, `idle`, `busy` and `granted`, and its `power_db` followed by `noise_db`.
Arrays = tuple[Integers, Integers, Integers, Integers, Floats]


def arrays_of(decision: Decision) -> Arrays:
    """For a caller that has only the lists. Reading them takes longer than all the counting."""
    sensed, idle, busy, granted = (
        np.array(channels, np.int64)
        for channels in (decision.sensed, decision.idle, decision.busy, decision.granted)
    )
    return sensed, idle, busy, granted, np.array(decision.power_db + decision.noise_db, np.float64)


@inner
def _octave(length: int) -> int:
    found = 0
    while length >> found > 1 and found < OCTAVES - 1:
        found += 1
    return found


@kernel
def _count(
    slot: int,
    good: bool,
    sensed: Integers,
    idle_calls: Integers,
    busy_calls: Integers,
    granted: Integers,
    decibels: Floats,
    states: Integers,
    counts: Integers,
    levels: Floats,
    stretches: Integers,
    transitions: Integers,
) -> int:
    """Returns a number with as many bits as the longest distance or stretch that it counted."""
    for c in sensed:
        states[c] = UNKNOWN
    for c in idle_calls:
        states[c] = IDLE
    for c in busy_calls:
        states[c] = BUSY
    for c in granted:
        counts[GRANTED, c] += 1
    reach = 0
    for i in range(len(sensed)):
        c, power_db, noise_db = sensed[i], decibels[i], decibels[len(sensed) + i]
        state = states[c]
        counts[SENSED, c] += 1
        counts[IDLE_CALLS, c] += state == IDLE
        if power_db == power_db:
            counts[POWERS, c] += 1
            levels[POWER, c] += math.exp(power_db * _NEPERS_A_DB)
            if not power_db >= levels[LOWEST, c]:
                levels[LOWEST, c] = power_db
            if not power_db <= levels[HIGHEST, c]:
                levels[HIGHEST, c] = power_db
        if noise_db == noise_db:
            counts[FLOORS, c] += 1
            levels[FLOOR, c] += noise_db
        if good and (state != UNKNOWN or power_db == power_db):
            counts[CALLED_BUSY if state == BUSY else NOT_BUSY, c] += 1
        if not good or state == UNKNOWN:
            continue
        busy, distance, stretch = state - IDLE, slot - counts[_LAST_SLOT, c], counts[_OPEN, c]
        if counts[_LAST_SLOT, c] >= 0:
            transitions[4 * _octave(distance) + 2 * counts[_WAS_BUSY, c] + busy, c] += 1
            reach |= distance
        if stretch and (busy or distance != 1):
            stretches[_octave(stretch), c] += 1
            if stretch > counts[LONGEST, c]:
                counts[LONGEST, c] = stretch
            reach |= stretch
            stretch = 0
        counts[_OPEN, c] = stretch + 1 - busy
        counts[_LAST_SLOT, c], counts[_WAS_BUSY, c] = slot, busy
    return reach


# Compiled now and for every kind of array, so that no slot waits for it.
_compiled: Any = _count
_compiled.compile((
    types.int64, types.boolean, *[_LISTED] * 4, types.float64[::1], types.int64[::1], _TABLE,
    types.float64[:, ::1], _TABLE, _TABLE,
))  # fmt: skip
_compiled.disable_compile()


class IntervalSums:
    """The last axis of each table is the channel."""

    def __init__(self, channels: int) -> None:
        self.counts, self.levels = np.zeros((13, channels), np.int64), np.empty((4, channels))
        self.counts[_LAST_SLOT] = -1
        self._stretches = np.zeros((OCTAVES, channels), np.int64)
        self._transitions = np.zeros((4 * OCTAVES, channels), np.int64)
        self._states = np.empty(channels, np.int64)
        self._reach = 0
        self.begin_interval()

    def begin_interval(self) -> None:
        self.counts[:_OPEN] = self.levels[POWER:] = self.stretches[:] = self.transitions[:] = 0
        self.levels[:POWER], self._reach = np.nan, 0

    def add(self, decision: Decision, arrays: Arrays) -> None:
        self._reach |= _count(
            decision.slot, decision.status is Status.OK, *arrays, self._states,
            self.counts, self.levels, self._stretches, self._transitions,
        )  # fmt: skip
        if decision.status in ONLY_BUSY_CALLED:
            calls = Calls.of([decision], 0, np.empty(0), len(self._states))
            self.counts[:SENSED] += kinds_of(calls)[0]

    def end_run(self) -> None:
        """The stretches that are still open end with it."""
        channels = np.flatnonzero(lengths := self.counts[_OPEN])
        self._stretches[octave(lengths[channels]), channels] += 1
        self._reach |= int(lengths.max())

    @property
    def longest_stretch(self) -> Integers:
        return np.asarray(np.maximum(self.counts[LONGEST], self.counts[_OPEN]))

    @property
    def stretches(self) -> Integers:
        """By octave, as far as any is counted."""
        return self._stretches[: self._reach.bit_length()]

    @property
    def transitions(self) -> Integers:
        """By octave, earlier state and later state."""
        return self._transitions[: 4 * self._reach.bit_length()]
