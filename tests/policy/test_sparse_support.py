import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from policy.packing import coherence, pack_lines
from policy.sparse_support import SupportBelief


def observed(rng, sparsity, snr, count):
    prior = np.array([1, 2, 0, 1, 3, 1, 1.0])
    belief = SupportBelief(prior, sparsity, snr)
    rows = rng.normal(size=(count, 7)) / 7**0.5
    ys = rows @ belief.draw(1, rng)[1][0] + rng.normal(size=count)
    belief.observe(rows, ys)
    return belief, prior, rows, ys


@pytest.mark.parametrize("sparsity", [1, 2, 3, 6])
def test_the_filters_equal_the_batch_gaussian_formula(rng, sparsity):
    belief, prior, rows, ys = observed(rng, sparsity, 10.0, 5)
    weights = []
    for d, support in enumerate(belief.supports):
        a = rows[:, support]
        weights.append(
            prior[support].prod() * multivariate_normal.pdf(ys, cov=10 * a @ a.T + np.eye(5))
        )
        covariance = np.linalg.inv(a.T @ a + np.eye(sparsity) / 10)
        assert belief.covariance[d] == pytest.approx(covariance)
        assert belief.mean[d] == pytest.approx(covariance @ a.T @ ys)
    assert belief.weight == pytest.approx(np.array(weights) / sum(weights))


@pytest.mark.parametrize(
    ("sparsity", "snr", "count"), [(1, 1.0, 0), (1, 1e4, 0), (1, 1e3, 1), (2, 100.0, 2)]
)
def test_the_information_matches_monte_carlo(rng, sparsity, snr, count):
    belief = observed(rng, sparsity, snr, count)[0]
    row = rng.normal(size=7) * [1, 0, 1, 0.02, 1, 1, 1]
    truth, signals = belief.draw(200000, rng)
    ys = signals @ row + rng.normal(size=len(truth))
    a = row[belief.supports]
    spread = np.sqrt(np.einsum("di,dij,dj->d", a, belief.covariance, a) + 1)
    density = norm.pdf(ys[:, None], (a * belief.mean).sum(axis=1), spread)
    gains = np.log(density[np.arange(len(truth)), truth] / (density @ belief.weight))
    assert belief.information(row[None])[0] == pytest.approx(
        gains.mean(), abs=4 * gains.std() / len(ys) ** 0.5
    )


def test_rollout_sees_past_the_next_measurement_only_when_there_is_one(rng):
    belief, library = SupportBelief(np.ones(8), 1, 300.0), pack_lines(20, 8, rng, 1)
    assert belief.rollout(library, 1, rng) == belief.greedy(library)
    assert {belief.rollout(library, 4, rng) for _ in range(10)} != {belief.greedy(library)}


@pytest.mark.parametrize(("length", "sparsity"), [(75, 4), (20, 9), (3, 4), (5, 0)])
def test_sizes_past_the_limit_are_refused(length, sparsity):
    with pytest.raises(ValueError, match="sparsity"):
        SupportBelief(np.ones(length), sparsity, 1.0)


@pytest.mark.parametrize(
    ("count", "dimension", "most"), [(3, 2, 0.5001), (6, 3, 5**-0.5 + 1e-4), (50, 16, 0.245)]
)
def test_packings_reach_the_known_coherence(rng, count, dimension, most):
    lines = pack_lines(count, dimension, rng)
    welch_bound = np.sqrt((count - dimension) / (dimension * (count - 1)))
    assert np.linalg.norm(lines, axis=1) == pytest.approx(np.ones(count))
    assert welch_bound - 1e-9 <= coherence(lines) <= most
