"""What the calls say about each channel over a whole log."""

from contextlib import suppress

import msgspec
import numpy as np

from receiver.report.calls import BUSY, IDLE, UNKNOWN, Calls, Floats, Integers
from receiver.report.occupancy import Transitions
from receiver.status import Status

#: Idle stretches are counted in lengths of 1, 2 to 3, 4 to 7 and so on.
LENGTH_BINS = 32
_read_chances = msgspec.json.Decoder(list[float]).decode


class ChannelTotals:
    def __init__(self, channels: int) -> None:
        self.idle_calls = np.zeros(channels, np.int64)
        self.busy_calls = np.zeros(channels, np.int64)
        #: Observations that gave no call, or one in a slot where only busy could be called.
        self.undecided = np.zeros(channels, np.int64)
        self.stretches = np.zeros((channels, LENGTH_BINS), np.int64)
        self.longest_stretch = np.zeros(channels, np.int64)
        self.transitions = Transitions(channels)
        self._last_place = np.full(channels, -1)
        self._last_busy = np.zeros(channels, np.int64)
        self._open_stretch = np.zeros(channels, np.int64)
        self._most_resolved = 0

    def add(self, calls: Calls) -> None:
        good, spoiled = calls.states[calls.good], ~calls.good
        # The estimate allows for overloads itself.
        spoiled[calls.rows_with(Status.OVERLOADED)] = False
        self.undecided += (good == UNKNOWN).sum(axis=0) + (calls.states[spoiled] > 0).sum(axis=0)
        self._most_resolved = max(self._most_resolved, (good == BUSY).sum(axis=1).max(initial=0))
        by_channel = np.ascontiguousarray(calls.states.T * calls.good)
        looks = np.flatnonzero(by_channel >= IDLE)
        channels, rows = np.divmod(looks, len(calls.places))
        places, busy = calls.places[rows], (by_channel.ravel()[looks] == BUSY).astype(np.int64)
        self._count_overloads(calls, looks, places, busy)
        if not len(looks):
            return
        self.idle_calls += (by_channel == IDLE).sum(axis=1)
        self.busy_calls += (by_channel == BUSY).sum(axis=1)

        first = np.r_[True, channels[1:] != channels[:-1]]
        last = np.r_[first[1:], True]
        earlier_place, earlier_busy = np.roll(places, 1), np.roll(busy, 1)
        earlier_place[first] = self._last_place[channels[first]]
        earlier_busy[first] = self._last_busy[channels[first]]
        self._last_place[channels[last]] = places[last]
        self._last_busy[channels[last]] = busy[last]
        distances, paired = places - earlier_place, earlier_place >= 0
        self.transitions.add(
            channels[paired], distances[paired], earlier_busy[paired], busy[paired]
        )

        continues = paired & (distances == 1) & (busy + earlier_busy == 0)
        self._close_stretches(channels[first & ~continues])
        starts = np.flatnonzero(first | ~continues)
        lengths = np.diff(starts, append=len(looks)) * (1 - busy[starts])
        owners, stays_open = channels[starts], last[np.r_[starts[1:], len(looks)] - 1]
        lengths += self._open_stretch[owners] * first[starts]
        self._open_stretch[owners[stays_open]] = lengths[stays_open]
        self._count_stretches(owners[~stays_open], lengths[~stays_open])

    def end_run(self) -> None:
        """Nothing is known of the time between two runs."""
        self._close_stretches(np.arange(len(self._last_place)))
        self._last_place[:] = -1

    def _close_stretches(self, channels: Integers) -> None:
        self._count_stretches(channels, self._open_stretch[channels])
        self._open_stretch[channels] = 0

    def _count_stretches(self, channels: Integers, lengths: Integers) -> None:
        channels, lengths = channels[lengths > 0], lengths[lengths > 0]
        bins = np.minimum(np.frexp(lengths)[1] - 1, LENGTH_BINS - 1)
        np.add.at(self.stretches.reshape(-1), channels * LENGTH_BINS + bins, 1)
        np.maximum.at(self.longest_stretch, channels, lengths)

    def _count_overloads(
        self, calls: Calls, looks: Integers, places: Integers, busy: Integers
    ) -> None:
        """A slot fails when many channels are busy, so to skip it would make all look quieter."""
        rows, sensed, priors = [], [], []
        for row in calls.rows_with(Status.OVERLOADED):
            with suppress(msgspec.DecodeError):
                slot = calls.slots[row]
                if len(prior := _read_chances(slot.p_busy)) == len(slot.sensed):
                    rows += [row] * len(prior)
                    sensed += slot.sensed
                    priors += prior
        if not rows:
            return
        row_of, channels = np.array(rows), np.minimum(sensed, len(self._last_place) - 1)
        expected = np.clip(priors, 1e-6, 1 - 1e-6)
        chances = _given_overload(row_of, expected, self._most_resolved)
        earlier_place, earlier_busy = self._last_place[channels], self._last_busy[channels]
        before = looks.searchsorted(channels * len(calls.places) + row_of) - 1
        here = np.flatnonzero(before >= 0)
        here = here[looks[before[here]] // len(calls.places) == channels[here]]
        earlier_place[here], earlier_busy[here] = places[before[here]], busy[before[here]]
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
