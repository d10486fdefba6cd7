"""Mixing matrices: K branches by L channels, complex, with columns of about unit norm."""

import functools

import numpy as np

from policy.interfaces import Complexes

_CANDIDATES = 32
_TIGHTENING_ROUNDS = 4
_CACHED_SIZES = 64


def random_mixture(branches: int, size: int, rng: np.random.Generator) -> Complexes:
    """Gaussian entries, so that any K columns are independent with probability 1."""
    return rng.normal(0, (2 * branches) ** -0.5, (branches, 2 * size)).view(np.complex128)


class SpreadMixtures:
    """Nearly tight frames of low coherence. Each new column is the least crowded of a few."""

    def __init__(self, branches: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._columns: Complexes = np.empty((branches, 0), np.complex128)
        self._frame = functools.lru_cache(_CACHED_SIZES)(self._design)

    def draw(self, size: int) -> Complexes:
        """Deal the columns afresh, so that no two channels stay hard to tell apart."""
        return self._frame(size)[:, self._rng.permutation(size)]

    def _design(self, size: int) -> Complexes:
        while self._columns.shape[1] < size:
            candidates = random_mixture(len(self._columns), _CANDIDATES, self._rng)
            candidates /= np.linalg.norm(candidates, axis=0)
            crowding = (np.abs(self._columns.conj().T @ candidates) ** 6).sum(axis=0)
            self._columns = np.column_stack([self._columns, candidates[:, crowding.argmin()]])
        # Orthogonal rows spread the noise evenly, so each channel keeps K / L of its SNR.
        frame = self._columns[:, :size]
        for _ in range(_TIGHTENING_ROUNDS):
            frame = np.linalg.solve(np.linalg.cholesky(frame @ frame.conj().T), frame)
            frame /= np.linalg.norm(frame, axis=0)
        return frame
