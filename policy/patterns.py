"""Chooses among the fixed patterns of a mixer that takes no other weights."""

from collections.abc import Sequence

import numpy as np

from policy.interfaces import Outlook, Plan, Problem
from policy.policies import Learner

# A busy channel is taken to be this loud.
_USUAL_SNR = 10.0
# A pattern's score grows by this share for each dwell that it waits.
_AGEING = 0.02


class PatternChooser(Learner):
    """Picks the pattern in which the likely idle channels stand clearest of the likely busy."""

    def __init__(self, problem: Problem, library: Sequence[Plan]) -> None:
        super().__init__(problem)
        self._library = library
        self._matrices = np.zeros((len(library), problem.branches, problem.channels), complex)
        for matrix, plan in zip(self._matrices, library, strict=True):
            matrix[:, plan.channels] = plan.mixture
        self._waited = np.zeros(len(library))

    def plan(self, outlook: Outlook) -> Plan:
        matrices, reward = self._matrices, outlook.belief.copy()
        reward[outlook.settled] = 0
        power = 1 + _USUAL_SNR * (1 - outlook.belief)
        covariances = (matrices * power) @ matrices.conj().transpose(0, 2, 1)
        # The share of its SNR that each channel keeps, a^H Sigma^-1 a, as in Capon's beamformer.
        kept = (matrices.conj() * (np.linalg.pinv(covariances) @ matrices)).real.sum(axis=1)
        best = int((np.sqrt(kept.clip(0)) @ reward * (1 + _AGEING * self._waited)).argmax())
        self._waited += 1
        self._waited[best] = 0
        return self._library[best]
