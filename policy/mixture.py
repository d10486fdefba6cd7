"""Mixing matrices: K branches by L channels, complex, with columns of about unit norm."""

import numpy as np

from policy.interfaces import Complexes

_CANDIDATES = 2048


def random_mixture(branches: int, size: int, rng: np.random.Generator) -> Complexes:
    """Gaussian entries, so that any K columns are independent with probability 1."""
    return rng.normal(0, (2 * branches) ** -0.5, (branches, 2 * size)).view(np.complex128)


class SpreadMixtures:
    """Columns picked greedily to lie far apart, so that every prefix has low coherence."""

    def __init__(self, branches: int, largest: int, rng: np.random.Generator) -> None:
        self._rng = rng
        candidates = random_mixture(branches, _CANDIDATES + largest, rng)
        candidates /= np.linalg.norm(candidates, axis=0)
        crowding = np.zeros(candidates.shape[1])
        picks = []
        for _ in range(largest):
            picks.append(int(crowding.argmin()))
            overlap = np.abs(candidates[:, picks[-1]].conj() @ candidates) ** 2
            crowding += overlap * overlap
            crowding[picks[-1]] = np.inf
        self._columns = candidates[:, picks]

    def draw(self, size: int) -> Complexes:
        """Deal the columns afresh, so that no two channels stay hard to tell apart."""
        return self._columns[:, self._rng.permutation(size)]
