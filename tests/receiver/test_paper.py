"""Fig. 1 of Bagheri & Scaglione, through the real loop, mixing and recovery."""

import numpy as np
import pytest

from tests.support import receive

CASES = {1: {"p00": 0.82, "p10": 0.42}, 2: {"p00": 0.9, "p10": 0.4}}
# From a separate simulation of the paper's equations: T = 30, 20,000 trials, stationary start.
# (case, K, N): K-arm selection, then the myopic policy at Gamma = ceil(K/2) - 1, K/2 and K - 1.
REFERENCE = {
    (1, 2, 4): (1.573, 1.573, 2.232, 2.232),
    (1, 4, 12): (3.166, 3.166, 4.498, 6.079),
    (2, 2, 6): (1.770, 1.635, 3.740, 3.740),
    (2, 4, 8): (3.539, 4.225, 5.634, 6.191),
    (2, 4, 20): (3.543, 4.553, 8.114, 11.280),
}
REFERENCE_TRIALS, TRIALS = 20000, 200


@pytest.mark.parametrize("column", range(4))
@pytest.mark.parametrize(("case", "branches", "channels"), REFERENCE)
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
    error = throughput.std() * np.sqrt(1 / TRIALS + 1 / REFERENCE_TRIALS)
    assert throughput.mean() == pytest.approx(
        REFERENCE[case, branches, channels][column], abs=3.5 * error
    )
    assert not any(score.false_idle_rate for score in scores)


def test_myopic_learns_to_avoid_channels_that_overload_it():
    # Two channels are busy for good, which a limit of one can never resolve.
    world = {"p00": [0.01] * 2 + [0.99] * 10, "p10": [0.001] * 2 + [0.9] * 10}
    _, receiver = receive(channels=12, branches=2, noiseless=True, slots=500, **world)
    assert receiver.summary.score.throughput > 7
    assert max(receiver.summary.model.p10[:2]) < 0.2
