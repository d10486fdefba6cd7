"""A policy of your own. From the project's folder:

mabcss run --policy examples.own_policy:Budget
mabcss compare --policy examples.own_policy:Budget,myopic
"""

import numpy as np

from policy.interfaces import Indices, Outlook, Problem


class Budget:
    """Senses the likeliest channels until about K / 2 of them are expected to be busy."""

    def __init__(self, problem: Problem) -> None:
        self.branches = problem.branches

    def plan(self, outlook: Outlook) -> Indices:
        order = np.argsort(-outlook.belief)
        expected_busy = np.cumsum(1 - outlook.belief[order])
        size = int(np.searchsorted(expected_busy, self.branches / 2))
        return order[: max(size, self.branches)]
