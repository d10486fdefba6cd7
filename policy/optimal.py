"""The finite-horizon optimum for a few identical channels (Bagheri & Scaglione, eq. 4)."""

import functools
import itertools
import math
from collections.abc import Iterable

import numpy as np

from policy.interfaces import Floats, Indices
from policy.planner import TIE, best_size, busy_counts, sparsity_limit_table

_State = tuple[float, ...]
_Subset = tuple[int, ...]
# Beliefs that agree this far share a state, so that the states of a long run repeat.
_DECIMALS = 10
_REMEMBERED_STATES = 1 << 19


class DynamicProgram:
    """Values under the update of eq. 7. A state is the beliefs in falling order.

    With `myopic`, it values the myopic policy instead of searching for the best.
    """

    def __init__(
        self, p00: float, p10: float, branches: int, gamma: int, myopic: bool = False
    ) -> None:
        self._p00, self._p10 = round(p00, _DECIMALS), round(p10, _DECIMALS)
        self._branches, self._gamma, self._myopic = branches, gamma, myopic
        self._solve = functools.lru_cache(_REMEMBERED_STATES)(self._search)

    def value(self, belief: Floats, horizon: int) -> float:
        """The expected total reward over `horizon` slots."""
        return self._solve(self._state(belief), horizon)[0]

    def best_channels(self, belief: Floats, horizon: int) -> Indices:
        order = (-belief).argsort(kind="stable")
        return np.sort(order[list(self._solve(self._state(belief), horizon)[1])])

    @staticmethod
    def _state(belief: Floats) -> _State:
        return tuple(sorted(belief.round(_DECIMALS).tolist(), reverse=True))

    def _actions(self, state: _State, horizon: int) -> Iterable[_Subset]:
        if self._myopic or horizon == 1:
            table = sparsity_limit_table(len(state), self._branches, self._gamma)
            return [tuple(range(best_size(np.array(state), self._branches, table)))]
        # Channels of equal belief are interchangeable, so one subset stands for its kind.
        kinds: dict[_State, _Subset] = {}
        for size in range(self._branches, len(state) + 1):
            for subset in itertools.combinations(range(len(state)), size):
                kinds.setdefault(tuple(state[i] for i in subset), subset)
        return kinds.values()

    def _search(self, state: _State, horizon: int) -> tuple[float, _Subset]:
        if horizon == 0:
            return 0.0, ()
        drifted = [round(self._p10 + b * (self._p00 - self._p10), _DECIMALS) for b in state]

        def future(beliefs: list[float]) -> float:
            return (
                self._solve(tuple(sorted(beliefs, reverse=True)), horizon - 1)[0]
                if horizon > 1
                else 0.0
            )

        best: tuple[float, _Subset] = (-math.inf, ())
        for subset in self._actions(state, horizon):
            size = len(subset)
            unsensed = [b for i, b in enumerate(drifted) if i not in subset]
            resolvable = size if size == self._branches else self._gamma
            counts = busy_counts(np.array([state[i] for i in subset]), resolvable)[size].tolist()
            # Which of the sensed channels were busy makes no difference to what follows.
            value = (1 - sum(counts)) * future(drifted)
            for busy, chance in enumerate(counts):
                after = unsensed + [self._p10] * busy + [self._p00] * (size - busy)
                value += chance * (size - busy + future(after))
            if value > best[0] + TIE:
                best = value, subset
        return best
