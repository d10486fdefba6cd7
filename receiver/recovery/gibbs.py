"""Samples which channels are busy, with their SNRs integrated out.

It works on the linear model of `linear_model`. A present signal's SNR is free within a Gaussian
"site", and the model holds what the data still say given all sites: each channel's information on
the diagonal, and its score in the last row. Changing one site is a rank-one update. A channel then
looks like an energy detector with some gain and reading, whose exact likelihood is summed over the
prior of levels.

These kernels share a file because numba's cache misses a change to a callee in another.
"""

# numba seeds and draws only through the legacy names.
# ruff: noqa: NPY002

import math

import numpy as np

from policy.compiling import inner, kernel
from policy.interfaces import Floats

#: Levels are SNRs this far apart, in nats: 1 dB.
LEVEL_STEP = math.log(10) / 10
# How far a signal's SNR may move to make room for another, in multiples of itself.
_FREEDOM = 0.7
# The search takes in a channel that improves the log-likelihood by this much.
_LEAST_FITTING_GAIN = 2.0
# Terms this many nats below the best are left out of sums.
_NEGLIGIBLE = 11.0
# The chain starts from the least-squares fit, so two sweeps settle it.
_BURN_IN = 2
# More signals than expected raise the odds of yet more, as if this many had been seen before.
_COUNT_STRENGTH = 4.0

#: When only strong signals count as busy, those down to this share of the weakest do too.
BUSY_FROM = 0.7

# Its exponential, and the reciprocal of that, are still normal floats.
_LARGEST_EXPONENT = 600.0


@inner
def _log_ratio(scale: float, reading: float, snapshots: float) -> float:
    """The log-likelihood that Gaussian samples have `scale` times a variance, against once.

    `reading` is their mean power in units of that variance.
    """
    return snapshots * (reading * (1 - 1 / scale) - math.log(scale))


@inner
def _weigh_levels(
    gain: float, reading: float, snapshots: float, levels: Floats, prior: Floats, cut: float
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
        peak = _log_ratio(1 + best * gain, reading, snapshots)
        return peak + math.log(prior[nearest] * span), 1.0 * (best >= cut), best
    peak = _log_ratio(1 + levels[nearest] * gain, reading, snapshots)
    total, draw = prior[nearest], np.random.random()
    counted, drawn = total * (levels[nearest] >= cut), levels[nearest]
    for direction, end in ((1, len(levels)), (-1, -1)):
        for j in range(nearest + direction, end, direction):
            fall = _log_ratio(1 + levels[j] * gain, reading, snapshots) - peak
            if fall < -_NEGLIGIBLE:
                break
            weight = prior[j] * math.exp(fall)
            # One uniform serves every step of the draw, stretched back to [0, 1) each time.
            draw *= total + weight
            if draw < weight:
                drawn, draw = levels[j], draw / weight
            else:
                draw = (draw - weight) / total
            total += weight
            counted += weight * (levels[j] >= cut)
    return peak + math.log(total), counted / total, drawn


@inner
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


@inner
def _without(model: Floats, sites: Floats, i: int, gone: int) -> tuple[float, float]:
    """Channel i's information and score if channel `gone` had no signal."""
    score = model[model.shape[1]]
    step = sites[1, gone] / max(1 - sites[1, gone] * model[gone, gone], 1e-15)
    information = max(model[i, i] + step * model[i, gone] ** 2, 1e-300)
    pull = step * score[gone] + sites[0, gone] * (1 + step * model[gone, gone])
    return information, score[i] + model[i, gone] * pull


@kernel
def fit_snrs(
    model: Floats, snapshots: float, gain_variance: float, sites: Floats, snr: Floats
) -> None:
    """Least squares over SNRs that are not negative. It is convex, so no start can mislead it.

    It fills in `snr`, for the channels where that starts at 1 and not 0. `model` and the zeros in
    `sites` are used up.
    """
    size = model.shape[1] - 1
    score = model[size + 1]
    for i in range(size):
        # A site as wide as four times the channel's whole reading leaves its SNR free.
        snr[i] *= 16 * snapshots / model[i, i]
    _set_site(model, sites, size, 0.0, gain_variance)
    for _ in range(4 * size):
        best, most, negative = -1, 2 * _LEAST_FITTING_GAIN, False
        for i in range(size):
            if sites[1, i]:
                if score[i] < 0:
                    information, alone = _without(model, sites, i, i)
                    if not negative or alone**2 / information > most:
                        best, most, negative = i, alone**2 / information, True
            elif not negative and snr[i] and score[i] > 0 and score[i] ** 2 > most * model[i, i]:
                best, most = i, score[i] ** 2 / model[i, i]
        if best < 0:
            break
        _set_site(model, sites, best, 0.0, 0.0 if negative else snr[best])
    for i in range(size):
        snr[i] = max(sites[1, i] * score[i], 0.0)


@inner
def _detector(
    information: float, score: float, whitened_at: float, snapshots: float
) -> tuple[float, float]:
    """The gain and the reading of the energy detector that has this information and score."""
    gain = math.sqrt(information / snapshots)
    gain /= max(1 - whitened_at * gain, 1e-13)
    return gain, max(1 + score / information * gain, 0.01)


@inner
def _move(
    model: Floats,
    sites: Floats,
    gone: int,
    snapshots: float,
    start: Floats,
    log_odds: Floats,
    levels: Floats,
    prior: Floats,
    chances: Floats,
) -> tuple[int, float]:
    """Draws a channel and an SNR for the signal in `gone`, and fills in each channel's chance."""
    information, alone = _without(model, sites, gone, gone)
    to_beat = alone**2 / information / 2
    chosen, level, total = gone, 0.0, 0.0
    for i in range(len(start)):
        chances[i] = 0.0
        if i == gone or not sites[1, i]:
            information, alone = _without(model, sites, i, gone)
            if alone > 0 and alone**2 > 2 * information * (to_beat - _NEGLIGIBLE):
                gain, reading = _detector(information, alone, start[i], snapshots)
                factor, _, drawn = _weigh_levels(gain, reading, snapshots, levels, prior, 0.0)
                factor -= _log_ratio(reading, reading, snapshots)
                lead = alone**2 / information / 2 - to_beat + factor + log_odds[i]
                chances[i] = math.exp(min(lead, _LARGEST_EXPONENT))
                total += chances[i]
                if np.random.random() * total < chances[i]:
                    chosen, level = i, drawn
    for i in range(len(start)):
        chances[i] /= max(total, 1e-300)
    return chosen, level


@kernel
def sample_posterior(
    model: Floats,
    snapshots: float,
    gain_variance: float,
    start: Floats,
    log_odds: Floats,
    levels: Floats,
    prior: Floats,
    weakest: float,
    sweeps: int,
    seed: int,
    sites: Floats,
    result: Floats,
) -> tuple[float, float]:
    """Gibbs sampling from the SNRs `start`, at which `model` was whitened. `model` is used up.

    Returns the log evidence against x = 0, and the common rise of the noise. `sites` and `result`
    start at zero. The first of the seven rows of that become each channel's probability of being
    busy, its mean SNR, its SNR in the last sample, and the chance that a signal of the `weakest`
    SNR would have read as low. With no sweeps, the signals stay where `start` has them.
    """
    np.random.seed(seed)
    size, cut = len(start), BUSY_FROM * weakest
    score = model[size + 1]
    fit = _set_site(model, sites, size, 0.0, gain_variance)
    count = expected = evidence = rise = 0.0
    for i in range(size):
        expected += 1 / (1 + math.exp(-log_odds[i]))
        if start[i]:
            fit += _set_site(model, sites, i, start[i], (_FREEDOM * max(start[i], levels[0])) ** 2)
            count += 1
    busy, mean, last, tail = result[0], result[1], result[2], result[3]
    weights, moved_to, chances = result[4], result[5], result[6]
    kept = max(sweeps, 1)
    for sweep in range(_BURN_IN + kept):
        keep, costs = sweep >= _BURN_IN, 0.0
        for i in range(size):
            was = sites[1, i] > 0
            information, alone = _without(model, sites, i, i)
            gain, reading = _detector(information, alone, start[i], snapshots)
            factor, share, drawn = _weigh_levels(gain, reading, snapshots, levels, prior, cut)
            count_factor = max(1.0, (_COUNT_STRENGTH + count - was) / (_COUNT_STRENGTH + expected))
            against = math.exp(min(-factor - log_odds[i], _LARGEST_EXPONENT)) / count_factor
            present = 1 / (1 + against)
            now = np.random.random() < present if sweeps else was
            if now and abs(drawn - sites[0, i]) > drawn * _FREEDOM / 4:
                fit += _set_site(model, sites, i, drawn, (_FREEDOM * drawn) ** 2)
            elif was and not now:
                fit += _set_site(model, sites, i, 0.0, 0.0)
            count += now - was
            last[i] = drawn * now
            if not keep:
                continue
            busy[i] += present * share
            mean[i] += present * drawn
            # The weight turns this sample of the others into one given the weakest signal here.
            scale = 1 + weakest * gain
            lead = _log_ratio(scale, reading, snapshots) - factor
            weight = present * math.exp(lead) + 1e-290
            weights[i] += weight
            # The square root of a Gamma variable is nearly Gaussian.
            tail[i] += weight * math.erfc((1 - math.sqrt(reading / scale)) * (2 * snapshots) ** 0.5)
            costs -= math.log(present if now else max(1 - present, 1e-15))
            if now:
                # Swap the site's Occam factor for the true prior's.
                stretch = 1 + sites[1, i] * information
                miss = (alone - sites[0, i] * information) ** 2 / information / stretch
                costs += log_odds[i] + factor - _log_ratio(reading, reading, snapshots)
                costs += (miss + math.log(stretch)) / 2
        if keep:
            evidence += fit + costs
            rise += gain_variance * score[size]

        # Each signal may also move to another channel in one step, which no single flip can do.
        for gone in range(size):
            if sites[1, gone]:
                to, drawn = _move(
                    model, sites, gone, snapshots, start, log_odds, levels, prior, chances
                )
                if keep and sites[0, gone] >= cut:
                    for i in range(size):
                        moved_to[i] += chances[i]
                if to != gone and sweeps:
                    fit += _set_site(model, sites, to, drawn, (_FREEDOM * drawn) ** 2)
                    fit += _set_site(model, sites, gone, 0.0, 0.0)
    for i in range(size):
        busy[i] = max(busy[i], min(moved_to[i], 0.5 * kept)) / kept
        mean[i] /= kept
        tail[i] /= 2 * weights[i]
        evidence -= kept * math.log1p(math.exp(log_odds[i]))
    return evidence / kept, rise / kept
