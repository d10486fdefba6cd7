import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from receiver.dsp.balance import Balance
from receiver.dsp.channelizer import low_pass
from receiver.dsp.grid import Grid, channels_across
from receiver.dsp.spectrogram import Analyser
from tests.support import noise, tone


def powers(grid, samples):
    return Analyser(grid).power(samples.astype(np.complex64))


@given(st.integers(1, 70), st.integers(16, 300), st.integers(0, 2**32))
def test_it_equals_a_plain_windowed_transform(channels, snapshots, seed):
    grid = Grid.choose(1.0, channels, channels * snapshots)
    samples, bins = noise(np.random.default_rng(seed), grid.window_samples), grid.bins
    window = low_pass(bins, 4, 0.62)
    frames = np.lib.stride_tricks.sliding_window_view(samples, 4 * bins)[::bins]
    plain = np.abs(np.fft.fft(frames * window)[:, ::4]) ** 2 / (bins * window @ window)
    expected = plain[:, (np.arange(grid.columns) - grid.center_column) % bins]
    assert expected.shape == (grid.rows, grid.columns)
    np.testing.assert_allclose(powers(grid, samples), expected, atol=1e-4 * expected.mean())
    assert grid.cells * grid.cell_bins == bins
    assert 0 <= grid.first_cell_column <= grid.columns - bins


@pytest.mark.parametrize("place", np.linspace(0, 1, 9))
def test_a_tone_keeps_its_power_anywhere_and_stays_within_two_bins(place):
    grid = Grid.choose(1.0, 16, 4096)
    power = powers(grid, tone(grid.window_samples, (10 + place) / grid.bins)).mean(axis=0)
    assert 10 * np.log10(power.sum()) == pytest.approx(0, abs=0.06)
    far = np.abs(np.arange(grid.columns) - grid.center_column - 10 - place) > 1.25
    assert power[far].max() < 1e-7


def test_the_stated_error_is_that_of_a_mean_over_a_channel(rng):
    grid = Grid.choose(1.0, 64, 64 * 4096)
    power = powers(grid, noise(rng, grid.window_samples))[:, grid.margin : -grid.margin] * grid.bins
    means = power.reshape(-1, 4, grid.bins // 16, 16).mean(axis=(1, 3))
    assert (means.mean(), means.var() * 64) == pytest.approx((1, grid.error), rel=0.07)


@given(st.floats(1, 60_000))
def test_a_plan_gets_at_least_its_channels_and_few_more(across):
    assert across - 1e-5 <= channels_across(1e6, 1e6 / across) < 1.13 * across + 1


@pytest.mark.parametrize("image", [0, 0.03, 0.05j, -0.02 + 0.06j])
def test_imbalance_is_undone_blindly(rng, image):
    sent = 30 * tone(1 << 16, 0.1234) + noise(rng, 1 << 16)
    received = (sent + image * sent.conj() + 5).astype(np.complex64)
    Balance().correct(received, received)
    spectrum = np.abs(np.fft.fft(received * np.hanning(1 << 16))) ** 2
    place = round(0.1234 * (1 << 16))
    assert spectrum[-place] < 1e-6 * spectrum[place]


def test_real_samples_are_left_as_they_are(rng):
    real = rng.normal(size=4096).astype(np.complex64)
    Balance().correct(real, out := np.empty_like(real))
    assert (out == real).all()
