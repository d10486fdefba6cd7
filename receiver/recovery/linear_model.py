"""The branches' covariance as a linear model of the channels' SNRs.

The covariance is Sigma = sum of (1 + x_i) b_i b_i^H, for columns b scaled to unit noise. Whitened
by a Sigma near the truth, each of the sample covariance's K^2 real entries has the variance 1 / M,
so the log-likelihood is M (h . x - x . G x / 2), with G_ij = |w_i^H w_j|^2 for whitened columns w.
"""

import math

import numpy as np

from policy.compiling import inner, kernel
from policy.interfaces import Complexes, Floats


@inner
def _whiten(real: Floats, imag: Floats, power: Floats) -> None:
    """Gram-Schmidt on the rows, until the columns at these powers have a unit covariance."""
    for row in range(len(real)):
        for k in range(row):
            a = b = 0.0
            for i in range(len(power)):
                a += power[i] * (real[row, i] * real[k, i] + imag[row, i] * imag[k, i])
                b += power[i] * (imag[row, i] * real[k, i] - real[row, i] * imag[k, i])
            for i in range(len(power)):
                real[row, i] -= a * real[k, i] - b * imag[k, i]
                imag[row, i] -= a * imag[k, i] + b * real[k, i]
        total = 0.0
        for i in range(len(power)):
            total += power[i] * (real[row, i] ** 2 + imag[row, i] ** 2)
        scale = 1 / math.sqrt(total)
        for i in range(len(power)):
            real[row, i] *= scale
            imag[row, i] *= scale


@kernel
def _linearise(
    real: Floats, imag: Floats, power: Floats, snapshots: float, sums: Floats, model: Floats
) -> float:
    _whiten(real, imag, power)
    branches, size = len(real), len(model) - 2
    noise_total = seen_total = trace = log_determinant = 0.0
    for i in range(size):
        for j in range(len(power)):
            sums[0, j] = sums[1, j] = 0.0
        for k in range(branches):
            a, b = real[k, i], imag[k, i]
            for j in range(len(power)):
                sums[0, j] += a * real[k, j] + b * imag[k, j]
                sums[1, j] += a * imag[k, j] - b * real[k, j]
        noise = seen = 0.0
        for j in range(size):
            model[i, j] = snapshots * (sums[0, j] ** 2 + sums[1, j] ** 2)
            noise += model[i, j]
        for j in range(size, len(power)):
            seen += snapshots * (sums[0, j] ** 2 + sums[1, j] ** 2)
        model[i, size] = model[size, i] = noise
        model[size + 1, i] = seen - noise
        noise_total, seen_total = noise_total + noise, seen_total + seen
    model[size, size], model[size + 1, size] = noise_total, seen_total - noise_total

    # The exact divergence at Sigma, carried to x = 0 along the quadratic.
    for k in range(branches):
        log_determinant += 2 * math.log(real[k, size + k])
        for j in range(size, len(power)):
            trace += real[k, j] ** 2 + imag[k, j] ** 2
    divergence = trace - branches - log_determinant
    return float(seen_total - noise_total / 2 - snapshots * (divergence + trace - branches / 2))


def linearise(
    columns: Complexes, root: Complexes, snapshots: float, snr: Floats | None = None
) -> tuple[Floats, float]:
    """The model for a Sigma with these SNRs or, given none, for the sample covariance.

    `root` is the lower Cholesky root of that. Rows and columns 0 to L - 1 hold M G, index L stands
    for a common rise of the noise, and the last row is M h. Also returns the log-likelihood of
    x = 0 against a perfect fit.
    """
    both, size = np.concatenate((columns, root), axis=1, dtype=np.complex128), columns.shape[1]
    power, model = np.zeros(both.shape[1]), np.empty((size + 2, size + 1))
    if snr is None:
        power[size:] = 1
    else:
        power[:size] = 1 + snr
    sums = np.empty((2, len(power)))
    return model, _linearise(both.real.copy(), both.imag.copy(), power, snapshots, sums, model)
