"""The built-in policies."""

from collections.abc import Callable

import numpy as np

from policy.belief import KnownChainBelief
from policy.interfaces import Chain, Complexes, Evidence, Floats, Plan, Problem
from policy.learning import LearnedBelief
from policy.mixture import SpreadMixtures, random_mixture
from policy.planner import best_size, choose_channels, overload_log_ratio, sparsity_limit_table

_EXPLORERS = 1


def _myopic_plan(
    belief: Floats, branches: int, yield_table: Floats, mixture: Callable[[int], Complexes]
) -> Plan:
    if branches == len(belief):
        return Plan(np.arange(branches))
    channels = choose_channels(belief, branches, yield_table)
    return Plan(channels, mixture(len(channels)) if len(channels) > branches else None)


class Paper:
    """The myopic MAB-CSS policy as published: a known chain and a fixed limit on busy channels."""

    def __init__(self, problem: Problem) -> None:
        self.chain = problem.chain
        self._problem = problem
        self._tracker = KnownChainBelief(problem.chain)
        self._yield_table = sparsity_limit_table(problem.channels, problem.branches, problem.gamma)

    @property
    def belief(self) -> Floats:
        return self._tracker.belief

    def plan(self) -> Plan:
        return _myopic_plan(self.belief, self._problem.branches, self._yield_table, self._mixture)

    def update(self, plan: Plan, evidence: Evidence) -> None:
        self._tracker.update(plan.channels, evidence.log_ratio)

    def _mixture(self, size: int) -> Complexes:
        return random_mixture(self._problem.branches, size, self._problem.rng)


class KArm(Paper):
    """The classic bandit: the K channels likeliest to be idle, one a branch."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._yield_table = self._yield_table[: problem.branches + 1]


class Myopic:
    """The paper's planner with a learned chain and the yield that the decoder really has."""

    def __init__(self, problem: Problem) -> None:
        self._branches, self._decoder = problem.branches, problem.decoder
        self._tracker = LearnedBelief(problem.channels)
        self._mixtures = SpreadMixtures(problem.branches, problem.rng)

    @property
    def belief(self) -> Floats:
        return self._tracker.belief

    @property
    def chain(self) -> Chain:
        return self._tracker.chain

    def plan(self) -> Plan:
        table = self._decoder.yield_table
        # Curiosity may reorder the channels, but adds only a few: more would overload the slot.
        table = table[: best_size(-np.sort(-self.belief), self._branches, table) + _EXPLORERS + 1]
        return _myopic_plan(self._tracker.promise, self._branches, table, self._mixtures.draw)

    def update(self, plan: Plan, evidence: Evidence) -> None:
        log_ratio = evidence.log_ratio
        # Eq. 7 ignores a failure, and so can repeat the same failing plan for ever.
        if evidence.exceeded is not None:
            log_ratio = overload_log_ratio(self.belief[plan.channels], evidence.exceeded)
        self._tracker.update(plan.channels, log_ratio)
