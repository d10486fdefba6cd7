"""The branches' covariance as a linear model of the channels' SNRs.

The covariance is Sigma = sum of (1 + x_i) b_i b_i^H, for columns b scaled to unit noise. Whitened
by a Sigma near the truth, each of the sample covariance's K^2 real entries has the variance 1 / M,
so the log-likelihood is M (h . x - x . G x / 2), with G_ij = |w_i^H w_j|^2 for whitened columns w.
"""

import math

import numpy as np
from numba import njit

from policy.interfaces import Complexes, Floats

_SINGULAR = 1e-15


@njit(cache=True, error_model="numpy")
def _factor(matrix: Complexes) -> bool:
    """Cholesky's root, in place. False if the matrix is singular."""
    for j in range(len(matrix)):
        least = _SINGULAR * matrix[j, j].real
        for i in range(j, len(matrix)):
            total = matrix[i, j]
            for k in range(j):
                total -= matrix[i, k] * matrix[j, k].conjugate()
            if i == j and not least < total.real < np.inf:
                return False
            matrix[i, j] = math.sqrt(total.real) if i == j else total / matrix[j, j].real
        matrix[:j, j] = 0
    return True


@njit(cache=True, fastmath=True)
def _whiten(root: Complexes, columns: Complexes) -> Floats:
    """The real parts above the imaginary ones, so that the loops over channels run in vectors."""
    rows, size = columns.shape
    stacked = np.empty((2 * rows, size))
    real, imag = stacked[:rows], stacked[rows:]
    for row in range(rows):
        for i in range(size):
            real[row, i], imag[row, i] = columns[row, i].real, columns[row, i].imag
        for k in range(row):
            a, b = root[row, k].real, root[row, k].imag
            for i in range(size):
                real[row, i] -= a * real[k, i] - b * imag[k, i]
                imag[row, i] -= a * imag[k, i] + b * real[k, i]
        scale = 1 / root[row, row].real
        for i in range(size):
            real[row, i] *= scale
            imag[row, i] *= scale
    return stacked


@njit(cache=True, fastmath=True)
def _overlaps(first: Floats, second: Floats, out: Floats) -> None:
    """out[i, j] = |a_i^H b_j|^2, for columns as `_whiten` gives them."""
    rows, size = len(second) // 2, second.shape[1]
    both = np.empty((2 * rows, 2 * size))
    for row in range(rows):
        for j in range(size):
            real, imag = second[row, j], second[rows + row, j]
            both[row, j], both[rows + row, j] = real, imag
            both[row, size + j], both[rows + row, size + j] = imag, -real
    products = first.T @ both
    for i in range(len(products)):
        in_phase, quadrature = products[i, :size], products[i, size:]
        for j in range(size):
            out[i, j] = in_phase[j] ** 2 + quadrature[j] ** 2


@njit(
    "f8(c16[:, ::1], c16[:, ::1], f8[::1], f8[:, ::1])",
    cache=True,
    fastmath={"contract", "reassoc"},
)
def linearise(columns: Complexes, measured: Complexes, snr: Floats, model: Floats) -> float:
    """Fill `model` for a Sigma with these SNRs or, given none, for the `measured` covariance.

    Rows and columns 0 to L - 1 hold G. Index L stands for a common rise of the noise, and the last
    row is h. Returns one snapshot's log-likelihood of x = 0 against a perfect fit, or NaN.
    """
    branches, size = columns.shape
    measured_root = measured.copy()
    root = measured.copy()
    if len(snr):
        for j in range(branches):
            for k in range(j + 1):
                total = 0j
                for i in range(size):
                    total += (1 + snr[i]) * columns[j, i] * columns[k, i].conjugate()
                root[j, k] = total
    if not (_factor(root) and _factor(measured_root)):
        return np.nan
    whitened, data = _whiten(root, columns), _whiten(root, measured_root)
    seen = np.empty((branches, size))
    _overlaps(whitened, whitened, model)
    _overlaps(data, whitened, seen)
    score = model[size + 1]
    model[size, size] = score[size] = seen_total = 0.0
    for i in range(size):
        noise = reading = 0.0
        for j in range(size):
            noise += model[i, j]
        for k in range(branches):
            reading += seen[k, i]
        model[i, size] = model[size, i] = noise
        score[i] = reading - noise
        model[size, size] += noise
        score[size] += score[i]
        seen_total += reading

    # The exact divergence at Sigma, carried to x = 0 along the quadratic.
    trace = log_determinant = 0.0
    for k in range(branches):
        log_determinant += 2 * np.log(data[k, k])
        for row in range(2 * branches):
            trace += data[row, k] ** 2
    divergence = trace - branches - log_determinant
    return float(-divergence - (model[size, size] - 2 * seen_total + 2 * trace - branches) / 2)
