import itertools

import numpy as np
import pytest
from scipy.special import logsumexp

from channel_emulator.signals import branch_samples
from policy.mixture import spread_frame
from receiver import Status
from receiver.recovery import bursts
from receiver.recovery.gibbs import fit_snrs
from receiver.recovery.levels import LevelPrior
from receiver.recovery.linear_model import linearise
from receiver.recovery.mixed import MixedSolver
from receiver.recovery.unmixed import Floor
from tests.support import noise

SNRS = LevelPrior(1, 1.0).snrs


def levels_between(low_db, high_db):
    decibels = np.arange(len(SNRS))
    weights = ((decibels >= low_db) & (decibels <= high_db)) + 1e-12
    return weights / weights.sum()


def log_likelihood(columns, covariance, snr):
    """Of one snapshot, for each row of `snr`, against a perfect fit."""
    models = np.einsum("ki,gi,li->gkl", columns, 1 + np.atleast_2d(snr), columns.conj())
    whitened = np.linalg.solve(models, covariance)
    return np.linalg.slogdet(whitened)[1] - np.einsum("gkk->g", whitened).real + len(columns)


def covariance_of(samples):
    return samples.T @ samples.conj() / len(samples)


def fit(
    rng, snr, belief=0.9, gain=1.0, branches=4, prior=None, snapshots=1024, samples=None, sweeps=8
):
    size, mixture = len(snr), spread_frame(branches, len(snr))
    if samples is None:
        samples = branch_samples(np.array(snr, float), mixture, snapshots, True, rng) * gain**0.5
    return MixedSolver(SNRS, 1.0, sweeps, rng).fit(
        np.linalg.cholesky(covariance_of(samples)),
        snapshots,
        mixture,
        Floor(np.ones(size), np.zeros(size)),
        np.full(size, belief),
        levels_between(0, 70) if prior is None else prior,
    )


def test_the_linear_model_follows_the_exact_likelihood_nearby(rng):
    columns, snr = noise(rng, 4, 10), np.array([3, 0, 0, 1e5, 0, 0, 20, 0, 0, 0.0])
    covariance = covariance_of(branch_samples(snr, columns, 20000, True, rng))
    model, all_idle = linearise(columns, np.linalg.cholesky(covariance), 1.0, snr)
    for nearby in snr + 0.02 * (1 + snr) * rng.normal(size=(5, 10)):
        quadratic = all_idle + nearby @ (model[-1, :10] - model[:10, :10] @ nearby / 2)
        assert quadratic == pytest.approx(log_likelihood(columns, covariance, nearby)[0], rel=0.1)


def test_least_squares_finds_more_signals_than_branches(rng):
    columns, snr = spread_frame(8, 56), np.zeros(56)
    snr[rng.permutation(56)[:16]] = 10 ** rng.uniform(0.5, 2, 16)
    covariance = (columns * (1 + snr)) @ columns.conj().T
    model, _ = linearise(columns, np.linalg.cholesky(covariance), 1e6)
    fit_snrs(model, 1e6, 1e-6, np.zeros((3, 57)), fitted := np.ones(56))
    assert fitted == pytest.approx(snr, abs=0.05)


def test_the_sampler_is_close_to_the_enumerated_posterior(rng):
    """Five channels in two branches, each idle or at 0 to 5 dB: 16,807 states."""
    columns, prior, snapshots = spread_frame(2, 5), levels_between(0, 5), 48
    states = np.array(list(itertools.product([0, *SNRS[:6]], repeat=5)))
    log_prior = np.where(states > 0, np.log(0.15 / 6), np.log(0.85)).sum(axis=1)
    pairs = []
    for snr in states[rng.choice(len(states), 60, p=np.exp(log_prior))]:
        samples = branch_samples(snr, columns, snapshots, True, rng)
        weights = snapshots * log_likelihood(columns, covariance_of(samples), states) + log_prior
        exact = np.exp(weights - logsumexp(weights)) @ (states > 0)
        result = fit(
            rng, snr, 0.85, branches=2, prior=prior, snapshots=snapshots, samples=samples, sweeps=64
        )
        if not isinstance(result, Status):
            pairs += zip(exact, 1 / (1 + np.exp(-result.log_ratio) * 0.85 / 0.15), strict=True)
    exact, sampled = np.array(pairs).T
    assert ((exact > 0.05) & (exact < 0.95)).sum() > 20
    assert np.abs(exact - sampled).mean() < 0.04
    assert exact[sampled < 0.01].mean() < 0.005


def test_twice_as_many_signals_as_branches_are_resolved(rng):
    snr = np.tile([20.0, 0, 0], 16)
    for _ in range(10):
        result = fit(rng, snr, 2 / 3, branches=8, prior=levels_between(5, 20))
        assert result.log_ratio[snr > 0].min() > 5
        assert (result.log_ratio[snr == 0] < -2).mean() > 0.8


@pytest.mark.parametrize("loud", [10, 1e3, 1e6])
def test_a_loud_signal_does_not_hide_the_weakest(rng, loud):
    fits = [fit(rng, [loud, 1, 0, 0, 0, 0, 0, 0], belief=0.999) for _ in range(60)]
    log_ratios = np.array([result.log_ratio for result in fits])
    assert (log_ratios[:, :2] > 2).all()
    assert (log_ratios[:, 2:] < -2).mean() > 0.9
    assert np.median([result.snr[0] for result in fits]) == pytest.approx(loud, rel=0.05)


def test_where_loud_signals_fill_every_branch_nothing_is_known_of_weak_ones(rng):
    result = fit(rng, [1e6] * 4 + [0] * 4, 0.5, prior=levels_between(0, 60))
    # Four of sixty dB below the loud ones are within sight, and more than half are not.
    assert result.log_ratio[4:].min() > np.log(0.5)


@pytest.mark.parametrize("snr", [1, 10, 1e4])
@pytest.mark.parametrize(("branches", "size"), [(4, 24), (16, 17)])
def test_a_full_band_is_never_idle_even_against_the_prior(rng, snr, branches, size):
    for _ in range(20):
        result = fit(rng, [snr] * size, belief=0.999, branches=branches, snapshots=256)
        assert isinstance(result, Status) or result.log_ratio.min() > -2


def test_a_fallen_floor_does_not_fit(rng):
    assert fit(rng, [0] * 12, gain=0.5) is Status.MODEL_MISMATCH


def test_a_signal_through_an_unknown_column_does_not_fit(rng):
    samples = branch_samples(np.zeros(12), spread_frame(4, 12), 1024, True, rng)
    samples += 10 * noise(rng, 1024, 1) * noise(rng, 1, 4)
    assert fit(rng, [0] * 12, samples=samples) is Status.MODEL_MISMATCH


@pytest.mark.parametrize(("branches", "size", "snapshots"), [(8, 56, 1024), (4, 12, 64)])
def test_the_tail_is_a_p_value_even_if_all_signals_are_believed_loud(
    rng, branches, size, snapshots
):
    tails = []
    for _ in range(500):
        snr = (rng.random(size) < 0.1) * 10 ** rng.uniform(1, 2, size)
        snr[faint := rng.integers(size)] = 1
        prior = levels_between(10, 20)
        result = fit(rng, snr, branches=branches, prior=prior, snapshots=snapshots)
        tails += [] if isinstance(result, Status) else [result.tail[faint]]
    for level in (0.1, 0.5):
        sigma = (level * (1 - level) / len(tails)) ** 0.5
        assert np.mean(np.array(tails) < level) == pytest.approx(level, abs=3 * sigma + 0.02)


def test_a_transmitter_that_never_stops_cannot_teach_that_all_are_loud():
    steady, fresh = LevelPrior(64, 1.0), LevelPrior(64, 1.0)
    for turn in range(640):
        steady.record(np.array([3]), np.array([1e3]), np.array([1e-3]))
        fresh.record(np.array([turn % 64]), np.array([1e3]), np.array([0.9]))
    assert steady.prior()[0] > 0.5
    assert fresh.prior()[30] > 0.9
    assert fresh.prior().sum() == pytest.approx(1)


def bursting(rng, snapshots, *signals):
    """Each signal is its channels, its SNR while it lasts, and its snapshots."""
    columns, sources = spread_frame(8, 32), noise(rng, snapshots, 32).astype(complex)
    for channels, snr, when in signals:
        sources[when, channels] *= (1 + snr) ** 0.5
    samples = sources @ columns.T
    products = bursts.block_products(samples)
    root = bursts.covariance_root(products, snapshots)
    assert root @ root.conj().T == pytest.approx(covariance_of(samples))
    busy = (np.abs(sources) ** 2).mean(axis=0) > 2
    model, _ = linearise(columns, root, 1.0)
    return bursts.bursting(products, snapshots, columns, root, model, busy)


@pytest.mark.parametrize("snapshots", [1000, 1024])
def test_a_burst_under_the_weakest_mean_snr_shows_in_its_beam(rng, snapshots):
    for first in [*rng.integers(snapshots - 30, size=10), snapshots - 30]:
        assert bursting(rng, snapshots, (5, 16, slice(first, first + 30)))[5]
        assert bursting(rng, snapshots, (slice(None), 16, slice(first, first + 4))).all()


@pytest.mark.parametrize("snapshots", [20, 100, 1024])
def test_a_loud_burst_leaves_other_channels_steady(rng, snapshots):
    loud = (3, 1e4, slice(snapshots // 8)), (20, 100, slice(snapshots // 2, None))
    assert np.mean([bursting(rng, snapshots, *loud) for _ in range(40)]) < 0.03
