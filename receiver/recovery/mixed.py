"""Decodes a mixed dwell from the covariance of its branches.

The fit is believed only as far as it explains the covariance better than dense occupancy
would: that can give almost any covariance, and some sparse fit may match one by chance.
"""

import math
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from policy.belief import CERTAIN
from policy.interfaces import Complexes, Floats
from receiver.recovery.classic import Classic, classic_support
from receiver.recovery.gibbs import fit_snrs, sample_posterior
from receiver.recovery.linear_model import linearise
from receiver.recovery.noise.quiet import LEAST_ERROR
from receiver.recovery.unmixed import Floor
from receiver.status import Status

# The chain must be able to visit a state that the beliefs think very unlikely.
_LEAST_PRIOR = 0.007
# Signals in every channel lift the noise by at least this share of the weakest SNR.
_LEAST_DENSE_RISE = 0.3
# The prior odds of dense occupancy; and its posterior at which no idle call is left to make.
_DENSE_ODDS, _OVERLOADED = 1e-3, 0.05
# Standard deviations that chance does not reach in any run.
_MISFIT_SIGMAS = 6.0


def dense_margin(branches: int, misfit: Floats | float) -> Floats:
    """The nats that a fit may spend on its signals before dense occupancy explains as much.

    Under that, each of the K^2 whitened covariances has `misfit` times its sampling variance.
    """
    return np.asarray(branches**2 / 2 * np.log(misfit) - math.log(_DENSE_ODDS))


def dense_misfit(size: Floats | int, snapshots: float) -> Floats | float:
    """That of L channels whose powers have a standard deviation of twice their mean."""
    return 1 + 4 * snapshots / size


class MixedFit(Struct, frozen=True):
    log_ratio: Floats
    #: The chance that a signal of the weakest SNR would have read as low as the channel did.
    tail: Floats
    #: Each channel's probability of being busy, its mean SNR, and one draw of all the SNRs.
    busy: Floats
    snr: Floats
    drawn_snr: Floats
    #: How far all the floors seem to have risen, as a share.
    floor_rise: float
    #: The linear model at the sample covariance.
    model: Floats


@dataclass(frozen=True, slots=True)
class MixedSolver:
    """`levels` are the SNRs that a signal may have, and `weakest` the one that is guaranteed."""

    levels: Floats
    weakest: float
    sweeps: int
    rng: np.random.Generator
    #: Replaces the search and the sampling; its answer is then only weighed.
    classic: Classic | None = None

    def fit(
        self,
        root: Complexes,
        snapshots: int,
        columns: Complexes,
        floor: Floor,
        belief: Floats,
        prior: Floats,
    ) -> MixedFit | Status:
        """The fit to the covariance with this lower Cholesky `root`, or why there is none.

        `columns` are the mixture's, scaled to the floor. `prior` is a distribution over `levels`.
        """
        branches, size = columns.shape
        # Each floor's own error spreads over the covariance much as fewer snapshots would.
        blur = floor.variance.sum() * (branches / size) ** 2 / min(size, branches**2)
        effective_size = 1 / (1 / snapshots + blur)
        # All floors share an error, as the gain drifts. Many weak signals must not pass for it.
        floor_error = LEAST_ERROR * max(self.levels.item(0), _LEAST_DENSE_RISE)

        model = at_sample = linearise(columns, root, effective_size)[0]
        allowed = np.ones(size)
        if self.classic:
            allowed = classic_support(self.classic, columns, root, snapshots)
        # Whitening by the sample covariance makes everything look about 2 K / M too low. Where
        # that matters, the first fit only serves to whiten a second.
        bias = 2 * branches / snapshots
        for extra in (bias, 0.0) if bias > 2 * floor_error else (bias,):
            start, sites = allowed.copy(), np.zeros((3, size + 1))
            fit_snrs(model.copy(), effective_size, floor_error**2 + extra**2, sites, start)
            model, all_idle = linearise(columns, root, effective_size, start)
        if math.isnan(all_idle):
            return Status.MODEL_MISMATCH

        idle = np.minimum(np.maximum(belief, _LEAST_PRIOR), 1 - _LEAST_PRIOR)
        log_odds, result = np.log(1 / idle - 1), np.zeros((7, size))
        evidence, rise = sample_posterior(
            model.copy(),
            effective_size,
            floor_error**2,
            start,
            log_odds,
            self.levels,
            prior,
            self.weakest,
            0 if self.classic else self.sweeps,
            int(self.rng.random() * 2**32),
            np.zeros((3, size + 1)),
            result,
        )
        if abs(rise) > _MISFIT_SIGMAS * floor_error:
            return Status.MODEL_MISMATCH
        margin = self._margin(at_sample, branches, effective_size)
        lead = all_idle + evidence + branches**2 / 2 + margin
        dense = 1 / (1 + math.exp(min(lead, CERTAIN)))
        if not dense < _OVERLOADED:
            best_fit = all_idle + start @ (model[-1, :size] - model[:size, :size] @ start / 2)
            # Bartlett's correction keeps the deviance near chi-squared when snapshots are few.
            correction = 1 - (2 * branches**2 - 1) / (6 * branches * snapshots)
            deviance = -2 * best_fit * correction
            fits = deviance < branches**2 + _MISFIT_SIGMAS * (2**0.5 * branches + 1)
            return Status.OVERLOADED if fits else Status.MODEL_MISMATCH
        busy, snr, drawn, tail = result[:4]
        busy += dense * (0.5 - busy)
        log_ratio = np.log((busy + 1e-300) / (1 + 1e-12 - busy)) - log_odds
        return MixedFit(log_ratio, tail, busy, snr, drawn, rise, at_sample)

    def _margin(self, model: Floats, branches: int, snapshots: float) -> float:
        """`model` is whitened by the sample covariance. Equal signals look like louder noise."""
        noise, rise = model.item(-2, -1), model.item(-1, -1) / model.item(-2, -1)
        margin = float(dense_margin(branches, dense_misfit(len(model) - 2, snapshots)))
        if rise < _LEAST_DENSE_RISE * self.levels.item(0):
            return margin
        misfit = (snapshots * branches - noise * (1 + rise) ** 2) / branches**2
        # Fitting the rise and the misfit costs a nat each.
        return min(margin, float(dense_margin(branches, max(misfit, 1.0))) + 2)
