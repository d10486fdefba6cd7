"""Loads a researcher's own policy, and checks each plan before the compiled code trusts it."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from policy.hopping import best_windows, plan_for
from policy.interfaces import Chain, Evidence, Floats, Indices, Outlook, Plan, Problem, Tracker
from policy.policies import Learner
from receiver.errors import RunError
from receiver.own_code import OwnCode

_WORST_CONDITION = 1e6


def _vector(values: Any, length: int) -> Floats:
    vector = np.array(values, np.float64)
    if vector.shape != (length,) or not np.isfinite(vector).all():
        raise ValueError(f"its tracker must give {length} finite numbers")
    return vector


class _OwnTracker:
    def __init__(self, code: OwnCode, tracker: Tracker, channels: int) -> None:
        self._code, self._tracker, self._channels = code, tracker, channels
        self._read()

    def _read(self) -> None:
        chain = self._tracker.chain
        belief, p00, p10 = (
            _vector(p, self._channels).clip(0, 1)
            for p in (self._tracker.belief, chain.p00, chain.p10)
        )
        self.belief, self.chain = belief, Chain(p00, p10)

    def weigh(self, belief: Floats, evidence: Evidence) -> Floats:
        with self._code.running():
            return _vector(self._tracker.weigh(belief, copy.deepcopy(evidence)), len(belief))

    def update(self, channels: Indices, log_ratio: Floats) -> None:
        with self._code.running():
            self._tracker.update(channels.copy(), log_ratio)
            self._read()


class OwnPolicy:
    """It gets a learned tracker unless it has its own, and a mixture unless it plans one.

    A hopping receiver senses the windows that hold most of the channels that it plans.
    """

    def __init__(self, kind: str | Callable[[Problem], Any], problem: Problem, mixes: bool) -> None:
        self._code, self._mixes = OwnCode("--policy", kind), mixes
        self._defaults = Learner(problem)
        self.prepare = self._defaults.prepare
        self._held: tuple[int, ...] = ()
        self.tracker: Tracker = self._defaults.tracker
        with self._code.starting(problem) as policy:
            self._plan = policy.plan
            if (tracker := getattr(policy, "tracker", None)) is not None:
                self.tracker = _OwnTracker(self._code, tracker, problem.channels)

    def plan(self, outlook: Outlook) -> Plan:
        # A copy, so that sorting or masking the beliefs in place cannot change the calls.
        own_view = dataclasses.replace(outlook, belief=outlook.belief.copy())
        with self._code.running():
            plan = self._plan(own_view)
            channels = np.asarray(plan.channels if isinstance(plan, Plan) else plan)
            mixture = getattr(plan, "mixture", None)
            mixture = None if mixture is None else np.asarray(mixture, np.complex128)

        problem = self._defaults.problem
        listed = channels.tolist() if channels.ndim == 1 and channels.dtype.kind in "iu" else []
        if (
            not listed
            or len(set(listed)) < len(listed)
            or min(listed) < 0
            or max(listed) >= problem.channels
        ):
            raise RunError(
                f"{self._code.label} must plan one or more different channels from 0 to "
                f"{problem.channels - 1}"
            )
        channels = channels.astype(np.int64)
        if mixture is not None and not self._mixes:
            raise RunError(f"{self._code.label} planned a mixture, which this front end lacks")
        if windows := problem.windows:
            wanted = np.bincount(channels, minlength=problem.channels).astype(np.float64)
            chosen = plan_for(windows, best_windows(windows, wanted, held=self._held), self._held)
            self._held = chosen.windows
            return chosen
        if mixture is None:
            return self._defaults.sense(channels)
        if (
            mixture.shape != (problem.branches, len(channels))
            or not np.isfinite(mixture).all()
            or not mixture.any(axis=0).all()
            or np.linalg.cond(mixture) > _WORST_CONDITION
            or len(channels) < problem.branches
        ):
            raise RunError(
                f"{self._code.label} must plan a finite mixture of {problem.branches} "
                "independent rows, with one column that is not zero for each channel"
            )
        order = channels.argsort()
        return Plan(channels[order], mixture[:, order])
