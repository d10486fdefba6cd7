"""What the calls say about each channel over a whole log."""

from contextlib import suppress

import msgspec
import numpy as np

from receiver.occupancy.calls import BUSY, IDLE, UNKNOWN, Calls, Floats, Integers, Slot
from receiver.occupancy.succession import Observations, Stretches, Succession
from receiver.report.occupancy import Transitions
from receiver.report.sums import Sums
from receiver.status import Status

_read_chances = msgspec.json.Decoder(list[float]).decode


class ChannelTotals:
    def __init__(self, channels: int) -> None:
        self.idle_calls = np.zeros(channels, np.int64)
        self.busy_calls = np.zeros(channels, np.int64)
        #: Observations that gave no call, or one in a slot where only busy could be called.
        self.undecided = np.zeros(channels, np.int64)
        self._ended = Stretches(channels)
        self.stretches, self.longest_stretch = self._ended.counts, self._ended.longest
        self.transitions = Transitions(channels)
        self._succession = Succession(channels)
        self._most_resolved = 0

    def add(self, calls: Calls, slots: list[Slot]) -> None:
        good, spoiled = calls.states[calls.good], ~calls.good
        # The estimate allows for overloads itself.
        spoiled[calls.rows_with(Status.OVERLOADED)] = False
        self.undecided += (good == UNKNOWN).sum(axis=0) + (calls.states[spoiled] > 0).sum(axis=0)
        self._most_resolved = max(self._most_resolved, (good == BUSY).sum(axis=1).max(initial=0))
        self.idle_calls += (good == IDLE).sum(axis=0)
        self.busy_calls += (good == BUSY).sum(axis=0)
        seen = Observations.of(calls)
        self._count_overloads(calls, slots, seen)
        self.transitions.add(*self._succession.follow(seen, self._ended))

    def add_sums(self, sums: Sums) -> None:
        self.idle_calls += sums.idle.sum(axis=0)
        self.busy_calls += sums.busy.sum(axis=0)
        self.undecided += (sums.sensed - sums.idle - sums.busy).clip(0).sum(axis=0)
        self.stretches += sums.stretches
        np.maximum(self.longest_stretch, sums.longest_stretch, out=self.longest_stretch)
        self.transitions.add_octaves(sums.transitions)

    def end_run(self) -> None:
        self._succession.end(self._ended)

    def _count_overloads(self, calls: Calls, slots: list[Slot], seen: Observations) -> None:
        """A slot fails when many channels are busy, so to skip it would make all look quieter."""
        rows, sensed, priors = [], [], []
        for row in calls.rows_with(Status.OVERLOADED):
            with suppress(msgspec.DecodeError):
                slot = slots[row]
                if len(prior := _read_chances(slot.p_busy)) == len(slot.sensed):
                    rows += [row] * len(prior)
                    sensed += slot.sensed
                    priors += prior
        if not rows:
            return
        row_of, channels = np.array(rows), np.minimum(sensed, len(self.undecided) - 1)
        expected = np.clip(priors, 1e-6, 1 - 1e-6)
        chances = _given_overload(row_of, expected, self._most_resolved)
        earlier_place = self._succession.last_place[channels]
        earlier_busy = self._succession.last_busy[channels]
        before = seen.cells.searchsorted(channels * len(calls.places) + row_of) - 1
        here = np.flatnonzero(before >= 0)
        here = here[seen.channels[before[here]] == channels[here]]
        earlier_place[here], earlier_busy[here] = seen.places[before[here]], seen.busy[before[here]]
        paired = earlier_place >= 0
        distances = calls.places[row_of] - earlier_place
        self.transitions.add_overloads(
            channels[paired],
            distances[paired],
            earlier_busy[paired],
            expected[paired],
            chances[paired],
        )


def _given_overload(rows: Integers, prior: Floats, limit: int) -> Floats:
    """Each channel's chance of being busy, given that over `limit` of those in its row were.

    The number busy among the others is taken as binomial.
    """
    # Importing it takes over a third of a short report's time.
    from scipy.special import betainc

    others = np.bincount(rows)[rows] - 1
    mean = ((np.bincount(rows, prior)[rows] - prior) / np.maximum(others, 1)).clip(1e-6, 1 - 1e-6)

    def at_least(count: int) -> Floats:
        if count == 0:
            return np.ones(len(rows))
        return np.where(others >= count, betainc(count, np.maximum(others - count + 1, 1), mean), 0)

    if_busy, if_idle = prior * at_least(limit), (1 - prior) * at_least(limit + 1)
    chances: Floats = np.divide(if_busy, if_busy + if_idle, out=prior.copy(), where=if_busy > 0)
    return chances
