"""A survey's floor and margin, on levels whose truth is known."""

import numpy as np
import pytest
from scipy.stats import gamma

from receiver.frontends.surveys.floor import Floor, margin_for
from tests.support import RECORDINGS, receive

SURVEYS = RECORDINGS.with_name("surveys")

SWEEPS, BINS = 300, 200
TIME, PLACE = np.arange(SWEEPS)[:, None], np.linspace(-0.5, 0.5, BINS)


def calls(rng, floor_db, snr_db, averages=80, head=SWEEPS, hop_bins=None):
    """`snr_db` is NaN where nothing is on the air."""
    shape = np.broadcast_shapes((SWEEPS, BINS), np.shape(snr_db))
    power = rng.gamma(averages, 1 / averages, shape) + np.nan_to_num(10 ** (snr_db / 10))
    levels = 10 * np.log10(power) + floor_db - 70
    floor = Floor(levels[:head], 400e6 + 5e6 * PLACE, hop_bins)
    floors = [floor.follow(levels[:head]), *(floor.follow(row[None]) for row in levels[head:])]
    return levels > np.concatenate(floors) + floor.margin_db


def traffic(rng, snr_db, share=0.4):
    return np.where((rng.random((SWEEPS, BINS)) < share) & (rng.random(BINS) < 0.4), snr_db, np.nan)


def assert_right(busy, snr_db):
    truth = np.broadcast_to(~np.isnan(snr_db), busy.shape)
    assert busy[truth].mean() > 0.98
    assert busy[~truth].mean() < 0.02


FLOORS = {
    "flat": 0,
    "tilted by 40 dB": -40 * PLACE,
    "arched": -20 * PLACE**2,
    "with skirts": -8 * ((abs(PLACE) - 0.42) / 0.08).clip(0),
    "falling early": -10.0 * (TIME > 90),
    "dropping out": -12.0 * (abs(TIME - 200) < 12),
    "sagging": -12.0 * np.sin(np.pi * (TIME - 80).clip(0) / 220),
    "warming up": 2.5 * TIME / SWEEPS,
}


@pytest.mark.parametrize("head", [SWEEPS, 40])
@pytest.mark.parametrize("floor", FLOORS)
def test_weak_traffic_is_found_on_any_floor(rng, floor, head):
    assert_right(calls(rng, FLOORS[floor], snr_db := traffic(rng, 3), head=head), snr_db)


@pytest.mark.parametrize("seed", range(10))
def test_a_steady_block_is_no_floor_wherever_it_lies(seed):
    rng = np.random.default_rng(seed)
    snr_db, width = traffic(rng, 8), rng.integers(5, 70)
    first = rng.integers(0, BINS - width + 1) if seed > 1 else seed * (BINS - width)
    snr_db[:, first : first + width] = 8
    assert_right(calls(rng, rng.uniform(-20, 20) * PLACE, snr_db), snr_db)


@pytest.mark.parametrize("head", [SWEEPS, 40])
@pytest.mark.parametrize("snr_db", [3, 20])
def test_a_rise_of_the_whole_band_stays_a_signal(rng, head, snr_db):
    jammer = np.where(TIME >= 20, snr_db, np.nan)
    assert_right(calls(rng, 0, jammer, head=head), jammer)


@pytest.mark.parametrize("head", [SWEEPS, 40])
def test_a_signal_that_filled_the_band_at_the_start_is_busy_when_it_returns(rng, head):
    jammer = np.where((TIME < 100) | (TIME >= 200), 15, np.nan)
    assert_right(calls(rng, 0, jammer, head=head)[100:], jammer[100:])


def test_a_wide_signal_that_pauses_is_no_fall_in_gain(rng):
    snr_db = np.where((abs(PLACE) < 0.15) & (TIME % 40 > 0), 15, np.nan)
    assert calls(rng, 0, snr_db)[::40].mean() < 0.01


def test_the_skirts_of_every_hop_are_part_of_the_floor(rng):
    skirts = np.tile(-6 * ((abs(np.linspace(-1, 1, 20)) - 0.6) / 0.4).clip(0), 10)
    assert_right(calls(rng, skirts, snr_db := traffic(rng, 3), hop_bins=20), snr_db)


@pytest.mark.parametrize("averages", [1, 2, 8])
def test_the_margin_is_the_gamma_quantile_that_it_stands_for(rng, averages):
    low, median, high = 10 * np.log10(gamma.ppf([0.1587, 0.5, 1 - 1 / 4300], averages))
    assert margin_for(median - low) == pytest.approx(high - median, abs=0.3)
    busy = calls(rng, 10 * PLACE, snr_db := traffic(rng, 20, share=0.8), averages)
    assert busy[snr_db > 0].all()
    assert busy[np.isnan(snr_db)].mean() < 0.002


@pytest.mark.parametrize(
    ("name", "busy_mhz", "half_mhz", "idle_mhz"),
    [
        ("14M.csv.gz", [90.4, 91.2, 93.5, 97.2, 99.0, 99.9, 100.7, 101.7, 102.5], 0.01, 96.8),
        # Blocks 11A to 12B of the DAB raster, less the empty 11C.
        ("TESTdabRMS.csv", [216.928, 218.64, 222.064, 223.936, 225.648], 0.6, 220.352),
        ("heatmap_2.csv", [927.5, 957.5], 2, 980),
    ],
)
def test_broadcasts_in_real_surveys_are_busy(name, busy_mhz, half_mhz, idle_mhz):
    if not (SURVEYS / name).exists():
        pytest.skip("needs the shared surveys")
    decisions, receiver = receive(source=SURVEYS / name, slots=50)
    share = np.mean([np.isin(decisions[0].sensed, d.busy) for d in decisions], axis=0)
    distance = abs(
        np.subtract.outer([*busy_mhz, idle_mhz], np.array(receiver.run.frequencies_hz) / 1e6)
    )
    *busy, idle = (share[near].mean() for near in distance <= half_mhz)
    assert min(busy) > 0.9
    assert idle < 0.02
    for decision in decisions:
        over = np.array(decision.power_db) - decision.noise_db - receiver.run.margin_db
        assert decision.busy == np.flatnonzero(over > 0.005).tolist()
