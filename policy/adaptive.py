"""Zahedi et al.'s adaptive rows for the live loop, on a support that changes.

A filter for every support cannot scale, so this works on each channel's own posterior. The
decoder's yield stands for the observation law: with L sensed and k busy, a channel's state is
revealed with probability yield[L, k]. A dwell's reward is the expected surprisal of what it
reveals, which is its mutual information with the support, less the little that a failure tells.
"""

import math

import numpy as np
from numba import njit

from policy.interfaces import Floats, Indices, Outlook, Plan
from policy.policies import Learner

# A channel costs its share of noise plus its chance of being busy. The library of candidates
# ranks channels by entropy over cost, for each of these shares, and takes every prefix.
_NOISE_COSTS = (0.02, 0.2, 2.0)
# Rollout tries Greedy's choice, and the same ranking cut shorter and longer by these factors.
_ROLLOUT_SIZES = np.array([1.0, 0.7, 0.85, 1.15])


@njit("f8(f8)", cache=True)
def _nats(chance: float) -> float:
    """One outcome's term of an entropy."""
    return -chance * math.log(chance + 1e-300)


@njit("f8[::1](f8[::1], i8, f8[:, ::1])", cache=True)
def expected_information(belief: Floats, branches: int, yield_table: Floats) -> Floats:
    """Entry L: the nats revealed by sensing the first L channels."""
    largest = min(len(belief), len(yield_table) - 1)
    # For each busy count so far: its probability, and that times the surprisal it comes with.
    chance, surprisal = np.zeros(yield_table.shape[1]), np.zeros(yield_table.shape[1])
    chance[0], entropy = 1.0, 0.0
    information = np.zeros(largest + 1)
    for size in range(1, largest + 1):
        idle = belief[size - 1]
        idle_nats, busy_nats = _nats(idle), _nats(1 - idle)
        entropy += idle_nats + busy_nats
        for k in range(len(chance) - 1, -1, -1):
            surprisal[k] = idle * surprisal[k] + idle_nats * chance[k]
            chance[k] *= idle
            if k:
                surprisal[k] += (1 - idle) * surprisal[k - 1] + busy_nats * chance[k - 1]
                chance[k] += (1 - idle) * chance[k - 1]
            if size > branches:
                information[size] += yield_table[size, k] * surprisal[k]
        if size == branches:
            information[size] = yield_table[size, 0] * entropy
    return information


@njit("f8[::1](f8[::1])", cache=True)
def _entropies(belief: Floats) -> Floats:
    nats = np.empty(len(belief))
    for i, idle in enumerate(belief):
        nats[i] = _nats(idle) + _nats(1 - idle)
    return nats


@njit("Tuple((i8[::1], i8))(f8[::1], i8, f8[:, ::1])", cache=True)
def greedy_ranking(belief: Floats, branches: int, yield_table: Floats) -> tuple[Indices, int]:
    """The most informative candidate, as a ranking of the channels and how many to take."""
    entropy = _entropies(belief)
    best_order, best_size, most = np.arange(len(belief)), branches, -1.0
    for noise_cost in _NOISE_COSTS:
        order = np.argsort(-entropy / (noise_cost + 1 - belief), kind="mergesort")
        information = expected_information(belief[order], branches, yield_table)
        for size in range(branches, len(information)):
            if information[size] > most:
                best_order, best_size, most = order, size, information[size]
    return best_order, best_size


@njit("f8(f8[::1], i8[::1], i8, f8[:, ::1], f8[:, :, ::1])", cache=True)
def _entropy_left(
    belief: Floats, first: Indices, branches: int, yield_table: Floats, uniforms: Floats
) -> float:
    """The mean entropy after sensing `first` and then following Greedy, over sampled futures.

    `uniforms` is [future, 1 + dwell, channel]: the first row draws the support.
    """
    total = 0.0
    for future in uniforms:
        known, channels = belief.copy(), first
        for dwell in range(1, len(future)):
            if dwell > 1:
                order, size = greedy_ranking(known, branches, yield_table)
                channels = order[:size]
            busy = 0
            for c in channels:
                busy += len(channels) > branches and future[0, c] >= belief[c]
            for c in channels:
                if (
                    busy < yield_table.shape[1]
                    and future[dwell, c] < yield_table[len(channels), busy]
                ):
                    known[c] = future[0, c] < belief[c]
        total += _entropies(known).sum()
    return total / len(uniforms)


class Adaptive(Learner):
    """Greedy; or with `rollouts`, Rollout to the slot's end with Greedy as its base policy."""

    def plan(self, outlook: Outlook) -> Plan:
        problem, belief = self.problem, outlook.belief
        branches, table = problem.branches, problem.decoder.yield_table
        order, size = greedy_ranking(belief, branches, table)
        if problem.rollouts and outlook.dwells_left > 1:
            # Every candidate meets the same futures, so that chance does not pick the winner.
            uniforms = problem.rng.random((problem.rollouts, 1 + outlook.dwells_left, len(belief)))
            sizes = (size * _ROLLOUT_SIZES).round().clip(branches, min(len(belief), len(table) - 1))
            size = min(
                dict.fromkeys(sizes.astype(int).tolist()),
                key=lambda size: _entropy_left(belief, order[:size], branches, table, uniforms),
            )
        return self.sense(order[:size])
