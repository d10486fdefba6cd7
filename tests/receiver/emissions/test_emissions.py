import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from channel_emulator.air import Air, Tuner
from receiver import Emission, Summary
from receiver.bus.log import read_records
from receiver.bus.messages import decode
from receiver.bus.position import Position
from receiver.emissions.extent import Scratch, refine
from receiver.emissions.sightings import CHANNEL, SIGHTING, find_signals
from tests.emission_support import RATE_HZ, SCENES, Collected, listen, matched, scene
from tests.support import RECORDINGS, noise, read_csv, receive, tone


@pytest.mark.parametrize("name", SCENES)
def test_each_transmission_is_one_emission(tmp_path, rng, name):
    pairs, found = matched(tmp_path, air := scene(name, rng))
    assert len(pairs) >= 0.9 * max(len(air.truth), found)
    # A slot is 8 ms long, and a channel 16 kHz wide.
    late_s = [abs(emission.offset_s - sent.start / RATE_HZ) for sent, emission in pairs]
    off_hz = [abs(e.center_hz - (sent.low + sent.high) / 2 * RATE_HZ) for sent, e in pairs]
    assert np.median(late_s) < 0.0015
    assert np.median(off_hz) < 3000


@pytest.mark.parametrize("options", [{}, {"band": "99.7M:100.3M:20k"}, {"level_offset": -30}])
def test_its_power_width_and_snr_are_those_that_were_sent(tmp_path, rng, options):
    air = Air(1 << 18, rng)
    air.add(0.2, 0.08, 15, [(50_000, 180_000)])
    (found,) = listen(tmp_path, air.iq / 100, center="100M", **options).emissions
    assert (found.offset_s, found.duration_s) == pytest.approx((0.05, 0.13), abs=0.001)
    assert (found.center_hz, found.bandwidth_hz) == pytest.approx((100.2e6, 80e3), abs=4e3)
    power_db = 15 + 10 * np.log10(0.08) - 40 + options.get("level_offset", 0)
    assert (found.power_db, found.snr_db) == pytest.approx((power_db, 15), abs=0.5)


def test_a_long_one_is_sent_while_it_lasts_and_ends_with_the_run(tmp_path, rng):
    iq = noise(rng, 350_000) + tone(350_000, 0.2)
    heard = listen(tmp_path, iq / 100, rate="100k", channels=16)
    assert [(e.id, e.final, int(e.duration_s)) for e in heard.emissions] == [
        (0, False, 1),
        (0, False, 2),
        (0, False, 3),
        (0, True, 3),
    ]
    assert [type(message) for message in heard[-2:]] == [Emission, Summary]


def test_a_wide_burst_does_not_swallow_the_carrier_that_it_covers(tmp_path, rng):
    air = Air(1 << 18, rng)
    air.add(0.2, 0.001, 25)
    air.add(0.18, 0.3, 15, [(100_000, 140_000)])
    burst, carrier = listen(tmp_path, air.iq / 100).emissions
    assert burst.bandwidth_hz == pytest.approx(300e3, rel=0.05)
    assert burst.duration_s == pytest.approx(0.04, abs=2 * 0.008192)
    assert carrier.duration_s == pytest.approx(0.262, abs=0.001)
    assert carrier.bandwidth_hz < 10e3


def test_a_faint_carrier_does_not_join_the_bursts_that_come_over_it(tmp_path, rng):
    air = Air(1 << 18, rng)
    air.add(0.2, 0.001, 15)
    air.add(0.2, 0.004, 40, [(50_000, 80_000), (150_000, 180_000)])
    found = [(e.offset_s, e.duration_s) for e in listen(tmp_path, air.iq / 100).emissions]
    np.testing.assert_allclose(found, [(0.05, 0.03), (0.15, 0.03), (0, 0.262)], atol=0.009)


def test_keying_and_the_products_of_clipping_make_no_more(tmp_path, rng):
    time = np.arange(1 << 18)
    keyed = (time // 700 % 3 > 0) & (time > 80_000) & (time < 180_000)
    iq = noise(rng, len(time)) + 60 * keyed * tone(len(time), 0.11)
    (found,) = listen(tmp_path, Tuner(bits=8, noise_steps=6).record(iq)).emissions
    assert found.clipped
    assert (found.center_hz, found.duration_s * RATE_HZ) == pytest.approx((110e3, 100e3), abs=3e3)


def test_mixing_gives_whole_slots_and_channels(tmp_path, rng):
    iq = noise(rng, 1 << 19) + tone(1 << 19, 0.25)
    options = {"channels": 16, "branches": 8, "snapshots": 256, "policy": "sweep"}
    heard = listen(tmp_path, iq / 100, **options)
    (found,), calls = heard.emissions, sum(12 in getattr(each, "busy", ()) for each in heard)
    assert (found.center_hz, found.bandwidth_hz, found.first_channel) == (250e3, 62.5e3, 12)
    assert found.seen_s == pytest.approx(calls * heard[0].slot_s)
    assert found.seen_s < 0.95 * found.duration_s


def signals_among(busy, levels_db):
    """The first and the end of each, as places in `busy`."""
    channels, found, at = np.zeros(30, CHANNEL), np.zeros(30, SIGHTING), np.array(busy, np.int64)
    channels["adjoins"], power = True, 10 ** (np.array(levels_db) / 10)
    count = find_signals(channels, at, power, power / 2, at[:0], at, False, True, 0.0, 1.0, found)
    return [(busy.index(each["first"]), busy.index(each["last"]) + 1) for each in found[:count]]


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 30)), max_size=30))
def test_signals_part_the_busy_channels_at_gaps_and_valleys_only(cells):
    busy = [channel for channel, (is_busy, _) in enumerate(cells) if is_busy]
    levels = [cells[channel][1] for channel in busy]
    parts = signals_among(busy, levels)
    assert [i for first, end in parts for i in range(first, end)] == list(range(len(busy)))
    assert all(busy[end - 1] - busy[first] == end - 1 - first for first, end in parts)
    for (first, cut), (_, end) in itertools.pairwise(parts):
        peak = min(max(levels[first:cut]), max(levels[cut:end]))
        assert busy[cut] > busy[cut - 1] + 1 or peak > levels[cut - 1] + 6


def test_two_peaks_in_one_run_are_two_signals():
    assert signals_among([3, 4, 5, 6, 7], [9, 20, 8, 18, 15]) == [(0, 3), (3, 5)]


@given(st.integers(0, 28), st.integers(2, 12), st.integers(0, 20), st.integers(1, 12))
def test_the_kernel_finds_a_box_and_its_plain_mean(row, rows, column, columns):
    # A channel is one column of 1 Hz, and a row lasts 1 s. The band ends with the last column.
    floor, channels, found = np.linspace(1, 2, 35), np.zeros(35, CHANNEL), np.zeros(22, SIGHTING)
    channels["low_hz"], channels["high_hz"], channels["noise"] = range(35), range(1, 36), floor
    found[0] = 0, 40, 0, 35, 1, 1, 0, 34
    power = np.tile(floor, (40, 1))
    power[row : row + rows, 3 + column : 3 + column + columns] += 500
    power = np.pad(power, ((0, 0), (5, 0)), constant_values=1e6).astype("f4")
    grid = -5.0, 1.0, 0.0, 1.2, 1.0
    assert refine(channels, found, 1, 1, power, np.arange(35), *grid, *Scratch.of(40, 40)) == 2
    box, noise = (row, row + rows, 3 + column, 3 + column + columns), floor[3 + column :][:columns]
    assert found[1].tolist()[:6] == pytest.approx((*box, 500 * columns, noise.sum()), rel=1e-5)


def test_thousands_of_signals_are_each_followed(tmp_path, rng):
    levels = np.full((12, 3000), -90.0)
    starts, lengths = rng.integers(0, 6, 1000), rng.integers(1, 6, 1000)
    for i, (start, length) in enumerate(zip(starts, lengths, strict=True)):
        levels[start : start + length, 3 * i] = -60
    np.savetxt(source := tmp_path / "levels.txt", levels, delimiter=",", fmt="%.1f")
    receive(source=source, threshold=-80, sinks=[heard := Collected()])
    found = sorted((e.first_channel, e.offset_s, e.duration_s) for e in heard.emissions)
    np.testing.assert_allclose(found, np.c_[3 * np.arange(1000), starts / 100, lengths / 100])


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "sqlite"])
def test_a_survey_logs_them_in_sequence_and_without_made_up_frequencies(tmp_path, suffix):
    levels = np.full((30, 8), -90.0)
    levels[4:9, 2:4], levels[20:, 6] = -60, -70
    np.savetxt(source := tmp_path / "levels.txt", levels, delimiter=",", fmt="%.1f")
    receive(source=source, log=(log := tmp_path / f"a.{suffix}"), sinks=[heard := Collected()])
    assert [
        (e.offset_s, e.duration_s, e.first_channel, e.last_channel, e.center_hz, round(e.power_db))
        for e in heard.emissions
    ] == [(0.04, 0.05, 2, 3, None, -60), (0.2, 0.1, 6, 6, None, -70)]
    assert list(map(decode, read_records(log)))[1:] == heard[1:]
    position = Position(heard[0].run)
    for message in heard[1:]:
        assert not position.has(message)
        assert not position.lacks_messages_before(message)
        position.advance(message)
    assert all(map(position.has, heard.emissions))


@pytest.mark.parametrize("sweeps", [[20] * 6, [20, 14, 24, 22, 17, 23]])
def test_a_clock_of_whole_seconds_neither_splits_a_carrier_nor_joins_bursts(tmp_path, sweeps):
    with (source := tmp_path / "sweep.csv").open("w") as file:
        for sweep, second in enumerate(np.arange(6).repeat(sweeps)):
            levels = -90, -50, -90, -90, -50 if sweep % 5 == 0 else -90
            when = f"2024-01-01, 12:00:0{second}"
            print(when, 100_000_000, 105_000_000, "1000000.00", 20, *levels, sep=", ", file=file)
    receive(source=source, threshold=-70, sinks=[heard := Collected()])
    assert sorted(e.first_channel for e in heard.emissions if e.final) == [1] + [4] * 24


@pytest.mark.skipif(not (RECORDINGS / "f007th.cu8").exists(), reason="needs the shared recordings")
def test_five_sensors_make_five_transmissions():
    receive(source=RECORDINGS / "f007th.cu8", rate="250k", sinks=[heard := Collected()])
    carrier, *sensors = sorted((e for e in heard.emissions if e.final), key=lambda e: e.offset_s)
    listed = read_csv(RECORDINGS / "f007th.computed-bursts.csv")
    for found, burst in zip(sensors, listed, strict=True):
        times_s = found.offset_s, found.offset_s + found.duration_s
        assert times_s == pytest.approx((burst["start_s"], burst["end_s"]), abs=0.003)
        assert found.center_hz == pytest.approx(burst["peak_offset_hz"], abs=3000)
    # The file also holds a steady tone, which a plain spectrum shows.
    values = np.fromfile(RECORDINGS / "f007th.cu8", "u1", 1 << 17) - 127.5
    spectrum = abs(np.fft.fft(values.view(complex) - values.view(complex).mean()))
    tone_hz = np.fft.fftfreq(1 << 16, 1 / 250e3)[spectrum.argmax()]
    assert carrier.center_hz == pytest.approx(tone_hz, abs=500)
