"""Decodes a mixed dwell from the covariance of its branches.

The fit is believed only as far as it explains the covariance better than dense occupancy
would: that can give almost any covariance, and some sparse fit may match one by chance.
"""

import math
from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from numba import njit
from numpy.typing import NDArray

from policy.belief import CERTAIN
from policy.interfaces import Complexes, Floats
from receiver.frontends.interfaces import Band
from receiver.recovery.classic import Classic, classic_support
from receiver.recovery.gibbs import fit_snrs, sample_posterior
from receiver.recovery.levels import FAINT
from receiver.recovery.linear_model import linearise
from receiver.recovery.unmixed import Floor
from receiver.status import Status

# The chain must be able to visit a state that the beliefs think very unlikely.
_MOST_LOG_ODDS = 5.0
# The relative error that all floors share, as when the gain drifts.
_COMMON_FLOOR_ERROR, _FINEST_SCALE = 0.03, 0.3
# The prior odds of dense occupancy; and the posterior at which the dwell is given up.
_DENSE_LOG_ODDS, _OVERLOADED = math.log(1e-3), 0.05
_DENSE_SPREAD = 4.0
# Equal signals lift the noise by this share of the weakest SNR; fitting them costs these nats.
_LEAST_DENSE_RISE, _DENSE_FITTING = 0.3, 2.0
# Standard deviations of the deviance beyond which no set of signals fits.
_MISFIT_SIGMAS = 6.0
# The sampler errs towards weak signals; learning from its faintest guesses would feed on itself.
_LEAST_BUSY_TO_LEARN = 0.15
# The share of a dwell's spare time that sampling may take; and what a wideband sample costs.
_TIME_SHARE, _SAMPLE_S = 0.25, 8e-9
LEAST_SWEEP_BUDGET, _MOST_SWEEP_BUDGET = 6, 64
_NO_SNRS = np.empty(0)


def spare_s(band: Band) -> float:
    """The part of a dwell that splitting the band into channels leaves for decoding."""
    dwell_s = band.slot_s / band.dwells
    return max(dwell_s - _SAMPLE_S * band.dwell_samples, dwell_s / 4)


def sweep_s(size: int, signals: float) -> float:
    """About what a sweep takes on one core. A formula and not a clock, so that runs repeat."""
    return size * (2e-7 + 5e-10 * size * signals)


def dense_margin(branches: int, size: int, snapshots: float) -> float:
    """The nats that a fit may spend on its signals before dense occupancy explains as much.

    Under dense occupancy each of the K^2 whitened covariances varies by a few times 1 / L.
    """
    return branches**2 / 2 * math.log1p(_DENSE_SPREAD * snapshots / size) - _DENSE_LOG_ODDS


def _even_dense_margin(model: Floats, branches: int, snapshots: float, weakest: float) -> float:
    """The same against equal signals everywhere, which look much like louder noise.

    `model` is whitened by the sample covariance.
    """
    noise, rise = model.item(-2, -1), model.item(-1, -1) / model.item(-2, -1)
    if rise < _LEAST_DENSE_RISE * weakest:
        return math.inf
    misfit = snapshots * (branches - noise * (1 + rise) ** 2) / branches**2
    return branches**2 / 2 * math.log(max(misfit, 1.0)) + _DENSE_FITTING - _DENSE_LOG_ODDS


class MixedFit(Struct, frozen=True):
    log_ratio: Floats
    #: Each channel's mean SNR, and one draw of them all.
    snr: Floats
    drawn_snr: Floats
    busy_count: float
    #: How far all the floors seem to have risen, as a share.
    floor_rise: float
    #: Each channel's probability of being busy, and whether its signal would be a faint one.
    busy: Floats
    faint: NDArray[np.bool_]


@njit("void(f8[:, ::1], f8, c16[:, :], f8[::1], c16[:, ::1], c16[:, ::1])", cache=True)
def _observe(
    products: Floats,
    snapshots: int,
    mixture: Complexes,
    noise: Floats,
    measured: Complexes,
    columns: Complexes,
) -> None:
    """Fill in the covariance, from the `products` of I and Q; and the columns, at unit noise."""
    for j in range(len(measured)):
        for k in range(len(measured)):
            real = products[2 * j, 2 * k] + products[2 * j + 1, 2 * k + 1]
            imag = products[2 * j + 1, 2 * k] - products[2 * j, 2 * k + 1]
            measured[j, k] = complex(real / snapshots, imag / snapshots)
        for i in range(len(noise)):
            columns[j, i] = mixture[j, i] * math.sqrt(noise[i])


@njit("Tuple((f8, i8))(f8[:, ::1], f8[::1], f8[::1], f8[::1])", cache=True, error_model="numpy")
def _size_up(model: Floats, start: Floats, belief: Floats, log_odds: Floats) -> tuple[float, int]:
    """A snapshot's log-likelihood of the SNRs `start`, and their number. Fills in `log_odds`."""
    gain, signals = 0.0, 0
    for i in range(len(start)):
        odds = (1 + 1e-9 - belief[i]) / (1e-9 + belief[i])
        log_odds[i] = min(max(math.log(odds), -_MOST_LOG_ODDS), _MOST_LOG_ODDS)
        if start[i]:
            signals += 1
            gain += start[i] * model[-1, i]
            for j in range(len(start)):
                gain -= start[i] * model[i, j] * start[j] / 2
    return gain, signals


@njit("f8(f8[:, ::1], f8, f8[::1], f8, f8[::1], b1[::1])", cache=True, error_model="numpy")
def _conclude(
    posterior: Floats,
    dense: float,
    log_odds: Floats,
    weakest: float,
    log_ratio: Floats,
    faint: NDArray[np.bool_],
) -> float:
    """Allow for dense occupancy in `posterior`; fill in the last two. Returns the busy count."""
    busy, snr, drawn, count = posterior[0], posterior[1], posterior[2], 0.0
    for i in range(len(busy)):
        count += busy[i]
        faint[i] = snr[i] < FAINT * weakest * busy[i]
        busy[i] += dense * (0.5 - busy[i])
        log_ratio[i] = np.log(busy[i] / (1 + 1e-12 - busy[i])) - log_odds[i]
        drawn[i] *= busy[i] > _LEAST_BUSY_TO_LEARN
    return count


@dataclass(frozen=True, slots=True)
class MixedSolver:
    """`levels` are the SNRs that a signal may have; from `cut` up, it counts as busy."""

    levels: Floats
    cut: float
    spare_s: float
    rng: np.random.Generator
    #: Replaces the search and the sampling; its answer is then only weighed.
    classic: Classic | None = None

    def fit(
        self,
        samples: Complexes,
        snapshots: int,
        mixture: Complexes,
        floor: Floor,
        belief: Floats,
        prior: Floats,
    ) -> MixedFit | Status:
        """The fit, or why there is none. `prior` is each channel's distribution over `levels`."""
        branches, size = mixture.shape
        if snapshots <= branches:
            return Status.OVERLOADED
        measured = np.empty((branches, branches), np.complex128)
        columns = np.empty((branches, size), np.complex128)
        parts = np.ascontiguousarray(samples, np.complex128).view(np.float64)
        _observe(parts.T @ parts, snapshots, mixture, floor.level, measured, columns)
        # Each floor's own error spreads over the covariance much as fewer snapshots would.
        blur = sum(floor.variance.tolist()) * (branches / size) ** 2 / min(size, branches**2)
        effective_size = 1 / (1 / snapshots + blur)

        # Many weaker signals lift the noise less, and must not pass for a change of gain.
        weakest = self.levels.item(0)
        floor_error = _COMMON_FLOOR_ERROR * max(weakest, _FINEST_SCALE)
        model = np.empty((size + 2, size + 1))
        if math.isnan(linearise(columns, measured, _NO_SNRS, model)):
            return Status.MODEL_MISMATCH
        margin = min(
            dense_margin(branches, size, effective_size),
            _even_dense_margin(model, branches, effective_size, weakest),
        )
        allowed = np.ones(size)
        if self.classic:
            allowed = classic_support(self.classic, columns, measured, snapshots)
        # Whitening by the sample covariance makes everything look about 2 K / M too low. Where
        # that matters, the first fit only serves to whiten a second.
        bias = 2 * branches / snapshots
        for extra in (bias, 0.0) if bias > floor_error else (bias,):
            start = fit_snrs(model, effective_size, floor_error**2 + extra**2, allowed)
            all_idle = effective_size * linearise(columns, measured, start, model)
            if math.isnan(all_idle):
                return Status.MODEL_MISMATCH
        log_odds = np.empty(size)
        gain, signals = _size_up(model, start, belief, log_odds)
        best_fit = all_idle + effective_size * gain

        affordable = _TIME_SHARE * self.spare_s / sweep_s(size, signals)
        sweeps = (
            0 if self.classic else int(min(max(affordable, LEAST_SWEEP_BUDGET), _MOST_SWEEP_BUDGET))
        )
        posterior, evidence, rise = sample_posterior(
            model,
            effective_size,
            floor_error**2,
            start,
            log_odds,
            self.levels,
            prior,
            self.cut,
            sweeps,
            int(self.rng.random() * 2**32),
        )
        if abs(rise) > _MISFIT_SIGMAS * floor_error:
            return Status.MODEL_MISMATCH
        lead = all_idle + evidence + branches**2 / 2 + margin
        dense = 1 / (1 + math.exp(min(lead, CERTAIN)))
        if not dense < _OVERLOADED:
            # Bartlett's correction keeps the deviance near chi-squared when snapshots are few.
            deviance = -2 * best_fit * (1 - (2 * branches**2 - 1) / (6 * branches * snapshots))
            fits = deviance < branches**2 + _MISFIT_SIGMAS * (2**0.5 * branches + 1)
            return Status.OVERLOADED if fits else Status.MODEL_MISMATCH
        log_ratio, faint = np.empty(size), np.empty(size, np.bool_)
        count = _conclude(posterior, dense, log_odds, weakest, log_ratio, faint)
        return MixedFit(log_ratio, posterior[1], posterior[2], count, rise, posterior[0], faint)
