import numpy as np
import pytest

from channel_emulator.occupancy import MarkovOccupancy, Scene
from channel_emulator.signals import branch_samples, channel_powers, render_iq
from tests.support import noise, receive


def play(scene, slots, rng):
    occupancy = MarkovOccupancy(scene, rng)
    return np.array([occupancy.advance() for _ in range(slots)])


def test_each_channel_follows_its_own_chain(rng):
    p00, p10 = [0.9, 0.82, 0.3], [0.4, 0.42, 0.8]
    idle = play(Scene(3, p00, p10), 30000, rng) == 0
    now, then = idle[:-1], idle[1:]
    assert (now & then).sum(0) / now.sum(0) == pytest.approx(p00, abs=0.015)
    assert (~now & then).sum(0) / (~now).sum(0) == pytest.approx(p10, abs=0.02)


def test_the_start_is_stationary_and_snrs_are_uniform_in_decibels(rng):
    snr = play(Scene(50000), 1, rng)[0]
    assert (snr > 0).mean() == pytest.approx(0.2, abs=0.01)
    quantiles = np.quantile(10 * np.log10(snr[snr > 0]), [0, 0.25, 0.5, 1])
    assert quantiles == pytest.approx([5, 8.75, 12.5, 20], abs=0.3)


@pytest.mark.parametrize("hold", [False, True])
def test_an_snr_is_held_only_on_request(rng, hold):
    snr = play(Scene(8, hold_snr=hold), 200, rng)
    continuing = (snr[:-1] > 0) & (snr[1:] > 0)
    assert set((snr[:-1] == snr[1:])[continuing]) == {hold}
    assert len(np.unique(snr)) > 50


@pytest.mark.parametrize("noisy", [False, True])
def test_branches_have_the_covariance_of_the_model(rng, noisy):
    mixture, snr = noise(rng, 3, 6), np.array([0, 4, 0, 0, 1, 0.0])
    samples = branch_samples(snr, mixture, 200000, noisy, rng)
    expected = (mixture * (snr + noisy)) @ mixture.conj().T
    measured = samples.T @ samples.conj() / len(samples)
    assert np.abs(measured - expected).max() < 0.01 * np.abs(expected).max()


def test_powers_have_the_mean_and_spread_of_an_energy_detector(rng):
    power = channel_powers(np.full(50000, 3.0), 64, True, rng)
    assert (power.mean(), power.std()) == pytest.approx((4, 4 / 8), rel=0.02)


@pytest.mark.parametrize("channels", [8, 5])
def test_rendered_iq_has_each_power_at_its_frequency(rng, channels):
    snr = np.zeros(channels)
    snr[[0, 3]] = 10, 100
    iq = render_iq(snr, 4096, rng)
    spectrum = np.abs(np.fft.fft(iq) / len(iq)) ** 2
    channel = (np.round(np.fft.fftfreq(len(iq)) * channels).astype(int) + channels // 2) % channels
    assert np.bincount(channel, spectrum) == pytest.approx(snr + 1, rel=0.07)


def test_a_seed_fixes_the_occupancy_whatever_the_policy_does():
    variants = [{}, {"policy": "k-arm"}, {"policy": "paper", "noiseless": True}, {"branches": 2}]
    truths = [[d.truth for d in receive(slots=40, **variant)[0]] for variant in variants]
    assert all(truth == truths[0] for truth in truths)
    assert [d.truth for d in receive(slots=40, seed=2)[0]] != truths[0]
