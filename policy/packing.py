"""Grassmannian line packings: unit vectors whose largest overlap is as small as can be found."""

import numpy as np
from scipy.optimize import minimize

from policy.interfaces import Floats

# The p-norm of the overlaps is smooth, and tends to their maximum as p grows.
_NORMS = (4, 8, 16, 32, 64, 128, 256, 512)


def coherence(lines: Floats) -> float:
    """The largest |cosine| between two rows of unit length."""
    return float(np.abs(np.triu(lines @ lines.T, 1)).max())


def _log_norm(flat: Floats, count: int, norm: int) -> tuple[float, Floats]:
    vectors = flat.reshape(count, -1)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    lines = vectors / lengths
    overlaps = lines @ lines.T - np.eye(count)
    largest = np.abs(overlaps).max()
    pull = (overlaps / largest) ** (norm - 1)
    total = (pull * overlaps).sum()
    gradient = 2 * pull @ lines / total
    gradient -= lines * (gradient * lines).sum(axis=1, keepdims=True)
    return np.log(largest) + np.log(total / largest) / norm, (gradient / lengths).ravel()


def pack_lines(count: int, dimension: int, rng: np.random.Generator, starts: int = 3) -> Floats:
    """`count` unit rows in R^`dimension`: the best of several descents from random starts."""
    if count <= dimension:
        return np.eye(count, dimension)
    packings: list[Floats] = []
    for _ in range(starts):
        flat = rng.normal(size=count * dimension)
        for norm in _NORMS:
            flat = minimize(
                _log_norm, flat, (count, norm), "L-BFGS-B", jac=True, options={"maxiter": 300}
            ).x
        vectors = flat.reshape(count, dimension)
        packings.append(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    return min(packings, key=coherence)
