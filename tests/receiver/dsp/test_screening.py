import numpy as np
import pytest

from receiver import Status
from receiver.dsp.screening import screen
from tests.support import noise, tone


def digitise(samples, rail):
    return (
        samples.astype(np.complex64)
        .view(np.float32)
        .round()
        .clip(-rail, rail - 1)
        .view(np.complex64)
    )


@pytest.mark.parametrize("length", [256, 2048, 65536])
@pytest.mark.parametrize(("noise_counts", "carrier_counts"), [(1.5, 0), (4, 0), (20, 0), (2, 100)])
def test_unclipped_signals_pass(rng, length, noise_counts, carrier_counts):
    carrier = carrier_counts * tone(length, 0.125)
    verdicts = [
        screen(digitise(noise_counts * noise(rng, length) + carrier, 128)) for _ in range(100)
    ]
    assert verdicts.count(Status.OK) >= 98


@pytest.mark.parametrize("rail", [128, 2048, 32768])
@pytest.mark.parametrize("scale", [1, 1 / 32768])
def test_any_rail_is_found(rng, rail, scale):
    assert (
        screen(digitise(0.6 * rail * noise(rng, 4096), rail) * np.float32(scale)) is Status.CLIPPED
    )


def test_a_slow_clipped_carrier_is_clipping_not_a_dropout(rng):
    assert screen(digitise(5000 * tone(8192, 1e-4) + noise(rng, 8192), 128)) is Status.CLIPPED


@pytest.mark.parametrize(
    ("value", "count"), [(np.nan, 1), (np.inf, 1), (1e30, 1), (0, 128), (0, 4096)]
)
def test_unusable_samples_are_invalid(rng, value, count):
    samples = noise(rng, 4096).astype(np.complex64)
    samples[-count:] = value
    assert screen(samples) is Status.INVALID_SAMPLES
