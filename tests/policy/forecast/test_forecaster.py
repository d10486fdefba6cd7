"""The forecast, on traffic whose best possible forecast is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit

from policy import lanes
from policy.belief import CERTAIN
from policy.forecast import predictor
from policy.forecast.forecaster import Forecaster
from policy.forecast.grants import Grants
from tests.forecast_support import follow, grant_shares, log_loss_bits, trace_of


def entropy_bits(p):
    return -p * np.log2(p) - (1 - p) * np.log2(1 - p)


def bursts(starts, length, slots):
    busy = np.zeros((slots, 1), bool)
    for start in starts:
        busy[int(start) : int(np.ceil(start + length))] = True
    return busy


def test_the_vector_logarithm_matches_numpys(rng):
    values = np.exp(rng.uniform(-25, 25, 100)).astype(np.float32)
    expected = np.log(values)

    @njit
    def take_logarithms(values):
        lanes.store(values, (0,), predictor._logarithm(lanes.load(values, (0,), 100)))

    take_logarithms(values)
    np.testing.assert_allclose(values, expected, atol=1e-4)


def test_on_a_chain_the_loss_is_within_two_percent_of_the_true_chains():
    busy = trace_of("markov", 11, 3000, 32)
    assert log_loss_bits(follow(busy)[0], busy) < 1.02 * log_loss_bits(
        np.where(busy, 0.4, 0.9), busy
    )


@settings(max_examples=10)
@given(st.floats(6, 300), st.floats(0, 1))
def test_any_period_is_found(period, phase):
    busy = bursts((np.arange(40) + phase) * period, 1.5, int(40 * period))
    found = follow(busy)[2].forecaster.history["period"][0]
    # A small multiple may fit the slots exactly, and predicts as well.
    assert found / period == pytest.approx(np.clip(round(found / period), 1, 5), abs=0.01)


def test_a_period_that_drifts_by_a_twentieth_is_followed():
    busy = bursts(np.linspace(60, 63, 150).cumsum(), 2, 9200)
    share, collided = grant_shares(follow(busy)[1], busy)
    assert share > 0.8
    assert collided < 0.002


def test_a_gap_of_fixed_length_is_learned_though_the_bursts_are_random(rng):
    lengths = rng.geometric(0.2, 600)
    busy = np.concatenate([[True] * n + [False] * 15 for n in lengths])[:, None]
    best_bits = busy.mean() * entropy_bits(0.2)
    assert log_loss_bits(follow(busy)[0], busy) < 1.15 * best_bits


def test_a_hopping_sequence_is_learned_though_its_dwells_are_random(rng):
    order = np.tile(rng.permutation(12), 60)
    busy = np.eye(12, dtype=bool)[order.repeat(rng.geometric(0.15, len(order)))]
    share, collided = grant_shares(follow(busy)[1], busy)
    # Of 11 idle channels, only the next in the sequence is at risk.
    assert 0.8 < share < 10.05 / 11
    assert collided < 0.001


def test_a_daily_cycle_is_learned_from_sparse_observations(rng):
    hour = np.arange(16 * 288) % 288 / 12
    chance = np.where((hour >= 8) & (hour < 20), 0.8, 0.05)[:, None]
    busy = rng.random((len(hour), 8)) < chance
    seen = rng.random(busy.shape) < 0.1
    # One channel is always observed, so that no slot is lost.
    seen[:, 0] = True
    told, misled = (
        log_loss_bits(follow(busy, seen=seen, slot_s=slot_s)[0][:, 1:], busy[:, 1:])
        for slot_s in (300, 211)
    )
    assert told < 1.25 * entropy_bits(chance).mean() < misled


def test_schedules_are_kept_by_time_when_slots_are_lost(rng):
    busy = trace_of("beacons", 12, 6000)
    seen = np.broadcast_to((rng.random(1200) < 0.6).repeat(5)[:, None], busy.shape)
    share, collided = grant_shares(follow(busy, seen=seen)[1], busy)
    assert share > 0.8 * 0.6
    assert collided < 0.005


def test_uncertain_evidence_teaches_the_schedule(rng):
    busy, forecaster = trace_of("tdma", 13, 4000, 8), Forecaster(8, 0.01)
    # The exact log-likelihood ratio of a Gaussian reading that errs 7% of the time.
    evidence, belief = 4.5 * (2 * busy - 1) + 3 * rng.normal(size=busy.shape), []
    for row in evidence:
        forecaster.update(np.arange(8), row)
        belief.append(forecaster.belief)
    assert log_loss_bits(np.array(belief), busy) < 0.4 * entropy_bits(busy.mean())


def test_what_was_not_observed_teaches_nothing():
    forecaster = Forecaster(3, 0.01)
    for _ in range(300):
        forecaster.update(np.arange(3), np.zeros(3))
    assert not forecaster.predictor.counts.any()
    assert forecaster.belief == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(("weak_every", "most"), [(9999, 20), (25, 100)])
def test_a_still_channel_is_seldom_forecast_yet_answers_a_change_at_once(weak_every, most):
    forecaster, beliefs = Forecaster(1, 0.01), []
    for slot in range(2000):
        forecaster.update(np.array([0]), np.array([-CERTAIN if slot % weak_every else -0.5]))
        beliefs.append(forecaster._forecasts.chance[0])
    assert len(set(beliefs[1000:])) < most
    forecaster.update(np.array([0]), np.array([CERTAIN]))
    assert forecaster.belief[0] < 0.9


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([1, 3, 50]))
def test_any_clock_and_evidence_give_probabilities(seed, span):
    rng, time = np.random.default_rng(seed), 0.0
    grants = Grants(forecaster := Forecaster(5, 0.01), span, 0.3)
    for step in rng.choice([1, 0, -40, 0.6, 2.5, 1e7], 300, p=[0.8, 0.04, 0.01, 0.05, 0.09, 0.01]):
        sensed = np.flatnonzero(rng.random(5) < 0.8)
        evidence = rng.choice([-1e3, -3, 0, 0.1, 1e3], len(sensed), p=[0.7, 0.1, 0.05, 0.05, 0.1])
        grants.seek(time := time + step)
        forecaster.update(sensed, evidence)
        granted, risks = grants.grant(idle := sensed[evidence < -2])
        assert ((forecaster.belief > 0) & (forecaster.belief < 1)).all()
        assert set(granted) <= set(idle)
        assert ((risks > 0) & (risks <= 0.3)).all()
        assert (np.diff(risks) >= 0).all()
    assert len(grants._offers) <= 20


def test_a_decoder_that_is_surer_of_busy_channels_does_not_bias_the_forecast(rng):
    busy, forecaster = rng.random((1500, 16)) < 0.3, Forecaster(16, 0.01)
    # Half of the busy cells show for certain, and the rest look as every idle one does.
    evidence = np.where(busy & (rng.random(busy.shape) < 0.5), CERTAIN, np.log(0.5))
    beliefs = []
    for row in evidence:
        forecaster.update(np.arange(16), row)
        beliefs.append(forecaster.belief)
    assert np.mean(beliefs[750:]) == pytest.approx(0.7, abs=0.03)
