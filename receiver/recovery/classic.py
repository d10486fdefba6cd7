"""Two classic ways to find a sparse support, for comparison. Neither uses the beliefs.

Each takes measurements Y (K x any) whose Y Y^H is the covariance, the K x L columns, the
eigenvalue that noise alone stays under, and the most channels to return.
"""

from collections.abc import Callable

import numpy as np

from policy.interfaces import Complexes, Floats

Classic = Callable[[Complexes, Complexes, float, int], list[int]]

# Noise's largest eigenvalue rarely passes the Marchenko-Pastur edge by more than this factor.
_EDGE_MARGIN = 1.08


def simultaneous_omp(
    measured: Complexes, columns: Complexes, noise_edge: float, most: int
) -> list[int]:
    """Add the column most correlated with the residual until only noise is left."""
    unit = columns / np.linalg.norm(columns, axis=0)
    support: list[int] = []
    residual = measured
    while len(support) < most and np.linalg.norm(residual, 2) ** 2 > noise_edge:
        correlation = np.linalg.norm(unit.conj().T @ residual, axis=1)
        correlation[support] = -1
        support.append(int(correlation.argmax()))
        basis = np.linalg.qr(unit[:, support])[0]
        residual = measured - basis @ (basis.conj().T @ measured)
    return support


def music(measured: Complexes, columns: Complexes, noise_edge: float, most: int) -> list[int]:
    """Count the eigenvalues above the noise, and take the columns nearest to their subspace."""
    directions, singular, _ = np.linalg.svd(measured, full_matrices=False)
    count = min(int((singular**2 > noise_edge).sum()), most)
    inside = np.linalg.norm(directions[:, :count].conj().T @ columns, axis=0)
    return [int(i) for i in (-inside / np.linalg.norm(columns, axis=0)).argsort()[:count]]


CLASSICS: dict[str, Classic] = {"omp": simultaneous_omp, "music": music}


def classic_support(
    classic: Classic, columns: Complexes, root: Complexes, snapshots: int
) -> Floats:
    """1 for each channel that the method picks from a covariance's `root`, at unit noise."""
    branches, size = columns.shape
    unnoise = np.linalg.inv(np.linalg.cholesky(columns @ columns.conj().T))
    noise_edge = _EDGE_MARGIN * (1 + (branches / snapshots) ** 0.5) ** 2
    picked = np.zeros(size)
    picked[classic(unnoise @ root, unnoise @ columns, noise_edge, branches)] = 1
    return picked
