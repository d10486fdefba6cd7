"""What the receivers' calls on one fused slot add up to.

Any receiver may be the only one to hear a transmitter, so nothing is assumed of how their errors
are related. By the union bound, over the receivers r and their slots and channels i that overlap
a fused one,

    P(busy) <= sum of p_busy[r, i]        P(collision) <= sum of p_collision[r, i]

where a collision takes only each receiver's last slot: its grant ends no sooner than the fused.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from policy.interfaces import Floats, Indices
from receiver.fusion import calls
from receiver.fusion.calls import BUSY, DOUBT, IDLE, NO_CALL, Call
from receiver.fusion.layout import Links
from receiver.status import Status

# What is published for a channel on which too few receivers have made a call.
_NO_KNOWLEDGE = 0.5


@dataclass(slots=True)
class Testimony:
    """One receiver's calls that overlap the slot, in order, and whether they span all of it."""

    calls: list[Call]
    complete: bool


@dataclass(slots=True)
class Verdict:
    """The levels and `p_busy` are in the order of `sensed`."""

    sensed: Indices
    idle: Indices
    busy: Indices
    p_busy: Floats
    power_db: Floats
    noise_db: Floats
    belief: Floats
    granted: Indices
    p_collision: Floats
    truth: Indices | None
    status: Status


class Rule:
    """Works on pairs of a receiver and a fused channel that it covers, so that the work grows with
    the receivers' own channels, and not with the whole band for each of them.

    `unmet` receivers have not yet said what they cover, and are missing from every channel.
    """

    def __init__(
        self,
        channels: int,
        links: Sequence[Links],
        unmet: int,
        missing: int,
        max_false_idle: float,
        max_collision: float,
    ) -> None:
        self._channels, self._unmet, self._missing = channels, unmet, missing
        self._max_false_idle, self._max_collision = max_false_idle, max_collision
        self._channel = np.concatenate([link.covered for link in links])
        self._whole = np.concatenate([link.whole for link in links])
        sizes = [len(link.covered) for link in links]
        self._receiver = np.repeat(np.arange(len(links)), sizes)
        firsts = np.cumsum(sizes) - sizes
        self._pairs = [first + link.place for first, link in zip(firsts, links, strict=True)]
        #: For each channel, the first pair that has ever had a floor, and its latest.
        self._floor_pair = np.full(channels, len(self._channel))
        self._floor_db = np.full(channels, np.nan)
        self._offset_db = np.zeros(len(self._channel))

    def offset_db(self, receiver: int, link: int) -> float:
        """What puts a receiver's level on the fused scale."""
        return float(self._offset_db[self._pairs[receiver][link]])

    def apply(self, testimonies: Sequence[Testimony]) -> Verdict:
        """At least one of them has a call."""
        heard = [
            (call, pairs, call is testimony.calls[-1])
            for testimony, pairs in zip(testimonies, self._pairs, strict=True)
            for call in testimony.calls
        ]
        cells = np.concatenate([call.cells for call, _, _ in heard], axis=1)
        pair = np.concatenate([pairs for _, pairs, _ in heard])
        last = np.repeat([last for _, _, last in heard], [len(pairs) for _, pairs, _ in heard])
        channel = self._channel[pair]

        complete = np.array([testimony.complete for testimony in testimonies])[self._receiver]
        state = np.where(complete, float(IDLE), NO_CALL)
        np.maximum.at(state, pair, cells[calls.STATE])
        worst = np.zeros(self._channels)
        np.maximum.at(worst, self._channel, state)
        too_few = self._sum(self._channel, state == NO_CALL) + self._unmet > self._missing
        too_few |= self._sum(self._channel, (state == IDLE) & self._whole) == 0
        p_busy = self._sum(channel, cells[calls.P_BUSY] * (cells[calls.STATE] != NO_CALL))
        p_busy = np.where(too_few, np.maximum(p_busy, _NO_KNOWLEDGE), p_busy).clip(0, 1).round(6)
        idle = (worst < DOUBT) & ~too_few & (p_busy <= self._max_false_idle)

        risk = self._sum(channel, cells[calls.P_COLLISION] * (last & (state == IDLE)[pair]))
        granted = np.flatnonzero(idle & (risk <= self._max_collision))
        granted = granted[risk[granted].argsort(kind="stable")]
        absent = self._sum(self._channel, ~complete) + self._unmet > self._missing
        absent |= self._sum(self._channel, complete) == 0
        belief = np.where(absent, 0.0, 1.0)
        np.minimum.at(belief, channel[last], cells[calls.BELIEF][last])

        sensed = np.flatnonzero(self._sum(channel, cells[calls.SENSED]))
        power_db, noise_db = self._levels(cells, pair)
        truth = None
        if not self._unmet and complete.all() and all(call.knows_truth for call, _, _ in heard):
            truth = np.flatnonzero(self._sum(channel, cells[calls.TRUTH]))
        troubles = [call.status for call, _, _ in heard if call.status is not Status.OK]
        troubles += [Status.MISSING_RECEIVER] * bool(absent.any())
        return Verdict(
            sensed=sensed,
            idle=np.flatnonzero(idle),
            busy=np.flatnonzero(worst == BUSY),
            p_busy=p_busy[sensed],
            power_db=power_db[sensed],
            noise_db=noise_db[sensed],
            belief=belief,
            granted=granted,
            p_collision=risk[granted].round(6),
            truth=truth,
            status=troubles[-1] if troubles and not idle.any() else Status.OK,
        )

    def _sum(self, channel: Indices, values: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(channel, values, self._channels)

    def _levels(self, cells: Floats, pair: Indices) -> tuple[Floats, Floats]:
        """Receivers' levels have no common unit. The floor is the first receiver's, and the power
        stands as far above it as for the receiver that hears best.
        """
        channel, power_db, noise_db = self._channel[pair], cells[calls.POWER], cells[calls.NOISE]
        known = np.flatnonzero(noise_db == noise_db)
        np.minimum.at(self._floor_pair, channel[known], pair[known])
        first = known[pair[known] == self._floor_pair[channel[known]]]
        self._floor_db[channel[first]] = noise_db[first]
        # Without a floor there is nothing to convert by.
        level_db = power_db.copy()
        offset_db = self._floor_db[channel[known]] - noise_db[known]
        self._offset_db[pair[known]] = offset_db
        level_db[known] += offset_db
        loudest_db = np.full(self._channels, np.nan)
        np.fmax.at(loudest_db, channel, level_db)
        return loudest_db.round(2), self._floor_db
