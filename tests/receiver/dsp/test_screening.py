import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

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


def plain_screen(samples):
    values = samples.view(np.float32)
    levels, counts = np.unique(values, return_counts=True)
    if not (np.abs(values) < 1e15).all() or len(levels) == 1:
        return Status.INVALID_SAMPLES
    runs = samples[: len(samples) // 64 * 64].reshape(-1, 64)
    repeated = runs[(runs == runs[:, :1]).all(axis=1), 0].real
    if ((levels[0] < repeated) & (repeated < levels[-1])).any():
        return Status.INVALID_SAMPLES
    least = max(8, len(values) // 10_000)
    piles = (
        counts[end] >= least and counts[end] > 2 * counts[near] for end, near in ((0, 1), (-1, -2))
    )
    return Status.CLIPPED if any(piles) else Status.OK


@given(
    st.integers(0, 2**32),
    st.integers(1, 5000),
    st.sampled_from([-1000, 0.5, 1000]),
    st.sampled_from([20, 70, 10_000]),
    st.sampled_from([0, np.nan, -np.nan, -np.inf, -1e20, 5000, -5000]),
    st.sampled_from([0, 1, 7, 8, 70, 127]),
)
def test_it_equals_the_plain_rules_wherever_a_fault_lies(seed, length, offset, rail, value, count):
    rng = np.random.default_rng(seed)
    samples = digitise(40 * noise(rng, length), rail) + np.complex64(offset * (1 + 1j))
    samples[rng.integers(length) :][:count] = value
    assert screen(samples) is plain_screen(samples)
