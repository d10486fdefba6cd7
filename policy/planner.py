"""The myopic choice of channels (Bagheri & Scaglione, section 3.3), for any decoder."""

import math

import numpy as np
from numba import njit

from policy.interfaces import Floats, Indices

# Rewards closer than rounding error are a tie, which goes to the smaller set.
TIE = 1e-9
# The chance that a slot fails for a reason other than too many busy channels.
_STRAY_FAILURE = 0.01
# The share of a slot's reward that may go on sensing one channel more, beyond its expected gain.
_EXPLORATION_SHARE = 0.04
# The most channels that exploration adds: more would overload the slot.
_EXPLORERS = 3
# Up to about this many channels, sorting all is quicker than picking the likeliest first.
_SORTED_WHOLE = 128


def sparsity_limit_table(channels: int, branches: int, gamma: int) -> Floats:
    """The yield table of eq. 5: everything up to `gamma` busy channels, nothing beyond."""
    table = np.ones((channels + 1, gamma + 1))
    table[:branches] = 0
    return table


@njit("f8[:, ::1](f8[::1], i8)", cache=True)
def busy_counts(belief: Floats, most: int) -> Floats:
    """Entry [L, k]: P(k of the first L channels are busy), for k up to `most` (eq. 11)."""
    counts = np.zeros((len(belief) + 1, most + 1))
    counts[0, 0] = 1
    for size in range(len(belief)):
        for k in range(most + 1):
            counts[size + 1, k] = belief[size] * counts[size, k]
            if k:
                counts[size + 1, k] += (1 - belief[size]) * counts[size, k - 1]
    return counts


@njit("f8[::1](f8[::1], i8, f8[:, ::1])", cache=True)
def expected_rewards(belief: Floats, branches: int, yield_table: Floats) -> Floats:
    """Entry L: the idle channels won by sensing the first L (eq. 5, weighted by the yield)."""
    largest = min(len(belief), len(yield_table) - 1)
    counts = busy_counts(belief[:largest], yield_table.shape[1] - 1)
    rewards = np.zeros(largest + 1)
    for i in range(branches):
        rewards[branches] += belief[i] * yield_table[branches, 0]
    for size in range(branches + 1, largest + 1):
        for k in range(yield_table.shape[1]):
            rewards[size] += (size - k) * yield_table[size, k] * counts[size, k]
    return rewards


@njit("i8(f8[::1], i8, f8[:, ::1])", cache=True)
def best_size(falling_belief: Floats, branches: int, yield_table: Floats) -> int:
    """Eq. 14: how many of the likeliest channels to sense."""
    rewards = expected_rewards(falling_belief, branches, yield_table)
    best = branches
    for size in range(branches + 1, len(rewards)):
        if rewards[size] > rewards[best] + TIE:
            best = size
    return best


@njit(cache=True)
def threshold_size(falling_belief: Floats, branches: int, yield_table: Floats) -> int:
    """Lemma 2: add channels until one's belief is below the threshold of eq. 15."""
    gamma = yield_table.shape[1] - 1
    counts = busy_counts(falling_belief, gamma)
    for size in range(branches, len(falling_belief)):
        at_limit = (size - gamma) * counts[size, gamma]
        within = given_up = 0.0
        for k in range(gamma + 1):
            within += counts[size, k]
            given_up -= (size - k) * counts[size, k]
        # The first step also gives up unmixed sensing, which never fails.
        given_up = given_up + falling_belief[:size].sum() if size == branches else 0.0
        if falling_belief[size] * (within + at_limit) < given_up + at_limit:
            return size
    return len(falling_belief)


def likeliest(belief: Floats, count: int) -> Indices:
    """The `count` channels likeliest to be idle, falling; ties go to the lower channel."""
    if len(belief) < _SORTED_WHOLE + 4 * count:
        return (-belief).argsort(kind="stable")[:count]
    among = np.flatnonzero(belief >= np.partition(belief, -count)[-count])
    return among[(-belief[among]).argsort(kind="stable")[:count]]


def choose_channels(
    belief: Floats, branches: int, yield_table: Floats, by_threshold: bool
) -> Indices:
    """Lemma 1: the best set is a run of the channels likeliest to be idle."""
    order = likeliest(belief, len(yield_table) - 1)
    size_of = threshold_size if by_threshold else best_size
    chosen = order[: size_of(belief[order], branches, yield_table)]
    chosen.sort()
    return chosen


def choose_by_index(
    belief: Floats, index: Floats, load: Floats, branches: int, yield_table: Floats
) -> Indices:
    """As `choose_channels`, but ranked by `index`, and with each channel's `load` counted.

    A loud channel weighs on a mixture as one that is busy more often would. The index may reorder
    the channels, but adds only a few: more would overload the slot.
    """
    weighted = belief / (belief + (1 - belief) * load)
    falling = weighted[likeliest(weighted, len(yield_table) - 1)]
    most = best_size(falling, branches, yield_table)
    rewards = expected_rewards(falling[: most + _EXPLORERS], branches, yield_table).tolist()
    least, gain = rewards[most], float((index - belief).max()) / 2
    for extra, reward in enumerate(rewards[most + 1 :], 1):
        if reward + extra * gain <= least * (1 - _EXPLORATION_SHARE * (extra == 1)):
            break
        most += 1
    weighted = index / (index + (1 - index) * load)
    chosen = choose_channels(weighted, branches, yield_table[: most + 1], False)
    return chosen if len(chosen) > branches else np.sort(likeliest(index, branches))


@njit("f8[::1](f8[::1], i8)", cache=True)
def overload_log_ratio(belief: Floats, limit: int) -> Floats:
    """The evidence about each channel in the news that more than `limit` were busy."""
    size = len(belief)
    before = busy_counts(belief, limit)
    after = busy_counts(belief[::-1].copy(), limit)
    log_ratio = np.empty(size)
    for i in range(size):
        others_within = others_at_limit = 0.0
        for k in range(limit + 1):
            for rest in range(limit - k + 1):
                others_within += before[i, k] * after[size - 1 - i, rest]
            others_at_limit += before[i, k] * after[size - 1 - i, limit - k]
        fails_if_idle = 1 - others_within + _STRAY_FAILURE
        log_ratio[i] = math.log1p(others_at_limit / fails_if_idle)
    return log_ratio
