import numpy as np
import pytest

from channel_emulator.occupancy import MarkovOccupancy, Scene
from policy.belief import CERTAIN, KnownChainBelief, posterior_busy
from policy.interfaces import Chain, Evidence
from policy.learning import LearnedBelief


def test_exact_looks_follow_equations_3_and_7():
    tracker = KnownChainBelief(Chain(np.full(3, 0.9), np.full(3, 0.4)))
    assert tracker.belief == pytest.approx([0.8] * 3)
    tracker.update(np.array([0, 1]), np.array([-CERTAIN, CERTAIN]))
    assert tracker.belief == pytest.approx([0.9, 0.4, 0.8])
    tracker.update(np.array([0]), np.zeros(1))
    assert tracker.belief == pytest.approx([0.85, 0.6, 0.8])


def test_an_uncertain_look_follows_bayes_rule():
    assert posterior_busy(np.array([0.8]), np.log([4.0])) == pytest.approx([0.5])


def test_samples_overturn_a_certain_prior():
    assert posterior_busy(np.array([1.0, 0.0]), np.array([CERTAIN, -CERTAIN])) == pytest.approx(
        [1, 0]
    )


def watch(tracker, scene, slots, rng, share=1.0):
    occupancy = MarkovOccupancy(scene, rng)
    for _ in range(slots):
        busy = occupancy.advance() > 0
        seen = np.flatnonzero(rng.random(scene.channels) < share)
        tracker.update(seen, np.where(busy[seen], CERTAIN, -CERTAIN))


@pytest.mark.parametrize("share", [1.0, 0.5])
def test_each_channels_chain_is_learned(rng, share):
    p00, p10 = np.repeat([0.9, 0.6, 0.98], 8), np.repeat([0.4, 0.2, 0.1], 8)
    tracker = LearnedBelief(24)
    watch(tracker, Scene(24, p00, p10), 3000, rng, share)
    assert np.abs(tracker.chain.p00 - p00).mean() < 0.04
    assert np.abs(tracker.chain.p10 - p10).mean() < 0.06


def test_learning_follows_a_change(rng):
    tracker = LearnedBelief(16)
    watch(tracker, Scene(16, 0.98, 0.7), 2000, rng)
    watch(tracker, Scene(16, 0.45, 0.1), 300, rng)
    assert tracker.chain.p00.mean() == pytest.approx(0.45, abs=0.1)
    assert tracker.chain.p10.mean() == pytest.approx(0.1, abs=0.04)


def test_no_channel_is_ignored_for_ever():
    tracker, waits = LearnedBelief(4), np.zeros(4)
    for _ in range(3000):
        chosen = tracker.upper_index(tracker.belief).argmax()
        tracker.update(np.array([chosen]), np.array([CERTAIN if chosen else -CERTAIN]))
        waits += 1
        waits[chosen] = 0
        assert waits.max() < 64 * 4 + 4


def test_failures_in_a_row_mean_that_the_band_has_filled():
    tracker, belief, failure = LearnedBelief(30), np.full(30, 0.98), Evidence(np.zeros(30), 8)
    weights = [tracker.weigh(belief, failure).mean() for _ in range(3)]
    assert weights[0] < 0.1
    assert weights[2] > 3
    tracker.weigh(belief, Evidence(np.zeros(30)))
    assert tracker.weigh(belief, failure).mean() < 0.1


def test_channels_that_rest_are_believed_as_a_plain_filter_believes_them(rng):
    switching = np.array([0.001, 0.005, 0.02, 0.05, 0.1, 0.17, 0.27, 0.4, 0.55, 0.7, 0.85, 0.97])
    p00, p10 = np.repeat(1 - switching, 12), np.tile(switching, 12)
    fit, prior, idle = np.ones((12, 144)), np.full(144, 1 / 144), p10 / (1 - p00 + p10)
    flips = rng.random((1500, 12)) < np.repeat([0, 0.004, 0.2], 4)
    tracker, errors = LearnedBelief(12), []
    for busy in (flips.cumsum(axis=0) + np.arange(12)) % 2:
        log_ratio = np.where(busy, 20.0, -6.0) * (rng.random(12) < 0.998)
        tracker.update(np.arange(12), log_ratio)
        likelihood = idle + (1 - idle) * np.exp(log_ratio)[:, None]
        fit, idle = fit * likelihood, p10 + idle / likelihood * (p00 - p10)
        fit = 2e-4 + (1 - 2e-4) * fit / (fit @ prior)[:, None]
        errors.append(tracker.belief - (fit * idle) @ prior)
        prior = (fit.sum(axis=0) * prior + 1 / 144) / 13
    assert abs(np.array(errors[:64])).max() < 1e-5
    assert 1e-6 < abs(np.array(errors)).mean() < 5e-4
