"""Samples the posterior of each channel's signal power, given the branches' covariance.

The model is Sigma = B diag(noise + power) B^H. With u = Sigma^-1 b for a channel's column b,
q = b^H u and s = u^H S u, changing that channel's power by d scales the variance along u by
t = 1 + d q, and Sigma^-1 by a rank-one term. The columns come whitened, so that S = I.

A channel is idle, or its log power is above its weakest, with the flat density 1 / `SPAN`.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from policy.interfaces import Complexes, Floats

SPAN = math.log(1e8)
# Each proposal is idle, a faint power (density 1 / power^2), or one near the best fit.
_IDLE_SHARE, _FAINT_SHARE, _FIT_SHARE = 1 / 4, 1 / 4, 1 / 2
# The scale of that logistic draw, in standard deviations of the likelihood.
_FIT_WIDTH = 0.7
_PROPOSALS = 2
_SMALLEST_SCALE = 1e-12


@njit(["f8(f8, f8, f8)", "f8[::1](f8[::1], f8[::1], f8[::1])"], cache=True, error_model="numpy")
def variance_log_ratio(scale: Any, measured: Any, snapshots: Any) -> Any:
    """The log-likelihood that Gaussian samples have `scale` times a variance, against once.

    `measured` is their mean power in units of that variance. Takes three floats or three arrays.
    """
    return snapshots * (measured * (1 - 1 / scale) - np.log(scale))


@njit("f8(f8, f8, f8, f8, f8, f8, f8)", cache=True, error_model="numpy")
def _busy_weight(
    power: float,
    scale: float,
    q: float,
    measured: float,
    snapshots: float,
    width: float,
    lowest: float,
) -> float:
    """ln(likelihood x prior density / proposal density) of a busy power."""
    tail = math.exp(-abs(math.log(scale / measured)) / width)
    fit_density = tail / (1 + tail) ** 2 / width * q / scale
    proposal = (_FAINT_SHARE * lowest / power + _FIT_SHARE * fit_density * power) * SPAN
    return float(variance_log_ratio(scale, measured, snapshots)) - math.log(proposal)


@njit(
    "UniTuple(f8[::1], 2)(c16[:, ::1], c16[:, ::1], f8[::1], f8[::1], f8[::1], i8, f8[:, :, ::1])",
    cache=True,
    fastmath={"reassoc", "contract", "arcp"},
    error_model="numpy",
)
def _run_chain(
    columns: Complexes,
    inverse: Complexes,
    weakest: Floats,
    log_odds: Floats,
    schedule: Floats,
    burn_in: int,
    uniforms: Floats,
) -> tuple[Floats, Floats]:
    size, branches = columns.shape
    power = np.zeros(size)
    busy_share, mean_power = np.zeros(size), np.zeros(size)
    u = np.empty(branches, np.complex128)
    for sweep in range(len(schedule)):
        snapshots = schedule[sweep]
        width = _FIT_WIDTH / math.sqrt(snapshots)
        for i in range(size):
            q = s = 0.0
            for row in range(branches):
                total = 0j
                for k in range(branches):
                    total += inverse[row, k] * columns[i, k]
                u[row] = total
                q += (columns[i, row].conjugate() * total).real
                s += total.real**2 + total.imag**2
            measured, start, lowest = s / q, power[i], weakest[i]

            # Metropolis-Hastings with proposals that do not depend on the current power.
            weight = -math.log(_IDLE_SHARE)
            if start > 0:
                weight = log_odds[i] + _busy_weight(
                    start, 1.0, q, measured, snapshots, width, lowest
                )
            for attempt in range(_PROPOSALS):
                draw = uniforms[sweep, i, 2 * attempt]
                if draw < _IDLE_SHARE:
                    proposed = 0.0
                elif draw < _IDLE_SHARE + _FAINT_SHARE:
                    proposed = lowest * _FAINT_SHARE / (_IDLE_SHARE + _FAINT_SHARE - draw)
                else:
                    tail = (1 - draw) / _FIT_SHARE
                    proposed = start + (measured * (1 / tail - 1) ** width - 1) / q
                    if not proposed >= lowest:
                        continue
                scale = 1 + (proposed - start) * q
                if proposed == power[i] or scale < _SMALLEST_SCALE:
                    continue
                if proposed > 0:
                    rival = _busy_weight(proposed, scale, q, measured, snapshots, width, lowest)
                    rival += log_odds[i]
                else:
                    rival = variance_log_ratio(scale, measured, snapshots) - math.log(_IDLE_SHARE)
                if uniforms[sweep, i, 2 * attempt + 1] < math.exp(min(rival - weight, 0.0)):
                    power[i], weight = proposed, rival

            change = power[i] - start
            if change != 0:
                step = change / (1 + change * q)
                for row in range(branches):
                    scaled = step * u[row]
                    for k in range(branches):
                        inverse[row, k] -= scaled * u[k].conjugate()
            if sweep >= burn_in:
                busy_share[i] += power[i] > 0
                mean_power[i] += power[i]
    kept = len(schedule) - burn_in
    return busy_share / kept, mean_power / kept


def sample_posterior(
    whitened: Complexes,
    noise: Floats,
    weakest: Floats,
    log_odds: Floats,
    snapshots: int,
    rng: np.random.Generator,
    sweeps: int = 64,
) -> tuple[Floats, Floats]:
    """Each channel's posterior probability of being busy, and its mean signal power.

    `log_odds` is the prior for busy. The chain starts all idle and believes the data only
    gradually, so that it settles on the channels that explain them and not on the first tried.
    """
    burn_in = sweeps // 2
    schedule = snapshots ** np.minimum(np.arange(1, sweeps + 1) / (0.8 * burn_in), 1.0)
    inverse = np.linalg.inv((whitened * noise) @ whitened.conj().T).astype(np.complex128)
    uniforms = rng.random((sweeps, len(noise), 2 * _PROPOSALS))
    columns = np.ascontiguousarray(whitened.T)
    return _run_chain(columns, inverse, weakest, log_odds, schedule, burn_in, uniforms)
