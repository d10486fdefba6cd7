"""Decodes a mixed dwell from the covariance of its branches.

The fit is believed only as far as it explains the covariance better than a crowd of signals
would: a crowd can give almost any covariance, and some sparse fit may match one by chance.
"""

import math
from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from policy.belief import CERTAIN
from policy.interfaces import Complexes, Floats
from receiver.frontends.interfaces import Band
from receiver.recovery.classic import Classic, classic_support
from receiver.recovery.floor.estimate import Floor
from receiver.recovery.levels import FAINT
from receiver.recovery.linear_model import linearise
from receiver.recovery.sampler import fit_snrs, sample_posterior
from receiver.status import Status

# The chain must be able to visit a state that the beliefs think very unlikely.
_MOST_LOG_ODDS = 5.0
# The relative error that all floors share, as when the gain drifts.
_COMMON_FLOOR_ERROR, _FINEST_SCALE = 0.03, 0.3
# The prior odds of a crowd; and the posterior at which the dwell is given up.
_CROWD_LOG_ODDS, _OVERLOADED = math.log(1e-3), 0.05
_CROWD_SPREAD = 4.0
# An even crowd lifts the noise by this share of the weakest SNR; fitting its level costs these
# nats.
_LEAST_CROWD_RISE, _CROWD_FITTING = 0.3, 2.0
# Standard deviations of the deviance beyond which no set of signals fits.
_MISFIT_SIGMAS = 6.0
# The sampler errs towards weak signals; learning from its faintest guesses would feed on itself.
_WORTH_LEARNING = 0.15
# The share of a dwell's spare time that sampling may take; and what a wideband sample costs.
_TIME_SHARE, _SAMPLE_S = 0.25, 8e-9
LEAST_SWEEPS, _MOST_SWEEPS = 6, 64
_NO_SNRS = np.empty(0)


def spare_s(band: Band) -> float:
    """The part of a dwell that splitting the band into channels leaves for decoding."""
    dwell_s = band.slot_s / band.dwells
    return max(dwell_s - _SAMPLE_S * band.dwell_samples, dwell_s / 4)


def sweep_s(size: int, signals: float) -> float:
    """About what a sweep takes on one core. A formula and not a clock, so that runs repeat."""
    return size * (2e-7 + 5e-10 * size * signals)


def crowd_margin(branches: int, size: int, snapshots: float) -> float:
    """The nats that a fit may spend on its signals before a crowd explains the data as well.

    Under a crowd each of the K^2 whitened covariances varies by a few times 1 / L.
    """
    return branches**2 / 2 * math.log1p(_CROWD_SPREAD * snapshots / size) - _CROWD_LOG_ODDS


def _even_crowd_margin(model: Floats, branches: int, snapshots: float, weakest: float) -> float:
    """The same against a crowd of equal signals, which looks much like louder noise.

    `model` is whitened by the sample covariance.
    """
    noise, rise = model[-2, -1], model[-1, -1] / model[-2, -1]
    if rise < _LEAST_CROWD_RISE * weakest:
        return math.inf
    misfit = snapshots * (branches - noise * (1 + rise) ** 2) / branches**2
    return branches**2 / 2 * math.log(max(misfit, 1.0)) + _CROWD_FITTING - _CROWD_LOG_ODDS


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
        columns = np.ascontiguousarray(mixture * np.sqrt(floor.level))
        measured = samples.T @ samples.conj() / snapshots
        # Each floor's own error spreads over the covariance much as fewer snapshots would.
        blur = floor.variance.sum() * (branches / size) ** 2 / min(size, branches**2)
        worth = 1 / (1 / snapshots + blur)

        # A crowd of weaker signals lifts the noise less, and must not pass for a change of gain.
        faintness = max(self.levels[0], _FINEST_SCALE)
        floor_error = _COMMON_FLOOR_ERROR * faintness
        model = np.empty((size + 2, size + 1))
        if math.isnan(linearise(columns, measured, _NO_SNRS, model)):
            return Status.MODEL_MISMATCH
        margin = min(
            crowd_margin(branches, size, worth),
            _even_crowd_margin(model, branches, worth, self.levels[0]),
        )
        allowed = np.ones(size)
        if self.classic:
            allowed = classic_support(self.classic, columns, measured, snapshots)
        # Whitening by the sample covariance makes everything look about 2 K / M too low. Where
        # that matters, the first fit only serves to whiten a second.
        bias = 2 * branches / snapshots
        for extra in (bias, 0.0) if bias > floor_error else (bias,):
            start = fit_snrs(model, worth, floor_error**2 + extra**2, allowed)
            all_idle = worth * linearise(columns, measured, start, model)
            if math.isnan(all_idle):
                return Status.MODEL_MISMATCH
        best_fit = all_idle + worth * start @ (model[-1, :size] - model[:size, :size] @ start / 2)

        log_odds = np.log((1 + 1e-9 - belief) / (1e-9 + belief)).clip(
            -_MOST_LOG_ODDS, _MOST_LOG_ODDS
        )
        affordable = _TIME_SHARE * self.spare_s / sweep_s(size, int(np.count_nonzero(start)))
        sweeps = 0 if self.classic else int(min(max(affordable, LEAST_SWEEPS), _MOST_SWEEPS))
        (busy, snr, drawn), evidence, rise = sample_posterior(
            model,
            worth,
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
        crowd = 1 / (1 + math.exp(min(lead, CERTAIN)))
        if not crowd < _OVERLOADED:
            # Bartlett's correction keeps the deviance near chi-squared when snapshots are few.
            deviance = -2 * best_fit * (1 - (2 * branches**2 - 1) / (6 * branches * snapshots))
            fits = deviance < branches**2 + _MISFIT_SIGMAS * (2**0.5 * branches + 1)
            return Status.OVERLOADED if fits else Status.MODEL_MISMATCH
        count, faint = float(busy.sum()), snr < FAINT * self.levels[0] * busy
        busy += crowd * (0.5 - busy)
        log_ratio = np.log(busy / (1 + 1e-12 - busy)) - log_odds
        return MixedFit(log_ratio, snr, drawn * (busy > _WORTH_LEARNING), count, rise, busy, faint)
