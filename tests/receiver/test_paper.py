"""Fig. 1 of Bagheri & Scaglione, through the real loop, mixing and recovery."""

import numpy as np
import pytest

from policy.optimal import DynamicProgram
from tests.reference import THROUGHPUT, THROUGHPUT_TRIALS
from tests.support import receive

CASES = {1: {"p00": 0.82, "p10": 0.42}, 2: {"p00": 0.9, "p10": 0.4}}
SOME_CELLS = [(1, 2, 4), (1, 4, 12), (2, 2, 6), (2, 4, 8), (2, 4, 20)]
TRIALS = 200


@pytest.mark.parametrize("column", range(4))
@pytest.mark.parametrize(("case", "branches", "channels"), SOME_CELLS)
def test_throughput_matches_the_reference(case, branches, channels, column):
    policy = [
        {"policy": "k-arm"},
        {"policy": "paper", "gamma": -(-branches // 2) - 1, "snapshots": 1},
        {"policy": "paper"},
        {"policy": "paper", "gamma": branches - 1},
    ][column]
    options = {"channels": channels, "branches": branches, "noiseless": True, "slots": 30}
    scores = [
        receive(seed=seed, **options, **policy, **CASES[case])[1].summary.score
        for seed in range(TRIALS)
    ]
    throughput = np.array([score.throughput for score in scores])
    error = throughput.std() * np.sqrt(1 / TRIALS + 1 / THROUGHPUT_TRIALS)
    assert throughput.mean() == pytest.approx(
        THROUGHPUT[case, branches, channels][column], abs=3.5 * error
    )
    assert not any(score.false_idle_rate for score in scores)


def test_myopic_learns_to_avoid_channels_that_overload_it():
    # Two channels are busy for good, which a limit of one can never resolve.
    world = {"p00": [0.01] * 2 + [0.99] * 10, "p10": [0.001] * 2 + [0.9] * 10}
    _, receiver = receive(channels=12, branches=2, noiseless=True, slots=500, **world)
    assert receiver.summary.score.throughput > 7
    assert max(receiver.summary.model.p10[:2]) < 0.2


def test_the_optimal_policy_earns_its_value_in_the_live_loop():
    # At Gamma = 0 the optimum never mixes into a failure that eq. 7 would misjudge.
    options = {"channels": 4, "branches": 2, "gamma": 0, "noiseless": True, "slots": 5, **CASES[1]}
    totals = [
        5 * receive(policy="optimal", seed=seed, **options)[1].summary.score.throughput
        for seed in range(400)
    ]
    expected = DynamicProgram(0.82, 0.42, 2, 0).value(np.full(4, 0.7), 5)
    assert np.mean(totals) == pytest.approx(expected, abs=3.5 * np.std(totals) / 20)


def test_the_optimal_policy_looks_ahead_only_while_slots_are_left():
    options = {"channels": 6, "branches": 2, "gamma": 0, "noiseless": True}

    def sizes(policy, slots):
        return [
            [len(d.sensed) for d in receive(policy=policy, slots=slots, seed=seed, **options)[0]]
            for seed in range(5)
        ]

    assert sizes("optimal", 1) == sizes("paper", 1)
    assert sizes("optimal", 5) != sizes("paper", 5)


def test_the_threshold_policy_takes_the_smaller_set_in_the_counterexample():
    options = {
        "channels": 12,
        "branches": 4,
        "gamma": 1,
        "p00": 0.78,
        "p10": 0.78,
        "noiseless": True,
        "slots": 1,
    }
    sizes = [
        len(receive(policy=policy, **options)[0][0].sensed)
        for policy in ("paper-threshold", "paper")
    ]
    assert sizes == [4, 7]
