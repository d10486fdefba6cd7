import numpy as np
import pytest

from receiver.dsp import transform
from receiver.dsp.channelizer import TAPS, Channelizer, prototype_filter
from receiver.dsp.mixer import DigitalMixer
from tests.support import noise, tone


def rows_of(samples, channels):
    return samples.astype(np.complex64).reshape(-1, channels)


def shift_filter_and_decimate(samples, channels):
    taps = prototype_filter(channels)
    windows = np.lib.stride_tricks.sliding_window_view(samples, len(taps))[::channels]
    shifts = np.array([tone(len(taps), -(i - channels // 2) / channels) for i in range(channels)])
    return windows @ (shifts * taps).T


@pytest.mark.parametrize(
    ("channels", "rows"),
    [(1, 40), (5, 50), (16, 4200), (46, 60), (64, 200), (100, 230), (256, 290)],
)
@pytest.mark.parametrize("fftw", [False, True])
def test_it_equals_the_plain_definition(rng, channels, rows, fftw, monkeypatch):
    monkeypatch.setattr(transform, "HAS_FFTW", fftw)
    samples = noise(rng, channels * rows)
    expected = shift_filter_and_decimate(samples, channels)
    channelizer = Channelizer(channels)
    blocks = [
        block[:, channelizer.columns] for block in channelizer.blocks(rows_of(samples, channels))
    ]
    assert np.abs(np.vstack(blocks) - expected).max() < 1e-5
    power = channelizer.power(rows_of(samples, channels))
    assert power == pytest.approx((np.abs(expected) ** 2).mean(axis=0), rel=1e-4)


@pytest.mark.parametrize("channels", [8, 64, 100, 1024])
def test_a_tone_passes_anywhere_in_its_channel_and_is_70_db_down_elsewhere(channels):
    channelizer, home = Channelizer(channels), 3
    for offset in np.linspace(-0.5, 0.5, 41):
        samples = tone(channels * (TAPS + 3), (home + offset - channels // 2) / channels)
        level_db = 10 * np.log10(channelizer.power(rows_of(samples, channels)) + 1e-30)
        assert -0.8 < level_db[home] < 0.01
        assert level_db[np.abs(np.arange(channels) - home - offset) >= 0.75].max() < -70


def test_the_worst_gain_is_that_of_a_tone_on_the_border(rng):
    channelizer, length = Channelizer(16), 16 * 20000
    border = channelizer.power(rows_of(tone(length, 0.5 / 16), 16))[8]
    floor = channelizer.power(rows_of(4 * noise(rng, length), 16)).mean()
    assert channelizer.worst_gain == pytest.approx(border / floor, rel=0.01)


def test_mixed_carriers_are_uncorrelated_even_on_a_border(rng):
    channelizer, snapshots = Channelizer(16), 4096
    length = 16 * (snapshots + TAPS - 1)
    rows = rows_of(tone(length, -5 / 16) + tone(length, -3 / 16) + 2 * tone(length, 2.5 / 16), 16)
    channels, mixture = np.array([3, 5, 6, 10, 11]), noise(rng, 3, 5)
    samples = DigitalMixer(channelizer, snapshots, rng).mix(rows, channels, mixture)
    expected = (
        (mixture * channelizer.power(rows)[channels]) @ mixture.conj().T / channelizer.noise_width
    )
    assert (
        np.abs(samples.T @ samples.conj() / snapshots - expected).max()
        < 0.05 * np.abs(expected).max()
    )
