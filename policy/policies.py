"""The policies that seek idle channels, and the baselines that seek nothing."""

import functools
from collections.abc import Callable

import numpy as np

from policy.belief import KnownChainBelief
from policy.forecast.forecaster import Forecaster
from policy.interfaces import Complexes, Floats, Indices, Outlook, Plan, Problem
from policy.mixture import DESIGN_S, design_frames, random_mixture, spread_mixture
from policy.optimal import DynamicProgram
from policy.planner import (
    best_size,
    choose_by_index,
    choose_channels,
    sparsity_limit_table,
)


def mix_if_needed(channels: Indices, branches: int, mixture: Callable[[int], Complexes]) -> Plan:
    return Plan(channels, mixture(len(channels)) if len(channels) > branches else None)


def _unsettled(belief: Floats, outlook: Outlook) -> Floats:
    """A channel that an earlier dwell has called can earn nothing more in this slot."""
    if not len(outlook.settled):
        return belief
    belief = belief.copy()
    belief[outlook.settled] = 0
    return belief


class Paper:
    """The myopic MAB-CSS policy as published: a known chain and a fixed limit on busy channels."""

    _by_threshold = False

    def __init__(self, problem: Problem) -> None:
        self.tracker = KnownChainBelief(problem.chain)
        self._branches = problem.branches
        self._mixture = functools.partial(random_mixture, problem.branches, rng=problem.rng)
        self._yield_table = sparsity_limit_table(problem.channels, problem.branches, problem.gamma)
        # Compiled now, and not in the first slot.
        choose_channels(self.tracker.belief, self._branches, self._yield_table, False)

    def plan(self, outlook: Outlook) -> Plan:
        return mix_if_needed(self._choose(outlook), self._branches, self._mixture)

    def _choose(self, outlook: Outlook) -> Indices:
        belief = _unsettled(outlook.belief, outlook)
        return choose_channels(belief, self._branches, self._yield_table, self._by_threshold)


class PaperThreshold(Paper):
    """The paper's cheaper variant, which stops at the first channel that does not pay."""

    _by_threshold = True


class KArm(Paper):
    """The classic bandit: the K channels likeliest to be idle, one a branch."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._yield_table = self._yield_table[: problem.branches + 1]


class Optimal(Paper):
    """Eq. 4 over the next `horizon` slots, or those that are left. The channels are identical."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        p00, p10 = float(problem.chain.p00[0]), float(problem.chain.p10[0])
        self._program = DynamicProgram(p00, p10, problem.branches, problem.gamma)
        self._horizon = problem.horizon

    def _choose(self, outlook: Outlook) -> Indices:
        horizon = min(self._horizon, outlook.slots_left or self._horizon)
        return self._program.best_channels(outlook.belief, horizon)


class Learner:
    """What the policies that are told nothing share: a learned chain and spread mixtures."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.tracker = Forecaster(problem.channels, problem.slot_s)

    def prepare(self, dwell_s: float) -> None:
        """Get ready for dwells that come at this pace."""
        problem = self.problem
        if dwell_s < DESIGN_S and not problem.windows:
            design_frames(problem.branches, len(problem.decoder.yield_table) - 1)

    def sense(self, channels: Indices) -> Plan:
        problem, channels = self.problem, np.sort(channels)
        if len(channels) <= problem.branches:
            return Plan(channels)
        load = ((1 - self.tracker.belief) * problem.decoder.load)[channels]
        return Plan(channels, spread_mixture(problem.branches, load, problem.rng))


class Myopic(Learner):
    """The paper's planner with a learned chain and the yield that the decoder really has."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._everything = Plan(np.arange(problem.channels))

    def plan(self, outlook: Outlook) -> Plan:
        branches, table = self.problem.branches, self.problem.decoder.yield_table
        if branches == self.problem.channels:
            return self._everything
        belief = _unsettled(outlook.belief, outlook)
        index = _unsettled(self.tracker.upper_index(outlook.belief), outlook)
        return self.sense(
            choose_by_index(belief, index, self.problem.decoder.load, branches, table)
        )


class Random(Learner):
    """Gaussian rows over channels drawn at random, as many as suit the decoder."""

    def plan(self, outlook: Outlook) -> Plan:
        branches, rng = self.problem.branches, self.problem.rng
        order = rng.permutation(self.problem.channels)
        size = best_size(self.tracker.belief[order], branches, self.problem.decoder.yield_table)
        mixture = functools.partial(random_mixture, branches, rng=rng)
        return mix_if_needed(np.sort(order[:size]), branches, mixture)


class Sweep(Learner):
    """The channels in turn, as many at a time as suit the decoder."""

    _next = 0

    def plan(self, outlook: Outlook) -> Plan:
        problem = self.problem
        order = np.roll(np.arange(problem.channels), -self._next)
        size = best_size(self.tracker.belief[order], problem.branches, problem.decoder.yield_table)
        self._next = (self._next + size) % problem.channels
        return self.sense(order[:size])
