"""Each channel's share of time busy, from looks that favoured the channels likely to be idle.

The share of busy calls is too low, because the policy leaves a channel when it finds it busy. But
the policy chooses from the past alone, so the chance of one look given the one before is that of
the channel's Markov chain, whatever the policy:

    P(busy | state a, d slots earlier) = share + (a - share) * memory^d

Those chances give a posterior over a grid of chains. Each chain says how many of the slots between
two looks were busy, and the occupancy is the busy looks plus those, over all slots.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from receiver.occupancy.calls import Floats, Integers

# Distances between looks are counted in bins: each of the first few alone, then ever wider.
_EDGES = np.unique(np.geomspace(1, 1e7, 64).round())
_DISTANCES = np.append(np.sqrt(_EDGES[:-1] * (_EDGES[1:] - 1)).round(), _EDGES[-1])
_SHARES = np.sin((np.arange(200) + 0.5) / 200 * np.pi / 2) ** 2
_MEMORIES = np.concatenate([np.arange(-0.9, 0.79, 0.04), 1 - np.geomspace(0.2, 1e-6, 30)])
_CHANNELS_AT_ONCE, _CHANNELS_FOR_PRIOR, _PRIOR_ROUNDS = 128, 384, 20


# However well a chain fits, n calls cannot rule out a share of a few in n.
_LEAST_DOUBT_CALLS = 6

_Weights = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Estimate:
    """One entry a channel; NaN for one that was never called."""

    occupancy: Floats
    #: Two standard deviations higher.
    at_most: Floats
    p00: Floats
    p10: Floats


class Transitions:
    """Counts of (distance, earlier state, later state) over each channel's successive looks."""

    def __init__(self, channels: int) -> None:
        self._counts = np.zeros((channels, len(_EDGES), 2, 2))
        self._guesses = np.zeros(self._counts.shape)
        #: The busy slots that overloads imply, beyond what was expected before them.
        self._surplus = np.zeros(channels)

    def add(
        self, channels: Integers, distances: Integers, earlier: Integers, later: Integers
    ) -> None:
        np.add.at(self._counts.reshape(-1), _cells(channels, distances, earlier) + later, 1.0)

    def add_octaves(self, counts: Integers) -> None:
        """As an `occupancy` message has them. Each distance is taken as its octave's middle."""
        by_octave = counts.reshape(len(counts), -1, 2, 2)
        lowest = 2.0 ** np.arange(by_octave.shape[1])
        bins = _EDGES.searchsorted(np.sqrt(lowest * (2 * lowest - 1)).round(), "right") - 1
        for octave in np.flatnonzero(by_octave.any(axis=(0, 2, 3))):
            self._counts[:, bins[octave]] += by_octave[:, octave]

    def add_overloads(
        self,
        channels: Integers,
        distances: Integers,
        earlier: Integers,
        prior: Floats,
        busy: Floats,
    ) -> None:
        """Looks that failed, with the chance of being busy before and after the failure."""
        cells = _cells(channels, distances, earlier)
        np.add.at(self._guesses.reshape(-1), cells, 1 - busy)
        np.add.at(self._guesses.reshape(-1), cells + 1, busy)
        np.add.at(self._surplus, channels, busy - prior)

    def estimate(self, idle_calls: Integers, busy_calls: Integers, slots: int) -> Estimate:
        used = np.flatnonzero(self._counts.any(axis=(0, 2, 3)) | self._guesses.any(axis=(0, 2, 3)))
        chains = _Chains(_DISTANCES[used])

        def looks_at(some: Integers) -> _Looks:
            seen, guessed = (
                table[some][:, used].reshape(len(some), -1)
                for table in (self._counts, self._guesses)
            )
            return _Looks(seen, guessed, idle_calls[some], busy_calls[some], self._surplus[some])

        results = np.full((4, len(self._counts)), np.nan)
        called = np.flatnonzero(idle_calls + busy_calls)
        if not len(called):
            return Estimate(*results)
        sample = called[:: -(-len(called) // _CHANNELS_FOR_PRIOR)]
        prior = _shared_prior(chains.likelihood(looks_at(sample)))
        for first in range(0, len(called), _CHANNELS_AT_ONCE):
            some = called[first : first + _CHANNELS_AT_ONCE]
            looks = looks_at(some)
            likelihood, unseen_busy = chains.likelihood(looks), chains.unseen_busy(looks, slots)
            results[:, some] = chains.average(likelihood * prior, unseen_busy, looks, slots)
            # The bound must also hold for a channel that is like no other.
            bound_alone = chains.average(likelihood, unseen_busy, looks, slots)[1]
            results[1, some] = np.maximum(results[1, some], bound_alone)
        return Estimate(*results)


def _cells(channels: Integers, distances: Integers, earlier: Integers) -> Integers:
    bins = _EDGES.searchsorted(distances, "right") - 1
    return ((channels * len(_EDGES) + bins) * 2 + earlier) * 2


@dataclass(frozen=True, slots=True)
class _Looks:
    transitions: Floats
    guesses: Floats
    idle: Integers
    busy: Integers
    surplus: Floats


class _Chains:
    """The grid of chains."""

    def __init__(self, distances: Floats) -> None:
        share, memory = (axis.ravel() for axis in np.meshgrid(_SHARES, _MEMORIES))
        p00, p10 = 1 - share * (1 - memory), (1 - share) * (1 - memory)
        possible = (p00 > 0) & (p10 < 1)
        share, memory, p00, p10 = share[possible], memory[possible], p00[possible], p10[possible]
        log_chance, busy_between = _tables(distances, share, memory)
        self._log_chance = np.vstack([log_chance, np.log1p(-share), np.log(share)])
        self._between = np.repeat(distances - 1, 4)
        self._busy_slots = np.vstack([busy_between, share]).astype(np.float32)
        self._switching = np.c_[np.ones(len(share)), 1 - p00, p10].astype(np.float32)

    def likelihood(self, looks: _Looks) -> _Weights:
        """Channels by chains, each row's largest being 1."""
        # The first look has none before it, and speaks for the share alone.
        first_busy = looks.busy / (looks.idle + looks.busy)
        fit = (
            np.c_[looks.transitions + looks.guesses, 1 - first_busy, first_busy] @ self._log_chance
        )
        fit -= fit.max(axis=1, keepdims=True)
        weights: _Weights = np.exp(fit.astype(np.float32).clip(-40))
        return weights

    def unseen_busy(self, looks: _Looks, slots: int) -> _Weights:
        """Channels by chains: the share of the slots without a call that were busy."""
        unseen, bridged = slots - looks.idle - looks.busy, looks.transitions @ self._between
        # Slots before the first look and after the last take the chain's own share.
        parts = np.c_[looks.transitions, (unseen - bridged).clip(0)]
        parts /= np.maximum(unseen, bridged).clip(1)[:, None]
        shares: _Weights = parts.astype(np.float32) @ self._busy_slots
        return shares

    def average(
        self, weights: _Weights, unseen_busy: _Weights, looks: _Looks, slots: int
    ) -> tuple[Floats, ...]:
        """The occupancy, that plus two standard deviations, p00 and p10."""
        total, p01, p10 = (weights @ self._switching).astype(float).T
        weighted = weights * unseen_busy
        share = weighted.sum(axis=1) / total
        square = np.einsum("ij,ij->i", weighted, unseen_busy) / total
        p01, p10, calls = p01 / total, p10 / total, looks.idle + looks.busy
        unseen = slots - calls
        busy = np.minimum(looks.busy + unseen * share + looks.surplus, slots - looks.idle)
        # Three doubts: which chain it is; what a known chain did unseen; what overloads held.
        variance = unseen**2.0 * (square - share**2).clip(0)
        clump = np.minimum(2 / (p01 + p10), np.maximum(unseen / calls, 1) * 2)
        variance += unseen * (share * (1 - share)).clip(0) * clump + (looks.surplus / 2) ** 2
        margin = np.maximum(2 * np.sqrt(variance), _LEAST_DOUBT_CALLS * slots / calls)
        return busy / slots, np.minimum(busy + margin, slots - looks.idle) / slots, 1 - p01, p10


def _shared_prior(likelihood: _Weights) -> _Weights:
    """Which chains this band has, so that a channel with few looks borrows from the others."""
    channels, chains = likelihood.shape
    prior = np.full(chains, 1 / chains, np.float32)
    for _ in range(_PRIOR_ROUNDS):
        votes = prior * ((1 / (likelihood @ prior)) @ likelihood)
        # One imaginary channel votes for every chain alike, so none is ever ruled out.
        prior = (votes + 1 / chains) / (channels + 1)
    return prior


def _tables(distances: Floats, share: Floats, memory: Floats) -> tuple[Floats, Floats]:
    """By (distance, earlier, later) and chain: the log chance, and the busy slots in between."""
    d = distances[:, None, None, None]
    earlier, later = np.arange(2)[:, None, None], np.arange(2)[:, None]
    start, sign = earlier - share, 2 * later - 1
    settled = 1 - later + sign * share
    faded = memory**d
    chance = (settled + sign * start * faded).clip(1e-300)
    # The sum over k from 1 to d - 1 of P(earlier to busy in k) * P(busy to later in d - k).
    end, fading = sign * (1 - share), (memory - faded) / (1 - memory)
    paths = (d - 1) * (share * settled + start * end * faded)
    paths += (share * end + start * settled) * fading
    busy_between = (paths / chance).clip(0, d - 1)
    return np.log(chance).reshape(-1, len(share)), busy_between.reshape(-1, len(share))
