import numpy as np
import pytest
from scipy.stats import gamma

from receiver.recovery import energy
from receiver.recovery.noise.quiet import LEAST_ERROR, quiet_level, spread_of
from receiver.recovery.spans import Spans


def weigh(power, bins=1, error=1.0, min_snr=0.0):
    power = np.atleast_2d(power).astype(np.float32)
    first = np.arange(0, power.shape[1], bins)
    spans, certain = Spans(first - 0.5, first + bins - 0.5, first >= 0), np.zeros(len(first))
    ones = np.ones(power.shape[1], np.float32)
    return energy.weigh(power, ones, spans, certain, error, 1.0, min_snr)


@pytest.mark.parametrize("snapshots", [16, 64, 1024])
def test_one_mean_gives_the_gamma_likelihood_ratio_of_the_weakest_signal(snapshots):
    samples, power = 1 / (1 / snapshots + LEAST_ERROR**2), np.geomspace(0.7, 1.5, 30)
    snr = min(max(60 / samples, 8 / samples**0.5), 1)
    expected = gamma.logpdf(power, samples, scale=(1 + snr) / samples) - gamma.logpdf(
        power, samples, scale=1 / samples
    )
    assert weigh(power, error=1 / snapshots) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("min_snr", [0, 1, 100])
def test_a_stronger_reading_is_never_more_idle(min_snr):
    found = weigh(np.geomspace(0.5, 1e8, 400), error=1 / 32, min_snr=min_snr)
    assert (np.diff(found) >= 0).all()
    assert found[0] < -2 < 5 < found[-1]


@pytest.mark.parametrize(("rows", "bins"), [(1, 8), (4, 8), (32, 8), (32, 1), (8, 2), (16, 4)])
def test_the_weakest_signal_of_any_shape_and_place_is_seldom_idle(rng, rows, bins):
    snr, idle = max(60 / (rows * bins), 8 / (rows * bins) ** 0.5), []
    for _ in range(400):
        mean, top, left = np.ones((32, 8)), rng.integers(33 - rows), rng.integers(9 - bins)
        mean[top : top + rows, left : left + bins] += snr
        idle.append(weigh(rng.exponential(mean), 8)[0] <= -2)
    assert np.mean(idle) < 0.04


@pytest.mark.parametrize(("rows", "min_snr"), [(32, 0.03), (32, 0.1), (32, 0.2), (2, 0)])
def test_a_signal_at_min_snr_is_seldom_idle_however_short_the_slot(rng, rows, min_snr):
    power = rng.exponential(1 + (min_snr or 1), (600, rows, 8))
    assert np.mean([weigh(each, 8, min_snr=min_snr)[0] <= -2 for each in power]) < 0.1


def test_noise_is_seldom_in_doubt_and_hardly_ever_busy(rng):
    found = np.array([weigh(rng.exponential(size=(32, 512)), 8) for _ in range(300)])
    assert np.mean(found > -2) < 0.04
    assert np.mean(found > 5) < 1e-3


@pytest.mark.parametrize("samples", [16, 128, 2048])
@pytest.mark.parametrize("busy", [0, 0.5, 0.9])
def test_the_quiet_level_is_that_of_the_noise_whatever_stands_above_it(rng, samples, busy):
    spread = spread_of(samples)
    shape = 1 / spread.sigma**2
    levels = [
        quiet_level(np.log(rng.gamma(shape, scale / shape)), *spread[:3])[0]
        for scale in 1 + (rng.random((200, 256)) < busy) * rng.uniform(10, 100, (200, 256))
    ]
    assert np.mean(levels) == pytest.approx(0, abs=0.15 * spread.sigma)
    assert np.std(levels) < 1.5 * spread.sigma / (256 * (1 - busy)) ** 0.5
