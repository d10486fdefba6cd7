import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policy.adaptive import expected_information, greedy_ranking
from policy.mixture import random_mixture, spread_mixture
from policy.planner import (
    choose_by_index,
    choose_channels,
    expected_rewards,
    likeliest,
    overload_log_ratio,
    sparsity_limit_table,
    threshold_size,
)

beliefs = st.lists(st.floats(0.01, 0.99), min_size=4, max_size=7).map(np.array)


def states(belief):
    for busy in itertools.product((0, 1), repeat=len(belief)):
        yield busy, math.prod(1 - b if on else b for b, on in zip(belief, busy, strict=True))


def reward(belief, branches, gamma):
    """Eq. 5, by listing every state."""
    size = len(belief)
    return sum(
        p * (size - sum(s)) for s, p in states(belief) if size == branches or sum(s) <= gamma
    )


@given(beliefs, st.integers(1, 4), st.integers(0, 3))
def test_no_subset_beats_the_choice(belief, branches, gamma):
    gamma = min(gamma, branches - 1)
    chosen = choose_channels(
        belief, branches, sparsity_limit_table(len(belief), branches, gamma), False
    )
    sizes = range(branches, len(belief) + 1)
    subsets = itertools.chain.from_iterable(itertools.combinations(belief, size) for size in sizes)
    best = max(reward(subset, branches, gamma) for subset in subsets)
    assert reward(belief[chosen], branches, gamma) == pytest.approx(best)


def test_the_reward_may_dip_before_its_peak():
    belief, table = np.full(12, 0.78), sparsity_limit_table(12, 4, 1)
    rewards = expected_rewards(belief, 4, table)
    assert rewards[[4, 7]] == pytest.approx([3.120, 3.310], abs=5e-4)
    assert rewards[5] < rewards[4]
    assert len(choose_channels(belief, 4, table, False)) == 7


def test_the_threshold_rule_stops_in_that_dip():
    belief, table = np.full(12, 0.78), sparsity_limit_table(12, 4, 1)
    assert len(choose_channels(belief, 4, table, True)) == 4


@given(beliefs, st.integers(1, 4), st.integers(0, 3))
def test_the_threshold_rule_stops_where_the_reward_first_falls(belief, branches, gamma):
    gamma, belief = min(gamma, branches - 1), -np.sort(-belief)
    size = threshold_size(belief, branches, sparsity_limit_table(len(belief), branches, gamma))
    gains = np.diff([reward(belief[:n], branches, gamma) for n in range(branches, len(belief) + 1)])
    assert (gains[: size - branches] > -1e-9).all()
    assert size == len(belief) or gains[size - branches] < 1e-9


@given(beliefs, st.integers(1, 3))
def test_the_information_of_a_dwell_matches_enumeration(belief, branches):
    table = np.random.default_rng(0).random((len(belief) + 1, branches))
    for size in range(branches, len(belief) + 1):
        counted = [(0 if size == branches else sum(s), p) for s, p in states(belief[:size])]
        expected = sum(-p * math.log(p) * table[size, k] for k, p in counted if k < branches)
        assert expected_information(belief, branches, table)[size] == pytest.approx(expected)


def test_adaptive_dwells_go_where_the_doubt_is():
    belief = np.array([0.999, 0.8, 0.001, 0.7, 0.9999, 0.75, 0.002])
    order, size = greedy_ranking(belief, 3, sparsity_limit_table(3, 3, 2))
    assert sorted(order[:size]) == [1, 3, 5]


def test_a_tie_goes_to_the_smaller_set():
    # With Gamma = 0, L = 9 and L = 10 both earn 9 * 0.9^9.
    assert len(choose_channels(np.full(20, 0.9), 2, sparsity_limit_table(20, 2, 0), False)) == 9


def test_a_poorer_decoder_gets_fewer_channels():
    table = sparsity_limit_table(40, 4, 3)
    fading = table * 0.8 ** np.maximum(np.arange(41) - 6, 0)[:, None]
    belief = np.full(40, 0.95)
    assert len(choose_channels(belief, 4, table, False)) == 40
    assert len(choose_channels(belief, 4, fading, False)) == 6


@given(beliefs, st.integers(0, 3))
def test_the_evidence_of_a_failure_matches_enumeration(belief, limit):
    expected = []
    for i in range(len(belief)):
        others = list(states(np.delete(belief, i)))
        fails = [sum(p for s, p in others if sum(s) + on > limit) + 0.01 for on in (0, 1)]
        expected.append(math.log(fails[1] / fails[0]))
    assert overload_log_ratio(belief, limit) == pytest.approx(expected, abs=1e-9)


def coherence(mixture):
    unit = mixture / np.linalg.norm(mixture, axis=0)
    return np.abs(np.triu(unit.conj().T @ unit, 1)).max()


def test_spread_mixtures_are_tight_and_less_coherent_than_random_ones(rng):
    mixture = spread_mixture(8, np.ones(32), rng)
    assert np.linalg.norm(mixture, axis=0) == pytest.approx(np.ones(32))
    assert np.linalg.eigvalsh(mixture @ mixture.conj().T) == pytest.approx(np.full(8, 4), rel=0.01)
    assert coherence(mixture) < min(coherence(random_mixture(8, 32, rng)) for _ in range(20))


def test_the_heaviest_channels_are_kept_furthest_apart(rng):
    load = np.ones(40)
    load[[3, 17, 20, 31]] = 10
    volumes = [
        abs(np.linalg.det(spread_mixture(4, each, rng)[:, load > 1]))
        for each in (load, *[np.ones(40)] * 20)
    ]
    assert volumes[0] > 1.8 * np.mean(volumes[1:])


def test_a_loud_channel_is_left_out_of_a_mixture():
    belief, load, table = np.full(12, 0.8), np.ones(12), sparsity_limit_table(12, 4, 2)
    assert 0 in choose_by_index(belief, belief, load, 4, table)
    load[0] = 1.5
    assert 0 not in choose_by_index(belief, belief, load, 4, table)


@given(st.lists(st.sampled_from([0.1, 0.5, 0.9]), min_size=1, max_size=40), st.integers(1, 12))
def test_the_likeliest_are_the_head_of_a_stable_sort(values, count):
    belief = np.array(values)
    assert likeliest(belief, count).tolist() == np.argsort(-belief, kind="stable")[:count].tolist()
