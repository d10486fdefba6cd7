"""Signals as they are on air, through a tuner, with default options: as a file, a plan and live."""

import numpy as np
import pytest

from channel_emulator.air import Air, Tuner, chirps, fsk, ofdm, white
from receiver import Receiver, Status
from receiver.recovery.noise import dispersion
from tests.support import receive

RATE_HZ, LENGTH, WIDTH = 1e6, 1 << 20, 1 / 64
PATHS = {
    "channels": {},
    "band": {"band": "99.59375M:100.40625M:15625"},
    "live": {"as_live": True},
}
every_path = pytest.mark.parametrize("path", PATHS)
also_mixed = pytest.mark.parametrize(
    "options", [{}, {"as_live": True}, {"branches": 8, "snapshots": 256}]
)


@pytest.fixture
def air(rng):
    return Air(LENGTH, rng)


@pytest.fixture
def listen(tmp_path):
    def run(iq, path="channels", tuner=Tuner(), gain=1.0, **options):  # noqa: B008
        tuner.record(iq, gain).tofile(tmp_path / "air.cf32")
        options |= {"source": tmp_path / "air.cf32", "rate": RATE_HZ, "center": "100M"}
        return receive(**options | PATHS[path])

    return run


def score(air, decisions, receiver, from_s=0.0):
    """Shares of idle and of busy calls: in cells with a detectable signal, and in clear ones."""
    centers = (np.array(receiver.run.frequencies_hz) - 100e6) / RATE_HZ
    starts = np.array([[d.offset_s * RATE_HZ] for d in decisions])
    ends = starts + [[d.duration_s * RATE_HZ] for d in decisions]
    occupied, near = np.zeros((2, len(decisions), len(centers)), bool)
    for sent in air.truth:
        time = np.minimum(ends, sent.end) - np.maximum(starts, sent.start)
        band = np.minimum(centers + WIDTH / 2, sent.high) - np.maximum(
            centers - WIDTH / 2, sent.low
        )
        samples = time.clip(0) * band.clip(0)
        occupied |= (sent.snr * samples >= 80) & (sent.snr * samples**0.5 >= 10)
        near |= (time > -16 / WIDTH) & (band > -WIDTH)
    inner = (np.abs(centers) > 1.5 * WIDTH) & (np.abs(centers) < 0.38)
    if receiver.settings.as_live:
        from_s = max(from_s, 0.52)
    clear = ~near & inner & (starts >= from_s * RATE_HZ)
    calls = np.zeros((2, *occupied.shape), bool)
    for row, decision in enumerate(decisions):
        calls[0, row, decision.idle] = calls[1, row, decision.busy] = True
    return [calls[:, cells].sum(axis=1) / max(cells.sum(), 1) for cells in (occupied, clear)]


def assert_right(air, run, from_s=0.0):
    (missed, found), (usable, ghosts) = score(air, *run, from_s)
    assert missed < 0.01
    assert found > 0.95
    assert usable > 0.93
    assert ghosts < 0.02


def spells(rng, length, every):
    starts = np.arange(100_000, LENGTH - 2 * every, every) + rng.integers(every // 2)
    return [(start, start + length) for start in starts.tolist()]


def add_traffic(air, rng, snr_db=15):
    for center in (-0.27, 0.11, 0.22):
        air.add(center, 0.02, snr_db, spells(rng, 90_000, 230_000))


@every_path
def test_short_bursts_narrow_signals_and_wide_pulses(air, rng, listen, path):
    air.add(-0.2, 0.04, 13, spells(rng, 400, 31_000))
    air.add(0.153, 0.001, 13, spells(rng, 200_000, 330_000), fsk(LENGTH, 0.001, rng))
    air.add(0.0, 1.0, 15, spells(rng, 250, 97_000))
    assert_right(air, listen(air.iq, path))


def test_a_burst_in_the_last_samples_of_a_slot_or_of_the_file(air, listen):
    slot, length = 64 * 128, 100 * 64 * 128 + 5000
    air.add(0.25, 0.05, 20, [(50 * slot - 150, 50 * slot), (length - 1200, length - 900)])
    decisions, receiver = listen(air.iq[:length])
    assert (len(decisions), receiver.run.slots, receiver.summary.unread_samples) == (101, 101, 0)
    assert decisions[-1].duration_s == 5000 / RATE_HZ
    assert [48 in decisions[n].busy for n in (48, 49, 99, 100)] == [False, True, False, True]


def test_weak_wide_signals_show_over_runs_of_channels(air, rng, listen):
    air.add(-0.19, 0.25, -4, spells(rng, 100_000, 260_000), chirps(LENGTH, 0.25, 512, rng))
    decisions, _ = listen(air.iq)
    on = [d for d in decisions if any(s.start < d.offset_s * 1e6 < s.end - 8192 for s in air.truth)]
    assert np.mean([np.isin(range(13, 27), d.idle) for d in on]) < 0.03


@every_path
def test_the_floor_is_learned_in_the_gaps_of_a_keyed_signal(air, listen, path):
    air.add(0, 1, 8, [(start, start + 3500) for start in range(0, LENGTH, 5000)])
    decisions, receiver = listen(air.iq, path)
    assert not any(d.idle for d in decisions)
    quiet, _ = listen(white(LENGTH, np.random.default_rng(1)), path)
    assert np.median(decisions[-2].noise_db) == pytest.approx(
        np.median(quiet[-2].noise_db), abs=0.7
    )
    assert score(air, decisions, receiver)[0][1] > 0.9


@every_path
@pytest.mark.parametrize(
    ("carriers", "prefix", "snr_db"), [(64, 16, -3), (128, 4, 10), (2048, 256, 0)]
)
def test_ofdm_that_fills_the_band_is_never_idle(air, rng, listen, path, carriers, prefix, snr_db):
    air.add(0, 1, snr_db, waveform=ofdm(LENGTH, carriers, prefix, rng))
    decisions, _ = listen(air.iq, path)
    assert not any(d.idle for d in decisions)
    assert decisions[-1].status is Status.STRUCTURED_FLOOR


def test_nor_a_short_prefix_that_calibration_dwells_see_in_pieces(rng, listen):
    air = Air(length := 3 * LENGTH, rng)
    air.add(0, 1, 10, waveform=ofdm(length, 512, 16, rng))
    decisions, _ = listen(air.iq, branches=16, snapshots=256, as_live=True, seed=1)
    assert not any(d.idle for d in decisions)
    assert decisions[-1].status is Status.STRUCTURED_FLOOR


@also_mixed
@pytest.mark.parametrize("phases", [4, 1024], ids=["QPSK", "FM"])
def test_nor_is_a_single_carrier(air, rng, listen, options, phases):
    turns = rng.integers(phases, size=LENGTH) / phases + 0.003 * np.arange(LENGTH)
    air.add(0, 1, 10, waveform=np.exp(2j * np.pi * turns))
    decisions, _ = listen(air.iq, **options)
    assert not any(d.idle for d in decisions)
    assert decisions[-1].status is Status.STRUCTURED_FLOOR


@pytest.mark.parametrize("options", [{}, {"as_live": True}, {"rate": "200k"}])
def test_time_without_samples_does_not_count_as_listening(air, rng, tmp_path, options):
    air.add(0, 1, 10, waveform=ofdm(LENGTH, 512, 128, rng))
    iq = Tuner().record(air.iq)
    iq[: LENGTH // 2] = 0
    iq.tofile(tmp_path / "late.cf32")
    decisions, _ = receive(**{"source": tmp_path / "late.cf32", "rate": RATE_HZ} | options)
    assert not any(d.idle for d in decisions)
    assert decisions[-1].status is Status.STRUCTURED_FLOOR


@also_mixed
def test_nor_one_whose_gaps_are_too_short_to_learn_the_floor_from(air, listen, options):
    air.add(0, 1, 10, [(start, start + 107_000) for start in range(0, LENGTH, 110_000)])
    assert not any(d.idle for d in listen(air.iq, **options)[0])


def test_a_brief_dropout_costs_little(air, listen):
    gain = np.where(np.arange(LENGTH) // 500 == 1200, 0.1, 1.0)
    decisions, _ = listen(air.iq, gain=gain, channels=8, snapshots=1024)
    assert Status.CALIBRATING in {d.status for d in decisions}
    assert {d.status for d in decisions if d.offset_s > 0.9} == {Status.OK}


def test_only_the_channels_that_hold_the_prefix_are_withheld(air, rng, listen):
    air.add(0.2, 0.4, -4, waveform=ofdm(LENGTH, 512, 128, rng))
    idle = np.mean([np.isin(range(64), d.idle) for d in listen(air.iq)[0]], axis=0)
    assert idle[34:56].max() == 0
    assert idle[10:22].min() > 0.85


@pytest.mark.parametrize("snr_db", [-2, 6, 40])
def test_a_jammer_never_becomes_the_floor_until_the_user_says_so(air, listen, tmp_path, snr_db):
    air.add(0, 1, snr_db, [(100_000, LENGTH)])
    Tuner(noise_steps=3).record(air.iq).tofile(tmp_path / "slow.cf32")
    options = {"source": tmp_path / "slow.cf32", "rate": "32k", "bind": "none"}
    decisions = []
    with Receiver(**options) as receiver:
        for decision in receiver:
            decisions.append(decision)
            if decision.slot == 100:
                receiver.accept_floor()
    assert decisions[100].offset_s > 25
    assert not any(d.idle for d in decisions[12:101])
    assert {d.status for d in decisions[22:101]} == {Status.RAISED_FLOOR}
    assert np.mean([len(d.idle) for d in decisions[110:-1]]) > 50


@every_path
def test_a_quiet_start_a_fall_in_gain_and_its_return(air, rng, listen, path):
    add_traffic(air, rng)
    air.add(0.3, 0.0005, 30, waveform=np.ones(LENGTH))
    time = np.arange(LENGTH)
    gain = np.where((time < 4000) | ((time > 640_000) & (time < 810_000)), 0.3, 1.0)
    decisions, receiver = listen(air.iq, path, gain=gain)
    settled = [d for d in decisions if not (0.63 < d.offset_s < 0.68 or 0.80 < d.offset_s < 0.86)]
    assert score(air, decisions, receiver)[0][0] < 0.01
    assert_right(air, ([d for d in settled if d.offset_s < 0.8], receiver), from_s=0.05)
    assert np.median(decisions[-2].noise_db) == pytest.approx(
        np.median(decisions[70].noise_db), abs=0.3
    )


def test_the_step_in_a_coarse_converters_noise_is_no_signal(air, listen):
    """A strong carrier takes noise from a converter that holds two values, and gives it back."""
    time = np.arange(LENGTH)
    keyed = (time // 51_234) % 2 * np.exp(2j * np.pi * 0.2 * time)
    decisions, _ = listen(air.iq + keyed, tuner=Tuner(bits=8, noise_steps=0.45))
    assert sum(len(decision.busy) > 32 for decision in decisions) <= 3
    assert sum(45 in decision.busy for decision in decisions) > 0.45 * len(decisions)


@pytest.mark.parametrize("noise_steps", [0.45, 40], ids=["two values", "light clipping"])
def test_a_coarse_converter_is_not_clipped(air, rng, listen, noise_steps):
    add_traffic(air, rng)
    run = listen(air.iq, tuner=Tuner(bits=8, noise_steps=noise_steps))
    assert Status.CLIPPED not in run[1].summary.statuses
    assert_right(air, run)


@every_path
def test_a_mirror_image_is_no_transmitter(air, listen, path):
    air.add(0.2, 0.02, 40)
    run = listen(air.iq, path, Tuner(image=0.03j, noise_steps=10))
    assert_right(air, run)
    image = np.abs(np.array(run[1].run.frequencies_hz) - 99.8e6).argmin()
    assert np.mean([image in d.idle for d in run[0][70:]]) > 0.9


def test_impulsive_noise_is_allowed_for(air, rng, listen, monkeypatch):
    iq = air.iq + 2.5 * (rng.random(LENGTH // 16) < 0.15).repeat(16) * white(LENGTH, rng)
    learned = listen(iq)[1].summary.idle_per_slot
    monkeypatch.setattr(dispersion, "_MOST", 1.0)
    assert learned > max(32, 3 * listen(iq)[1].summary.idle_per_slot)


def test_channels_and_a_plan_of_the_same_channels_agree(air, rng, listen):
    add_traffic(air, rng, 3)
    even, _ = listen(air.iq)
    planned, _ = listen(air.iq, band="99.5078125M:100.4921875M:15625")
    # The plan lacks channel 0, which shifts the runs of channels by one.
    differ = [
        {c - 1 for c in a.idle if c} ^ set(b.idle) for a, b in zip(even, planned, strict=True)
    ]
    assert sum(map(len, differ)) < 0.002 * 63 * len(differ)


@pytest.mark.parametrize(
    ("rate", "samples", "snapshots"),
    [("250k", 1 << 20, 128), ("2.4M", 1 << 20, 256), ("20M", 1 << 22, 1024), ("20M", 1 << 18, 128)],
)
def test_the_slot_follows_the_rate_and_a_short_file(tmp_path, rng, rate, samples, snapshots):
    white(samples, rng).astype(np.complex64).tofile(tmp_path / "a.cf32")
    assert receive(source=tmp_path / "a.cf32", rate=rate, slots=1)[1].run.snapshots == snapshots


def test_a_very_strong_signal_is_busy_under_a_very_high_min_snr(air, listen):
    air.add(0.25, 0.012, 63)
    decisions, _ = listen(air.iq, tuner=Tuner(bits=24), min_snr=60)
    assert all(48 in d.busy for d in decisions)
