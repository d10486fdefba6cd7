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

from receiver.report.calls import Floats, Integers

# Distances between looks are counted in bins: each of the first few alone, then ever wider.
_EDGES = np.unique(np.geomspace(1, 1e7, 64).round())
_DISTANCES = np.append(np.sqrt(_EDGES[:-1] * (_EDGES[1:] - 1)).round(), _EDGES[-1])
_SHARES = np.sin((np.arange(240) + 0.5) / 240 * np.pi / 2) ** 2
_MEMORIES = np.concatenate([np.arange(-0.9, 0.79, 0.03), 1 - np.geomspace(0.2, 1e-6, 40)])
_CHANNELS_AT_ONCE = 128


@dataclass(frozen=True, slots=True)
class Estimate:
    """One entry a channel; NaN for one that was never called."""

    occupancy: Floats
    deviation: Floats
    p00: Floats
    p10: Floats


class Transitions:
    """Counts of (distance, earlier state, later state) over each channel's successive looks."""

    def __init__(self, channels: int) -> None:
        self._counts = np.zeros((channels, len(_EDGES), 2, 2))

    def add(self, channels: Integers, distances: Integers, earlier: Integers, busy: Floats) -> None:
        """`busy` is the chance that the later look was of a busy channel."""
        bins = _EDGES.searchsorted(distances, "right") - 1
        cells = ((channels * len(_EDGES) + bins) * 2 + earlier) * 2
        np.add.at(self._counts.reshape(-1), cells, 1 - busy)
        np.add.at(self._counts.reshape(-1), cells + 1, busy)

    def estimate(self, idle_calls: Integers, busy_calls: Integers, slots: int) -> Estimate:
        share, memory = (axis.ravel() for axis in np.meshgrid(_SHARES, _MEMORIES))
        p00, p10 = 1 - share * (1 - memory), (1 - share) * (1 - memory)
        possible = (p00 > 0) & (p10 < 1)
        share, memory, p00, p10 = share[possible], memory[possible], p00[possible], p10[possible]
        used = np.flatnonzero(self._counts.any(axis=(0, 2, 3)))
        log_chance, busy_between = _tables(_DISTANCES[used], share, memory)
        between = np.repeat(_DISTANCES[used] - 1, 4)
        results = np.full((4, len(self._counts)), np.nan)
        called = np.flatnonzero(idle_calls + busy_calls)
        for first in range(0, len(called), _CHANNELS_AT_ONCE):
            some = called[first : first + _CHANNELS_AT_ONCE]
            counts = self._counts[some][:, used].reshape(len(some), -1)
            looks = (idle_calls + busy_calls)[some]
            # The first look has none before it, and speaks for the share alone.
            first_busy = (busy_calls[some] / looks)[:, None]
            fit = counts @ log_chance
            fit += first_busy * np.log(share) + (1 - first_busy) * np.log1p(-share)
            weights = np.exp((fit - fit.max(axis=1, keepdims=True)).clip(-60).astype(np.float32))
            weights /= weights.sum(axis=1, keepdims=True)
            mean_share, square, stays, frees = (weights @ np.c_[share, share**2, p00, p10]).T
            # Slots before the first look and after the last take the chain's own share.
            unseen, bridged = slots - looks, counts @ between
            bridged_busy = (counts * (weights @ busy_between.T)).sum(axis=1)
            covered = np.minimum(bridged, unseen)
            unseen_busy = covered * bridged_busy / np.maximum(bridged, 1e-9)
            unseen_busy += (unseen - covered) * mean_share
            spread = np.sqrt((square - mean_share**2).clip(0))
            results[:, some] = (
                (busy_calls[some] + unseen_busy) / slots,
                spread * np.sqrt(unseen / slots),
                stays,
                frees,
            )
        return Estimate(*results)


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
