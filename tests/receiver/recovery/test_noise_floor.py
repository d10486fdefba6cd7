import numpy as np
import pytest

from receiver import Status
from receiver.recovery.noise.floor import Cells
from receiver.recovery.noise.model import NoiseModel
from receiver.recovery.noise.quiet import DECIBEL, STEP, spread_of
from receiver.recovery.noise.shape import layout_of
from tests.support import receive

CHANNELS, SNAPSHOTS, SLOT_S = 64, 256, 0.05
EVERY = np.arange(CHANNELS)
FLAT = np.zeros(CHANNELS)
SKIRTS = -6 * np.clip(np.abs(EVERY - 32) / 8 - 3, 0, None)


class Watch:
    def __init__(self, rng, given=None):
        cells = Cells(CHANNELS, spread_of(SNAPSHOTS), layout_of(CHANNELS, True, 0), STEP, True)
        self.noise, self.rng, self.now_s = NoiseModel(cells, given), rng, 0.0

    def see(self, level_db, slots=1):
        """The floor in dB after some slots at these levels."""
        for _ in range(slots):
            levels = level_db() if callable(level_db) else level_db
            power = 10 ** (levels / 10) * self.rng.gamma(SNAPSHOTS, 1 / SNAPSHOTS, CHANNELS)
            self.now_s += SLOT_S
            self.noise.learn(EVERY, power, self.now_s)
        return self.noise.estimate()[0] / DECIBEL


def raised(floor_db, channels, by_db):
    return floor_db + by_db * np.isin(EVERY, channels)


@pytest.mark.parametrize(
    "floor_db",
    [
        FLAT - 90,
        SKIRTS,
        np.linspace(-2.5, 2.5, CHANNELS),
        np.sin(EVERY / 6),
        raised(FLAT, [32], -20),
    ],
    ids=["flat", "skirts", "tilt", "ripple", "dc-notch"],
)
def test_an_uneven_floor_is_followed(rng, floor_db):
    watch = Watch(rng)
    assert watch.see(floor_db, 60) == pytest.approx(floor_db, abs=0.35)
    assert watch.noise.trusted


@pytest.mark.parametrize("channels", [[20], [32], [3], range(10, 50), range(12, 64)])
@pytest.mark.parametrize("by_db", [3, 40])
def test_a_channel_that_is_never_idle_does_not_become_its_own_floor(rng, channels, by_db):
    watch, levels = Watch(rng), raised(SKIRTS, channels, by_db)
    for slots in (1, 500):
        excess = (levels - watch.see(levels, slots))[list(channels)]
        assert excess[np.array(channels) < 57].min() > 1.6


def test_a_crowded_band_shows_its_floor(rng):
    floor_db = Watch(rng).see(
        lambda: rng.uniform(5, 20, CHANNELS) * (rng.random(CHANNELS) < 0.95), 200
    )
    assert floor_db == pytest.approx(FLAT, abs=0.7)


@pytest.mark.parametrize(
    ("floor_db", "channels", "by_db"),
    [
        (FLAT, range(7, 58), 5),
        (FLAT, range(3, 62), 40),
        (FLAT, range(5, 64), 20),
        (SKIRTS / 2, range(7, 58), 20),
    ],
)
def test_a_signal_that_fills_the_passband_stands_out_from_level_edges(
    rng, floor_db, channels, by_db
):
    assert Watch(rng).see(raised(floor_db, channels, by_db), 3).max() < 1.5


def test_steep_skirts_are_not_a_shelf(rng):
    assert Watch(rng).see(6 * SKIRTS, 60)[8:57] == pytest.approx(FLAT[8:57], abs=0.35)


def test_the_channel_on_both_edges_continues_the_skirts(rng):
    assert Watch(rng).see(raised(4 * SKIRTS, [0], 3), 100)[0] < 4 * SKIRTS[0] + 1


def test_a_smooth_hump_is_not_climbed_to_its_top(rng):
    hump = 8 * np.exp(-(((EVERY - 32) / 14) ** 2))
    assert (hump - Watch(rng).see(hump, 100))[28:37].min() > 2


def test_a_signal_that_fades_in_is_not_absorbed(rng):
    watch = Watch(rng)
    watch.see(FLAT, 50)
    for level_db in np.linspace(0, 6, 100):
        floor_db = watch.see(raised(FLAT, range(2, 64), level_db))
    assert floor_db.max() < 1.5


@pytest.mark.parametrize("snapshots", [16, 32, 128])
def test_chance_dips_of_short_looks_do_not_drag_the_floor_down(snapshots):
    decisions, _ = receive(channels=64, branches=64, snapshots=snapshots, p00=0.99, slots=3000)
    assert np.quantile([d.noise_db for d in decisions[100:]], 0.01) > -1.5


def test_a_slow_drift_is_followed(rng):
    watch = Watch(rng)
    for level_db in np.linspace(0, 3, 2000):
        floor_db = watch.see(FLAT + level_db)
    assert floor_db == pytest.approx(FLAT + 3, abs=0.4)


def test_a_full_band_of_varied_signals_has_no_floor_to_trust(rng):
    watch = Watch(rng)
    watch.see(lambda: rng.uniform(6, 20, CHANNELS), 100)
    assert not watch.noise.trusted


def test_a_rise_that_leaves_a_channel_behind_never_becomes_the_floor(rng):
    watch = Watch(rng)
    watch.see(FLAT, 50)
    assert watch.see(raised(FLAT, range(1, 64), 20), 1000).max() < 1


def test_a_fall_in_gain_is_followed_at_once_even_under_a_signal(rng):
    watch = Watch(rng)
    watch.see(FLAT, 50)
    assert watch.see(raised(FLAT - 10, [20], 10)).max() < -9


def test_a_shallow_dip_passes(rng):
    watch = Watch(rng)
    watch.see(FLAT, 50)
    watch.see(FLAT - 2)
    assert watch.see(FLAT, 20) == pytest.approx(FLAT, abs=0.4)


@pytest.mark.parametrize("by_db", [1.2, 3, 10, 40])
@pytest.mark.parametrize("carriers", [[], [20, 41]])
def test_an_even_rise_is_a_signal_however_long_it_lasts(rng, by_db, carriers):
    watch, before = Watch(rng), raised(FLAT, carriers, 15)
    watch.see(before, 50)
    added = 10 ** (before / 10) + 10 ** (by_db / 10) - 1
    assert watch.see(10 * np.log10(added), 600).max() < 0.6
    assert watch.noise.status is Status.RAISED_FLOOR


@pytest.mark.parametrize("by_db", [2, 10])
def test_a_rise_that_lifts_steady_carriers_alike_is_the_gain(rng, by_db):
    watch, before = Watch(rng), raised(FLAT, [20], 15)
    watch.see(before, 50)
    assert watch.see(before + by_db, 30) == pytest.approx(FLAT + by_db, abs=0.4)
    assert watch.noise.status is Status.OK


def test_a_drift_is_followed_for_a_few_decibels_in_all(rng):
    watch = Watch(rng)
    for level_db in np.linspace(0, 8, 5000):
        floor_db = watch.see(FLAT + level_db)
    assert 3 < np.median(floor_db) < 4
    assert watch.noise.status is Status.RAISED_FLOOR


def test_a_steady_floor_stays_where_it_is_for_a_long_run(rng):
    watch = Watch(rng)
    floor_db = watch.see(lambda: SKIRTS + 10 * (rng.random(CHANNELS) < 0.2), 30_000)
    assert floor_db == pytest.approx(SKIRTS, abs=0.35)
    assert watch.noise.status is Status.OK


@pytest.mark.parametrize("seed", range(12))
def test_no_hump_or_slope_of_six_decibels_is_taken_for_noise(seed):
    rng, place = np.random.default_rng(seed), EVERY / CHANNELS - 0.5
    inner = np.abs(place) <= 0.4
    hump = np.exp(-(((place - rng.uniform(-0.4, 0.4)) / rng.uniform(0.05, 0.6)) ** 2))
    for shape in (hump, place * rng.choice([-1, 1])):
        level_db = 6 * (shape - shape[inner].min()) / np.ptp(shape[inner])
        excess_db = level_db - Watch(rng).see(level_db, 80)
        assert excess_db[inner].max() > 1


def test_an_uneven_rise_never_becomes_the_floor(rng):
    watch = Watch(rng)
    watch.see(FLAT, 50)
    assert watch.see(lambda: rng.uniform(5, 20, CHANNELS), 1000).max() < 1


def test_a_given_floor_exposes_a_band_that_is_always_full(rng):
    assert Watch(rng, given=0.0).see(FLAT + 10, 500) == pytest.approx(FLAT)
