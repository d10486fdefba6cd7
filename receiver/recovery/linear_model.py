"""The branches' covariance as a linear model of the channels' SNRs.

The covariance is Sigma = sum of (1 + x_i) b_i b_i^H, for columns b scaled to unit noise. Whitened
by a Sigma near the truth, each of the sample covariance's K^2 real entries has the variance 1 / M,
so the log-likelihood is M (h . x - x . G x / 2), with G_ij = |w_i^H w_j|^2 for whitened columns w.
"""

import numpy as np
from scipy.linalg import lapack

from policy.interfaces import Complexes, Floats


def whitener(covariance: Complexes) -> Complexes:
    """The inverse of Cholesky's root. Raises `LinAlgError` if there is none."""
    root, failed = lapack.zpotrf(covariance, lower=True)
    if failed or not root[-1, -1].real < np.inf:
        raise np.linalg.LinAlgError
    inverse: Complexes = lapack.ztrtri(root, lower=True)[0]
    return inverse


def linearise(columns: Complexes, measured: Complexes, whiten: Complexes) -> tuple[Floats, float]:
    """The model, and one snapshot's log-likelihood of x = 0 against a perfect fit.

    Rows and columns 0 to L - 1 hold G. Index L stands for a common rise of the noise, and the last
    row is h.
    """
    branches, size = columns.shape
    whitened = whiten @ columns
    adjoint, data = whitened.conj().T, whiten @ measured @ whiten.conj().T
    model, overlaps = np.empty((size + 2, size + 1)), adjoint @ whitened
    np.add(overlaps.real**2, overlaps.imag**2, out=model[:size, :size])
    excess = data - whitened @ adjoint
    model[size, :size] = np.add.reduce(model[:size, :size])
    model[size + 1, :size] = np.add.reduce(adjoint.T * (excess @ whitened)).real
    model[:, size] = model[:, :size] @ np.ones(size)

    # The exact divergence at Sigma, carried to x = 0 along the quadratic.
    error = data - np.eye(branches)
    divergence = error.trace().real - np.linalg.slogdet(data)[1]
    return model, float((np.vdot(error, error) - np.vdot(excess, excess)).real / 2 - divergence)
