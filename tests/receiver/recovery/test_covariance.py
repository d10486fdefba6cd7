from functools import partial

import numpy as np
import pytest

from channel_emulator.signals import branch_samples
from policy.belief import CERTAIN
from policy.mixture import SpreadMixtures
from receiver import Status
from receiver.recovery.covariance import energy_log_ratio
from receiver.recovery.mixed import fit_mixed
from receiver.recovery.noise_floor import Floor
from receiver.recovery.sampler import SPAN, sample_posterior
from receiver.recovery.verdict import judge
from tests.support import noise, receive


def unit_floor(size):
    return Floor(np.ones(size), np.zeros(size))


def integrate_posterior(mixture, covariance, snapshots, prior_busy):
    """P(busy) for three channels, by summing the likelihood over a grid of their powers."""
    steps = 90
    span = np.log(300)
    levels = np.concatenate([[0], np.exp((np.arange(steps) + 0.5) / steps * span)])
    prior = np.concatenate([[1 - prior_busy], np.full(steps, prior_busy * span / SPAN / steps)])
    grid = np.indices((steps + 1,) * 3).reshape(3, -1).T
    models = np.einsum("ki,gi,li->gkl", mixture, 1 + levels[grid], mixture.conj())
    fit = (
        np.einsum("gkl,lk->g", np.linalg.inv(models), covariance).real
        + np.linalg.slogdet(models)[1]
    )
    weight = np.exp(-snapshots * (fit - fit.min())) * prior[grid].prod(axis=1)
    return weight @ (grid > 0) / weight.sum(), weight @ levels[grid] / weight.sum()


def test_the_sampler_matches_the_integrated_posterior(rng):
    mixture, snapshots = noise(rng, 2, 3), 12
    covariance = (mixture * [1.8, 2.0, 1.5]) @ mixture.conj().T
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), mixture)
    busy, power = sample_posterior(
        whitened, np.ones(3), np.ones(3), np.zeros(3), snapshots, rng, 400000
    )
    expected_busy, expected_power = integrate_posterior(mixture, covariance, snapshots, 0.5)
    assert ((expected_busy > 0.05) & (expected_busy < 0.95)).all()
    assert busy == pytest.approx(expected_busy, abs=0.01)
    assert power == pytest.approx(expected_power, rel=0.05)


def fit(rng, snr, belief=0.9, gain=1.0, branches=4):
    mixture = SpreadMixtures(branches, rng).draw(len(snr))
    samples = branch_samples(np.array(snr, float), mixture, 1024, True, rng) * gain**0.5
    return fit_mixed(
        samples,
        mixture,
        unit_floor(len(snr)),
        np.full(len(snr), belief),
        1.0,
        partial(sample_posterior, rng=rng),
    )


@pytest.mark.parametrize("loud", [10, 1e3, 1e6])
def test_a_loud_signal_does_not_hide_the_weakest(rng, loud):
    fits = [fit(rng, [loud, 1, 0, 0, 0, 0, 0, 0], belief=0.999) for _ in range(60)]
    log_ratios = np.array([result.log_ratio for result in fits])
    assert (log_ratios[:, 0] > 2).all()
    assert (log_ratios[:, 1] > -2).all()
    assert (log_ratios[:, 2:] < -2).mean() > 0.9
    assert np.median([result.signal_power[0] for result in fits]) == pytest.approx(loud, rel=0.05)


def test_the_prior_moves_an_uncertain_answer(rng):
    counts = [
        sum(fit(rng, [0.4] + [0] * 11, belief).busy_count for _ in range(50))
        for belief in (0.98, 0.8)
    ]
    assert counts[0] < counts[1]


@pytest.mark.parametrize("snr", [1, 10, 1e4])
def test_a_full_band_is_an_overload_even_against_the_prior(rng, snr):
    assert {fit(rng, [snr] * 20, belief=0.999) for _ in range(30)} <= {
        Status.OVERLOADED,
        Status.MODEL_MISMATCH,
    }


def test_a_fallen_floor_does_not_fit(rng):
    assert fit(rng, [0] * 12, gain=0.5) is Status.MODEL_MISMATCH


def test_the_energy_detector_is_the_gamma_likelihood_ratio():
    from scipy.stats import gamma

    power = np.linspace(0.5, 3, 20)
    expected = gamma.logpdf(power, 32, scale=2 / 32) - gamma.logpdf(power, 32, scale=1 / 32)
    assert energy_log_ratio(power, unit_floor(20), 32, 1.0) == pytest.approx(expected)


def test_a_confident_prior_alone_is_not_idle():
    belief, log_ratio = (
        np.array([0.9999, 0.9999, 0.5, 0.5, 0.0001]),
        np.array([0, -3, -3, CERTAIN, 0]),
    )
    _, idle, busy = judge(np.arange(5), belief, log_ratio, 0.01)
    assert (idle.tolist(), busy.tolist()) == ([1], [3])


@pytest.mark.parametrize("branches", [1, 4, 8, 32])
@pytest.mark.parametrize(("snr", "snapshots"), [("0:0", 1024), ("0:60", 128), ("5:20", 16)])
@pytest.mark.parametrize("occupancy", [0.05, 0.3, 0.7])
def test_idle_calls_are_safe_from_the_first_slot(occupancy, snr, snapshots, branches):
    chain = {"p00": 1 - occupancy / 2, "p10": (1 - occupancy) / 2}
    _, receiver = receive(
        channels=32, branches=branches, snr=snr, snapshots=snapshots, slots=600, **chain
    )
    score = receiver.summary.score
    assert score.false_idle_rate <= 0.01
    assert score.miss_rate <= 0.05
    assert score.throughput > 0


def test_the_default_run_beats_the_noiseless_paper():
    assert receive(slots=600)[1].summary.score.throughput > 1.3 * 16.8


def test_min_snr_sets_what_counts_as_busy():
    def calls_on_busy(snr, min_snr):
        decisions, _ = receive(channels=16, branches=16, snr=snr, min_snr=min_snr, slots=200)
        pairs = [(c in d.busy, c in d.idle) for d in decisions[50:] for c in d.truth]
        return np.mean(pairs, axis=0).round(1).tolist()

    assert receive(snr="0:0", min_snr=10, slots=200)[1].summary.busy_per_slot < 0.01
    assert calls_on_busy("5:5", 10) == [0, 1]
    assert calls_on_busy("10:10", 10) == [1, 0]
    assert calls_on_busy("-3:-3", -3) == [1, 0]
