"""Loads a researcher's own policy, and checks each plan before the compiled code trusts it."""

import copy
import dataclasses
import importlib
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from policy.hopping import best_windows, plan_for
from policy.interfaces import Chain, Evidence, Floats, Indices, Outlook, Plan, Problem, Tracker
from policy.policies import Learner
from receiver.errors import InputError, RunError
from receiver.settings.sensing import policy_name

_WORST_CONDITION = 1e6


def cause_of(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = (
        ""
        if isinstance(error, ImportError | SyntaxError)
        else f" at {place.filename}:{place.lineno}"
    )
    return f"{type(error).__name__}{where}: {' '.join(str(error).split())}"


def load_class(name: str) -> Any:
    module_name, class_name = name.split(":")
    # An installed command does not look in the working directory, as `python` would.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    module = importlib.import_module(module_name)
    if not hasattr(module, class_name):
        raise ImportError(f"{module.__file__} has no {class_name}")
    return getattr(module, class_name)


@contextmanager
def _blame(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise RunError(f"--policy {name} failed: {cause_of(error)}") from error


def _vector(values: Any, length: int) -> Floats:
    vector = np.array(values, np.float64)
    if vector.shape != (length,) or not np.isfinite(vector).all():
        raise ValueError(f"its tracker must give {length} finite numbers")
    return vector


class _OwnTracker:
    def __init__(self, name: str, tracker: Tracker, channels: int) -> None:
        self._name, self._tracker, self._channels = name, tracker, channels
        self._read()

    def _read(self) -> None:
        chain = self._tracker.chain
        belief, p00, p10 = (
            _vector(p, self._channels).clip(0, 1)
            for p in (self._tracker.belief, chain.p00, chain.p10)
        )
        self.belief, self.chain = belief, Chain(p00, p10)

    def weigh(self, belief: Floats, evidence: Evidence) -> Floats:
        with _blame(self._name):
            return _vector(self._tracker.weigh(belief, copy.deepcopy(evidence)), len(belief))

    def update(self, channels: Indices, log_ratio: Floats) -> None:
        with _blame(self._name):
            self._tracker.update(channels.copy(), log_ratio)
            self._read()


class OwnPolicy:
    """It gets a learned tracker unless it has its own, and a mixture unless it plans one.

    A hopping receiver senses the windows that hold most of the channels that it plans.
    """

    def __init__(
        self, kind: str | Callable[[Problem], Any], problem: Problem, mixes: bool = True
    ) -> None:
        self._name, self._mixes = policy_name(kind), mixes
        self._defaults = Learner(problem)
        self._held: tuple[int, ...] = ()
        self.tracker: Tracker = self._defaults.tracker
        try:
            policy = (load_class(kind) if isinstance(kind, str) else kind)(problem)
            self._plan = policy.plan
            if (tracker := getattr(policy, "tracker", None)) is not None:
                self.tracker = _OwnTracker(self._name, tracker, problem.channels)
        except Exception as error:
            raise InputError(f"cannot start --policy {self._name}: {cause_of(error)}") from error

    def plan(self, outlook: Outlook) -> Plan:
        # A copy, so that sorting or masking the beliefs in place cannot change the calls.
        own_view = dataclasses.replace(outlook, belief=outlook.belief.copy())
        with _blame(self._name):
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
                f"--policy {self._name} must plan one or more different channels from 0 to "
                f"{problem.channels - 1}"
            )
        channels = channels.astype(np.int64)
        if mixture is not None and not self._mixes:
            raise RunError(f"--policy {self._name} planned a mixture, which this front end lacks")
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
                f"--policy {self._name} must plan a finite mixture of {problem.branches} "
                "independent rows, with one column that is not zero for each channel"
            )
        order = channels.argsort()
        return Plan(channels[order], mixture[:, order])
