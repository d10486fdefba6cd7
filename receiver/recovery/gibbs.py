"""Samples which channels are busy, with their SNRs integrated out.

It works on the linear model of `linear_model`. A present signal's SNR is free within a Gaussian
"site", and the model holds what the data still say given all sites: each channel's information on
the diagonal, and its score in the last row. Changing one site is a rank-one update. A channel then
looks like an energy detector with some gain and reading, whose exact likelihood is summed over the
prior of levels.

These kernels share a file because numba's cache misses a change to a callee in another. Those
that only other kernels call have no signature, so that start-up does not load them twice.
"""

# numba seeds and draws only through the legacy names.
# ruff: noqa: NPY002

import math

import numpy as np
from numba import njit

from policy.interfaces import Floats

#: Levels are SNRs this far apart, in nats: 1 dB.
LEVEL_STEP = math.log(10) / 10
# How far a signal's SNR may move to make room for another, in multiples of itself.
_FREEDOM = 0.7
# The search takes in a channel that improves the log-likelihood by this much.
_LEAST_FITTING_GAIN = 2.0
# Terms this many nats below the best are left out of sums.
_NEGLIGIBLE = 11.0
_BURN_IN, _LEAST_SWEEPS = 2, 5
# Each channel in doubt, summed as min(p, 1 - p), earns this many more sweeps.
_SWEEPS_A_DOUBT = 40
# More signals than expected raise the odds of yet more, as if this many had been seen before.
_COUNT_STRENGTH = 4.0

_FAST = {"contract", "reassoc", "arcp"}


@njit(cache=True, error_model="numpy", fastmath=_FAST)
def variance_log_ratio(scale: float, reading: float, snapshots: float) -> float:
    """The log-likelihood that Gaussian samples have `scale` times a variance, against once.

    `reading` is their mean power in units of that variance.
    """
    return snapshots * (reading * (1 - 1 / scale) - math.log(scale))


@njit(cache=True, error_model="numpy", fastmath=_FAST)
def _weigh_levels(
    gain: float,
    reading: float,
    snapshots: float,
    levels: Floats,
    prior: Floats,
    row: int,
    cut: float,
    draw: float,
) -> tuple[float, float, float]:
    """The log Bayes factor of a signal, the share of it from SNRs above `cut`, and a drawn SNR."""
    best = min(max((reading - 1) / gain, levels[0]), levels[-1])
    width = (1 + best * gain) / (gain * math.sqrt(snapshots))
    nearest = int(math.log(best / levels[0]) / LEVEL_STEP + 0.5) if best > levels[0] else 0
    if width < best * LEVEL_STEP / 2:
        # The likelihood is narrower than the grid: Laplace's approximation.
        if nearest:
            best = (reading - 1) / gain
        span = min(1.0, 2.5 * width / (best * LEVEL_STEP)) if nearest else 1.0
        peak = variance_log_ratio(1 + best * gain, reading, snapshots)
        share = 0.5 * math.erfc((cut - best) / width / 2**0.5) if cut > levels[0] else 1.0
        return peak + math.log(prior[row, nearest] * span), share, best
    peak = variance_log_ratio(1 + levels[nearest] * gain, reading, snapshots)
    total = prior[row, nearest]
    counted, drawn = total * (levels[nearest] >= cut), levels[nearest]
    for direction, end in ((1, len(levels)), (-1, -1)):
        for j in range(nearest + direction, end, direction):
            fall = variance_log_ratio(1 + levels[j] * gain, reading, snapshots) - peak
            if fall < -_NEGLIGIBLE:
                break
            weight = prior[row, j] * math.exp(fall)
            # One uniform serves every step of the draw, stretched back to [0, 1) each time.
            draw *= total + weight
            if draw < weight:
                drawn, draw = levels[j], draw / weight
            else:
                draw = (draw - weight) / total
            total += weight
            counted += weight * (levels[j] >= cut)
    return peak + math.log(total), counted / total, drawn


@njit(cache=True, error_model="numpy", fastmath=_FAST)
def _set_site(model: Floats, sites: Floats, i: int, mean: float, variance: float) -> float:
    """Returns the change in the log marginal likelihood. `sites` is rows of means and variances."""
    size = model.shape[1]
    shift, widening = mean - sites[0, i], variance - sites[1, i]
    sites[0, i], sites[1, i] = mean, variance
    information, score = model[i, i], model[size, i]
    change = shift * (score - information * shift / 2)
    score -= information * shift
    stretch = max(1 + widening * information, 1e-15)
    step = widening / stretch
    coupling = sites[2]
    for j in range(size):
        coupling[j] = model[i, j]
    for j in range(size + 1):
        weight = step * coupling[j] if j < size else shift + step * score
        for k in range(size):
            model[j, k] -= weight * coupling[k]
    return float(change + (step * score**2 - math.log(stretch)) / 2)


@njit(inline="always", cache=True, error_model="numpy", fastmath=_FAST)
def _without(model: Floats, sites: Floats, i: int, gone: int) -> tuple[float, float]:
    """Channel i's information and score if channel `gone` had no signal."""
    score = model[model.shape[1]]
    step = sites[1, gone] / max(1 - sites[1, gone] * model[gone, gone], 1e-15)
    information = max(model[i, i] + step * model[i, gone] ** 2, 1e-300)
    pull = step * score[gone] + sites[0, gone] * (1 + step * model[gone, gone])
    return information, score[i] + model[i, gone] * pull


@njit("f8[::1](f8[:, ::1], f8, f8, f8[::1])", cache=True, error_model="numpy", fastmath=_FAST)
def fit_snrs(model: Floats, snapshots: float, gain_variance: float, allowed: Floats) -> Floats:
    """Least squares over SNRs that are not negative. It is convex, so no start can mislead it.

    Only channels with a positive `allowed` take part. `model` is used up.
    """
    size = model.shape[1] - 1
    model *= snapshots
    loose = 16 * snapshots / np.diag(model[:-1])
    sites, score = np.zeros((3, size + 1)), model[size + 1]
    _set_site(model, sites, size, 0.0, gain_variance)
    for _ in range(4 * size):
        best, most, negative = -1, 2 * _LEAST_FITTING_GAIN, False
        for i in range(size):
            if sites[1, i]:
                if score[i] < 0:
                    information, alone = _without(model, sites, i, i)
                    if not negative or alone**2 / information > most:
                        best, most, negative = i, alone**2 / information, True
            elif (
                not negative and allowed[i] and score[i] > 0 and score[i] ** 2 > most * model[i, i]
            ):
                best, most = i, score[i] ** 2 / model[i, i]
        if best < 0:
            break
        _set_site(model, sites, best, 0.0, 0.0 if negative else loose[best])
    snr: Floats = np.maximum(sites[1, :size] * score[:size], 0)
    return snr


@njit(cache=True, error_model="numpy", fastmath=_FAST)
def _weigh_channel(
    information: float,
    score: float,
    whitened_at: float,
    snapshots: float,
    levels: Floats,
    prior: Floats,
    row: int,
    cut: float,
) -> tuple[float, float, float, float]:
    """As `_weigh_levels`, then how far the factor is below the best fit's likelihood."""
    gain = math.sqrt(information / snapshots)
    rest = max(1 - whitened_at * gain, 1e-13)
    reading = max(1 + score / information * gain / rest, 0.01)
    draw = np.random.random()
    factor, share, drawn = _weigh_levels(
        gain / rest, reading, snapshots, levels, prior, row, cut, draw
    )
    return factor, share, drawn, factor - snapshots * (reading - 1 - math.log(reading))


@njit(
    "Tuple((f8[:, ::1], f8, f8))"
    "(f8[:, ::1], f8, f8, f8[::1], f8[::1], f8[::1], f8[:, ::1], f8, i8, i8)",
    cache=True,
    error_model="numpy",
    fastmath=_FAST,
)
def sample_posterior(
    model: Floats,
    snapshots: float,
    gain_variance: float,
    start: Floats,
    log_odds: Floats,
    levels: Floats,
    prior: Floats,
    cut: float,
    most_sweeps: int,
    seed: int,
) -> tuple[Floats, float, float]:
    """Gibbs sampling from the SNRs `start`, at which `model` was whitened. `model` is used up.

    Returns three rows (each channel's probability of being busy, its mean SNR, and its SNR in the
    last sample), the log evidence against x = 0, and the common rise of the noise. With no sweeps
    allowed, the signals stay where `start` has them and are only weighed.
    """
    np.random.seed(seed)
    size = len(start)
    model *= snapshots
    sites, score = np.zeros((3, size + 1)), model[size + 1]
    fit = _set_site(model, sites, size, 0.0, gain_variance)
    count = 0
    for i in range(size):
        if start[i]:
            fit += _set_site(model, sites, i, start[i], (_FREEDOM * max(start[i], levels[0])) ** 2)
            count += 1
    expected = (1 / (1 + np.exp(-log_odds))).sum()
    result, moved_to = np.zeros((3, size)), np.zeros(size)
    candidates, draws = np.empty(size), np.empty(size)
    evidence = doubt = rise = 0.0
    sweep = kept = 0
    while sweep < _LEAST_SWEEPS or sweep < min(most_sweeps, _SWEEPS_A_DOUBT * doubt / kept):
        sweep += 1
        keep = sweep > _BURN_IN
        kept += keep
        costs = 0.0
        for i in range(size):
            was = sites[1, i] > 0
            information, alone = _without(model, sites, i, i)
            factor, share, drawn, below = _weigh_channel(
                information, alone, start[i], snapshots, levels, prior, i, cut
            )
            count_factor = max(1.0, (_COUNT_STRENGTH + count - was) / (_COUNT_STRENGTH + expected))
            against = math.exp(min(-factor - log_odds[i], 700.0)) / count_factor
            present = 1 / (1 + against)
            now = np.random.random() < present if most_sweeps else was
            if now and abs(drawn - sites[0, i]) > drawn * _FREEDOM / 4:
                fit += _set_site(model, sites, i, drawn, (_FREEDOM * drawn) ** 2)
            elif was and not now:
                fit += _set_site(model, sites, i, 0.0, 0.0)
            count += now - was
            result[2, i] = drawn * now
            if keep:
                result[0, i] += present * share
                result[1, i] += present * drawn
                doubt += min(present, 1 - present)
            if now:
                # Swap the site's Occam factor for the true prior's.
                stretch = 1 + sites[1, i] * information
                miss = (alone - sites[0, i] * information) ** 2 / information / stretch
                costs += log_odds[i] + below + (miss + math.log(stretch)) / 2
            costs += math.log1p(against) if now else math.log1p(1 / against)
        if keep:
            evidence += fit + costs
            rise += gain_variance * score[size]

        # Each signal may also move to another channel in one step, which no single flip can do.
        for gone in range(size):
            if not sites[1, gone]:
                continue
            information, alone = _without(model, sites, gone, gone)
            to_beat = alone**2 / information / 2
            top, contested = -np.inf, False
            for i in range(size):
                candidates[i] = -np.inf
                if i == gone or not sites[1, i]:
                    information, alone = _without(model, sites, i, gone)
                    if alone > 0 and alone**2 > 2 * information * (to_beat - _NEGLIGIBLE):
                        candidates[i] = alone**2 / information / 2
                        contested = contested or i != gone
            if not contested or candidates[gone] < 0:
                continue
            for i in range(size):
                if candidates[i] < 0:
                    continue
                information, alone = _without(model, sites, i, gone)
                _, _, draws[i], below = _weigh_channel(
                    information, alone, start[i], snapshots, levels, prior, i, cut
                )
                candidates[i] += below + log_odds[i]
                top = max(top, candidates[i])
            total = 0.0
            for i in range(size):
                candidates[i] = math.exp(candidates[i] - top) if candidates[i] > top - 30 else 0.0
                total += candidates[i]
            draw, chosen = np.random.random() * total, gone
            for i in range(size):
                if candidates[i]:
                    moved_to[i] += keep * (draws[i] >= cut) * candidates[i] / total
                    chosen = i if draw >= 0 else chosen
                    draw -= candidates[i]
            if chosen != gone and most_sweeps:
                drawn = draws[chosen]
                fit += _set_site(model, sites, chosen, drawn, (_FREEDOM * drawn) ** 2)
                fit += _set_site(model, sites, gone, 0.0, 0.0)
                doubt += keep
    for i in range(size):
        result[0, i] = max(result[0, i], min(moved_to[i], 0.5 * kept)) / kept
        result[1, i] /= kept
    return result, evidence / kept - np.log1p(np.exp(log_odds)).sum(), rise / kept
