"""The built-in policies."""

import numpy as np

from policy.belief import KnownChainBelief
from policy.interfaces import Chain, Complexes, Evidence, Floats, Plan, Problem
from policy.learning import LearnedBelief
from policy.mixture import SpreadMixtures, random_mixture
from policy.planner import choose_channels, overload_log_ratio, sparsity_limit_table


class Paper:
    """The myopic MAB-CSS policy as published: a known chain and a fixed limit on busy channels."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._tracker = self._make_tracker()
        self._limit_table = sparsity_limit_table(problem.channels, problem.branches, problem.gamma)
        self._sense_everything = Plan(np.arange(problem.channels))

    @property
    def belief(self) -> Floats:
        return self._tracker.belief

    @property
    def chain(self) -> Chain:
        return self._tracker.chain

    def plan(self) -> Plan:
        branches = self._problem.branches
        if branches == self._problem.channels:
            return self._sense_everything
        channels = choose_channels(self.belief, branches, self._yield_table())
        return Plan(channels, self._mixture(len(channels)) if len(channels) > branches else None)

    def update(self, plan: Plan, evidence: Evidence) -> None:
        self._tracker.update(plan.channels, evidence.log_ratio)

    def _make_tracker(self) -> KnownChainBelief | LearnedBelief:
        return KnownChainBelief(self._problem.chain)

    def _yield_table(self) -> Floats:
        return self._limit_table

    def _mixture(self, size: int) -> Complexes:
        return random_mixture(self._problem.branches, size, self._problem.rng)


class KArm(Paper):
    """The classic bandit: the K channels likeliest to be idle, one a branch."""

    def _yield_table(self) -> Floats:
        return self._limit_table[: self._problem.branches + 1]


class Myopic(Paper):
    """The paper's planner with a learned chain and the yield that the decoder really has."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        if problem.branches < problem.channels:
            largest = len(problem.decoder.yield_table) - 1
            self._mixtures = SpreadMixtures(problem.branches, largest, problem.rng)

    def update(self, plan: Plan, evidence: Evidence) -> None:
        log_ratio = evidence.log_ratio
        # Eq. 7 ignores a failure, and so can repeat the same failing plan for ever.
        if evidence.exceeded is not None:
            log_ratio = overload_log_ratio(self.belief[plan.channels], evidence.exceeded)
        self._tracker.update(plan.channels, log_ratio)

    def _make_tracker(self) -> LearnedBelief:
        return LearnedBelief(self._problem.channels)

    def _yield_table(self) -> Floats:
        return self._problem.decoder.yield_table

    def _mixture(self, size: int) -> Complexes:
        return self._mixtures.draw(size)
