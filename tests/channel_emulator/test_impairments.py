import numpy as np
import pytest

from channel_emulator.occupancy import Scene
from channel_emulator.signals import modulated, scatter_root
from channel_emulator.world import Look, World
from tests.support import noise

EVERY = np.arange(60)
EXACT = Look(1 << 16)


def world(rng, *names, **scene):
    return World(Scene(60, **{"snr_db": (10, 10)} | scene, impairments=names), True, 1.0, rng)


def history(made, slots, look=EXACT):
    """Busy flags and powers, slots by channels."""
    rows = []
    for _ in range(slots):
        made.advance()
        rows.append((np.isin(EVERY, made.truth), made.powers(EVERY, look)))
    return map(np.array, zip(*rows, strict=True))


@pytest.mark.parametrize("snapshots", [2, 10])
def test_a_scatter_root_has_the_moments_of_a_wishart_matrix(rng, snapshots):
    sources, power = noise(rng, 3, 5), rng.uniform(1, 5, 5)
    sigma = (sources * power) @ sources.conj().T
    roots = [scatter_root(sources, power, snapshots, rng) for _ in range(8000)]
    sums = np.array([root.T @ root.conj() for root in roots])
    scale = np.outer(sigma.diagonal(), sigma.diagonal()).real
    assert (np.abs(sums.mean(axis=0) / snapshots - sigma) < 0.03 * scale**0.5).all()
    assert sums.var(axis=0) == pytest.approx(snapshots * scale, rel=0.12)


def test_a_jump_changes_the_occupancy_at_once(rng):
    busy, _ = history(world(rng, p00=0.99, p10=0.49, jump=(50, 0.9)), 100)
    assert (busy[:50].mean(), busy[50].mean(), busy[50:].mean()) == pytest.approx(
        (0.02, 0.9, 0.9), abs=0.1
    )


def test_the_floor_is_uneven_and_falls_at_the_edges(rng):
    floor_db = 10 * np.log10(next(iter(list(history(world(rng, "floor", p00=1), 1))[1])))
    assert 1 < np.ptp(floor_db[6:-6]) < 3.5
    assert floor_db[0] < floor_db[7] - 8


def test_the_gain_wanders_and_steps(rng):
    level_db = 10 * np.log10(list(history(world(rng, "gain", p00=1), 3100))[1].mean(axis=1))
    steps = np.abs(np.diff(level_db))
    assert 3 < steps.max() < 10.1
    assert np.median(steps) < 0.01 < np.ptp(level_db[:199])


def test_the_spike_is_not_a_transmitter(rng):
    busy, power = history(world(rng, "dc", p00=1), 2)
    assert not busy.any()
    assert power[0] == pytest.approx(1 + 30 * (EVERY == 30), rel=0.03)


def test_carriers_are_never_idle_and_varied_channels_differ(rng):
    assert next(history(world(rng, "carriers"), 100)).all(axis=0).sum() == 6
    busy = next(history(world(rng, "varied"), 1500))
    memory = [np.corrcoef(column[1:], column[:-1])[0, 1] for column in busy.T if column.std()]
    assert min(memory) < 0.15
    assert max(memory) > 0.85
    assert np.ptp(busy.mean(axis=0)) > 0.4


@pytest.mark.parametrize("names", [("wide",), ("wide", "modulated")])
def test_a_wide_transmitters_channels_are_correlated(rng, names):
    made = world(rng, *names, snr_db=(30, 30))
    made.advance(np.ones(60, bool))
    rows = made.branches(EVERY, np.eye(60, dtype=complex), Look(8192))[0]
    correlation = np.abs(rows.T @ rows.conj()) / 8192 / 1000
    neighbours = correlation.diagonal(1)
    assert 15 < (np.abs(neighbours - 0.5) < 0.1).sum() < 45
    assert np.median(correlation.diagonal(3)) < 0.03


def test_a_burst_starts_within_its_first_slot(rng):
    made = world(rng, "bursts", snr_db=(30, 30))
    made.advance(np.zeros(60, bool))
    made.advance(np.ones(60, bool))
    early, late = (made.powers(EVERY, Look(1024, *span)) for span in ((0, 0.5), (0.5, 1)))
    assert (early.mean(), late.mean()) == pytest.approx((250, 750), abs=120)
    made.advance(np.ones(60, bool))
    assert made.powers(EVERY, EXACT) == pytest.approx(1001, rel=0.02)


def test_loud_signals_clip_and_leak(rng):
    loud, clipping = world(rng, "loud"), world(rng, "loud", "clip")
    for made in (loud, clipping):
        made.advance(np.ones(60, bool))
    power = loud.powers(EVERY, EXACT)
    assert (power > 9e5).sum() == 3
    power = clipping.powers(EVERY, Look(256))
    assert clipping.branches(EVERY, np.ones((1, len(EVERY)), complex), Look(256))[1]
    assert power.max() <= 2e5
    assert clipping.branches(EVERY, noise(rng, 4, 60), Look(256))[1]


def test_fading_is_rayleigh_and_a_deep_fade_is_not_busy(rng):
    busy, power = history(world(rng, "fading", p00=0, p10=0), 1500)
    assert (power.mean() - 1, power.std()) == pytest.approx((10, 10), rel=0.06)
    assert 1 - busy.mean() == pytest.approx(1 - np.exp(-0.1), abs=0.015)


def test_modulated_signals_have_unit_power_and_are_not_gaussian(rng):
    power = np.abs(modulated(1024, np.arange(4), rng)) ** 2
    assert power.mean(axis=0) == pytest.approx(1, rel=1e-5)
    assert power.std(axis=0) == pytest.approx([0, 0, 1, 0], abs=1e-5)
