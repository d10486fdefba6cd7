"""Decodes a mixed slot from the covariance of its branches.

A solver says which channels are busy. It is not trusted to say which are idle: the sampler
leans on a prior of mostly strong signals, and any solver can be stuck. So each channel must
also pass a test against the weakest signal that counts as busy, with every likely transmitter's
power and the noise floors free to move and hide it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from policy.belief import CERTAIN
from policy.interfaces import Complexes, Floats
from receiver.recovery.noise_floor import Floor
from receiver.recovery.sampler import variance_log_ratio
from receiver.status import Status

# From columns whitened by the sample covariance, and each channel's noise, weakest power and
# prior log odds, and the snapshot count: each channel's probability of being busy, and its power.
Solver = Callable[[Complexes, Floats, Floats, Floats, int], tuple[Floats, Floats]]

# A solver that never doubts "busy" shows only that the odds are longer than this.
_LONGEST_ODDS = 64
# The chain must be able to visit a state that the beliefs think very unlikely.
_MOST_LOG_ODDS = 4.0
# How far a transmitter's power may move to hide another, in multiples of itself.
_POWER_FREEDOM = 3.0
# The relative error that all floors share, as when the gain drifts between surveys.
_COMMON_FLOOR_ERROR = 0.03
# Standard deviations of the deviance beyond which the model does not fit.
_MISFIT_SIGMAS = 6.0


@dataclass(frozen=True, slots=True)
class MixedFit:
    log_ratio: Floats
    signal_power: Floats
    #: Each channel's SNR at the detector, for an SNR of 1 at the antenna.
    gain: Floats
    busy_count: float


def fit_mixed(
    samples: Complexes,
    mixture: Complexes,
    floor: Floor,
    belief: Floats,
    weakest_snr: float,
    solver: Solver,
) -> MixedFit | Status:
    """The fit, or why there is none."""
    snapshots, branches = samples.shape
    if snapshots <= branches:
        return Status.OVERLOADED
    noise = floor.level
    log_odds = np.log((1 + 1e-9 - belief) / (1e-9 + belief)).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    try:
        root = np.linalg.cholesky(samples.T @ samples.conj() / snapshots)
        whitened = np.linalg.solve(root, mixture)
        # Signals too weak to count as busy are still there, and must be modelled.
        lowest = noise * min(weakest_snr, 1)
        busy, power = solver(whitened, noise, lowest, log_odds, snapshots)
        model_root = np.linalg.cholesky((whitened * (noise + power)) @ whitened.conj().T)
    except np.linalg.LinAlgError:
        return Status.MODEL_MISMATCH
    # With no direction left to noise alone, other sets of channels explain the data as well.
    if busy.sum() > branches - 0.5:
        return Status.OVERLOADED

    spread = _POWER_FREEDOM * np.maximum(power, busy * lowest) / np.sqrt(busy + 1e-9)
    nuisance = np.column_stack(
        [np.diag(np.sqrt(spread**2 + floor.variance * noise**2)), _COMMON_FLOOR_ERROR * noise]
    )
    score, information, deviance = _profile(whitened, model_root, nuisance, snapshots)
    # Bartlett's correction keeps the deviance near chi-squared when snapshots are few.
    deviance *= 1 - (2 * branches**2 - 1) / (6 * branches * snapshots)
    if not deviance < branches**2 + _MISFIT_SIGMAS * (2**0.5 * branches + 1):
        return Status.MODEL_MISMATCH

    # Each channel now looks like an energy detector with this gain and this reading.
    q = np.sqrt(np.maximum(information * noise**2 / snapshots, 1e-18))
    measured = 1 + (score + information * power) * noise / (snapshots * q)
    against_weakest = variance_log_ratio(
        1 + weakest_snr * q, measured, np.full(len(q), float(snapshots))
    )
    counted = busy * (power >= busy * noise * (weakest_snr - 1) / 2)
    sampled = np.log((counted + 1e-300) / (1 - counted + 1 / _LONGEST_ODDS)) - log_odds
    log_ratio = np.maximum(against_weakest, sampled).clip(-CERTAIN, CERTAIN)
    return MixedFit(log_ratio, power, q, float(busy.sum()))


def _profile(
    whitened: Complexes, model_root: Complexes, nuisance: Floats, snapshots: int
) -> tuple[Floats, Floats, float]:
    """Each power's score and Fisher information, and the deviance, with nuisances integrated out.

    Each column of `nuisance` is one standard deviation of a way in which the powers may be off.
    """
    unmodel = np.linalg.inv(model_root)
    columns = unmodel @ whitened
    gram = columns.conj().T @ columns
    fisher = snapshots * np.abs(gram) ** 2
    score = snapshots * (
        (np.abs(unmodel.conj().T @ columns) ** 2).sum(axis=0) - gram.diagonal().real
    )
    divergence = (
        (np.abs(unmodel) ** 2).sum() + 2 * np.log(model_root.diagonal().real).sum() - len(unmodel)
    )

    coupling = nuisance.T @ fisher
    precision = np.eye(len(coupling)) + coupling @ nuisance
    pull = nuisance.T @ score
    solved = np.linalg.solve(precision, np.column_stack([coupling, pull]))
    shift = solved[:, -1]
    information = fisher.diagonal() - (coupling * solved[:, :-1]).sum(axis=0)
    return score - shift @ coupling, information, float(2 * snapshots * divergence - pull @ shift)
