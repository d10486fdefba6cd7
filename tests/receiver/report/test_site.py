"""Reports straight from surveys and recordings, against plain counts."""

import base64
import zlib
from datetime import datetime, timedelta

import numpy as np
import pandas
import pytest

from channel_emulator.air import Tuner
from receiver import InputError
from receiver.report import digest, emitters
from receiver.report.basis import Request
from receiver.report.emitters import repeat_period
from receiver.report.page import describe, write_report
from tests.support import mabcss, noise, receive, tone

BINS = 40


def save(path, levels, seconds, zone=""):
    """In rtl_power's layout, with bins of 10 kHz from 430 MHz."""
    with path.open("w") as file:
        for second, sweep in zip(seconds, levels, strict=True):
            when = datetime(2025, 3, 3) + timedelta(seconds=int(second))
            head = f"{when:%Y-%m-%d, %H:%M:%S}{zone}, 430000000, 430400000, 10000.00, 64"
            print(head, *(f"{level:.2f}" for level in sweep), sep=", ", file=file)
    return path


def band_of(path, request=None, **options):
    (band,) = describe(path, request, options)["bands"]
    return band


def unpacked(text, kind):
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), kind).reshape(-1, BINS)


@pytest.fixture
def days(tmp_path, rng):
    """Three days, busy in the evenings and most of all from 19:15 to 20:15."""
    seconds = np.arange(0, 3 * 86400, 300)
    hours = seconds % 86400 / 3600
    load = 0.3 * ((hours >= 18) & (hours < 22)) + 0.6 * ((hours >= 19.25) & (hours < 20.25))
    busy = (rng.random((len(seconds), BINS)) < load[:, None]) & (np.arange(BINS) % 3 == 0)
    levels = (rng.normal(-80, 0.4, busy.shape) + 15 * busy).round(2)
    return save(tmp_path / "days.csv", levels, seconds), levels, busy


def test_occupancy_is_the_plain_count_by_channel_interval_and_hour(days, monkeypatch):
    monkeypatch.setattr(digest, "_CHUNK_BYTES", 50_000)
    path, levels, busy = days
    band = band_of(path, Request(interval_s=7200))
    table = {name: np.array(column, float) for name, column in band["table"].items()}
    assert table["occupancy"] == pytest.approx(busy.mean(axis=0), abs=1e-5)
    assert table["at_most"] == pytest.approx(table["occupancy"])
    assert ((levels > table["threshold_db"]) == busy).all()
    assert band["intervals"]["band"] == pytest.approx(busy.reshape(36, -1).mean(axis=1), abs=1e-5)
    hourly = busy.reshape(3, 24, 12, BINS).mean(axis=(0, 2))
    assert (unpacked(band["hours"]["channels"], "<u2") - 1) / 1e4 == pytest.approx(hourly, abs=1e-4)
    assert table["busiest_hour"] == pytest.approx(hourly.max(axis=0), abs=1e-5)
    peak = busy.reshape(3, 288, BINS)[:, 231:243].mean()
    assert band["busy_hour"] == {
        "start_s": 19.25 * 3600,
        "occupancy": pytest.approx(peak, abs=1e-5),
    }
    assert table["max_db"] == pytest.approx(levels.max(axis=0))
    assert table["median_db"] == pytest.approx(np.median(levels, axis=0), abs=0.3)
    assert table["mean_db"] == pytest.approx(10 * np.log10((10 ** (levels / 10)).mean(0)), abs=0.01)
    highest = levels.reshape(-1, band["slots_a_row"], BINS).max(axis=1)
    assert unpacked(band["levels"], "<i2") / 10 == pytest.approx(highest, abs=0.051)


def test_intervals_lengthen_as_a_log_grows_and_lose_no_count(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(digest, "_CHUNK_BYTES", 50_000)
    busy = (rng.random((2400, BINS)) < 0.3) & (np.arange(BINS) % 5 == 0)
    band = band_of(save(tmp_path / "a.csv", 20.0 * busy - 80, range(2400)))
    assert band["interval_s"] == 30
    assert band["intervals"]["band"] == pytest.approx(busy.reshape(80, -1).mean(axis=1), abs=1e-5)


def test_a_log_gives_the_report_of_its_source(days, tmp_path):
    receive(source=days[0], log=(log := tmp_path / "a.sqlite"))
    logged, direct = band_of(log), band_of(days[0])
    for name in ("table", "levels", "spans", "emissions", "hours", "clock", "margin_db"):
        assert logged[name] == direct[name]
    with pytest.raises(InputError, match="drop --threshold"):
        describe(log, None, {"threshold": -70})


def test_the_command_writes_the_channels_as_plain_numbers(days, tmp_path):
    path, levels, _ = days
    done = mabcss("report", path, "--threshold", "-65", "--out", out := tmp_path / "table.csv")
    table = pandas.read_csv(out)
    assert (done.returncode, {kind.kind for kind in table.dtypes}) == (0, {"i", "f"})
    assert table.frequency_hz.tolist() == list(range(430_000_000, 430_400_000, 10_000))
    assert table.occupancy.tolist() == pytest.approx((levels > -65).mean(axis=0), abs=1e-5)
    for wrong, cause in ((["-o", path], "not a report's table"), (["--interval", "x"], "15min")):
        done = mabcss("report", path, *wrong)
        assert (done.returncode, cause in done.stderr, done.stderr.count("\n")) == (2, True, 1)


def test_the_best_span_is_free_and_far_from_neighbours_and_noise(tmp_path, rng):
    busy = np.isin(np.arange(BINS), [0, 4, 10, 22, 39]) & (rng.random((200, BINS)) < 0.5)
    floor_db = 0.2 * (np.arange(BINS) - 20).clip(0)
    levels = rng.normal(-80, 0.2, busy.shape) + floor_db + 20 * busy
    path = save(tmp_path / "a.csv", levels, range(200))
    spans = band_of(path, Request(bandwidth_hz=45e3))["spans"]
    assert (spans[0]["first_channel"], spans[0]["last_channel"], spans[0]["free"]) == (14, 18, 1)
    assert spans[0]["high_hz"] - spans[0]["low_hz"] == 50e3
    for span in spans:
        within = busy[:, span["first_channel"] : span["last_channel"] + 1]
        assert span["free"] == pytest.approx(1 - within.any(axis=1).mean())
    assert band_of(path, Request(bandwidth_hz=1e6))["spans"] == []


def test_a_pause_is_a_gap_and_ends_what_was_on_the_air(tmp_path):
    levels = np.full((40, BINS), -80.0) + 20 * (np.arange(BINS) == 7)
    band = band_of(save(tmp_path / "a.csv", levels, np.arange(40) + 5000 * (np.arange(40) >= 25)))
    assert (np.diff(band["row_times_s"])[24], band["gaps_s"]) == (5001, 5000)
    assert [emission["duration_s"] for emission in band["emissions"]] == [25, 15]


def test_nothing_is_dated_or_tuned_that_the_file_does_not_say(tmp_path, rng):
    levels = rng.normal(-80, 0.4, (5, BINS))
    np.savetxt(table := tmp_path / "table.csv", levels, delimiter=",", fmt="%.2f")
    (noise(rng, 1 << 16) / 100).astype("c8").tofile(raw := tmp_path / "a.cf32")
    for path, options, expected in (
        (save(tmp_path / "local.csv", levels, range(5)), {}, ("local", "radio")),
        (save(tmp_path / "zoned.csv", levels, range(5), "+02:00"), {}, ("utc", "radio")),
        (table, {}, ("slots", "channels")),
        (table, {"slot_time": "2s", "rate": "1M"}, ("offset", "offset")),
        (raw, {"rate": "1M"}, ("offset", "offset")),
        (raw, {"rate": "1M", "center": "433M"}, ("offset", "radio")),
    ):
        band = band_of(path, **options)
        assert (band["clock"], band["axis"]) == expected
        assert (band["hours"] is None) == (band["row_times_s"][0] == 0) == (path in (table, raw))
    written = pandas.read_csv(write_report(table, tmp_path / "out.csv"))
    assert written[["frequency_hz", "mean_idle_s", "longest_idle_s"]].isna().all(axis=None)
    with pytest.raises(InputError, match="no frequencies"):
        band_of(table, Request(bandwidth_hz=1e5))


def test_clipped_slots_count_for_the_signal_that_clips_and_for_no_other(tmp_path, rng):
    time = np.arange(16 * 128 * 100)
    on = (time // 2048 % 10 >= 7) & (time < 180_000)
    iq = noise(rng, len(time)) + 80 * on * tone(len(time), 3 / 16)
    Tuner(bits=8, noise_steps=5).record(iq).tofile(path := tmp_path / "a.cf32")
    band = band_of(path, rate="1M", channels=16, snapshots=128)
    occupancy, at_most = (np.array(band["table"][name], float) for name in ("occupancy", "at_most"))
    assert on.mean() <= occupancy[11] <= at_most[11] < 0.5
    # The third harmonic falls in channel 15.
    assert np.nanmax(occupancy[[*range(9), 14, 15]]) < 0.03
    assert at_most.min() > on.mean()
    assert band["advice"] == ["many slots clipped; lower the gain"]
    assert band["sources"][0]["period_s"] == pytest.approx(0.02048, rel=0.01)


def test_the_bound_holds_under_every_impairment(tmp_path):
    decisions, _ = receive(log=(log := tmp_path / "a.jsonl"), impair="all", slots=1200)
    truth = np.bincount([c for d in decisions for c in d.truth], minlength=64) / 1200
    at_most = np.array(band_of(log)["table"]["at_most"])
    assert np.mean(truth <= at_most) >= 0.95
    assert np.sort(at_most)[8] < 0.6


def test_a_period_is_found_through_misses_and_jitter_but_not_in_random_times(rng):
    starts = 57.0 * np.flatnonzero(rng.random(40) < 0.8)
    assert repeat_period(starts + rng.normal(0, 0.2, len(starts)), 0.01) == pytest.approx(
        57, abs=0.05
    )
    for resolution in (0.001, 1):
        gaps = (np.ceil(rng.exponential(20, 3 + n % 30) / resolution) for n in range(600))
        found = [repeat_period(each.cumsum() * resolution, resolution) for each in gaps]
        assert sum(period is not None for period in found) <= 3


def test_only_the_strongest_emissions_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(emitters, "MOST_KEPT", 3)
    levels = np.full((50, BINS), -80.0)
    levels[::5, 9] += np.arange(10, 20)
    band = band_of(save(tmp_path / "a.csv", levels, range(50)))
    assert band["emissions_in_all"] == 10
    assert [round(emission["power_db"]) for emission in band["emissions"]] == [-63, -62, -61]


def test_the_runs_of_a_log_can_be_told_apart_and_chosen(tmp_path):
    log, ids = tmp_path / "a.jsonl", []
    for bins in (4, 10):
        levels = np.full((20, BINS), -80.0) + 20 * (np.arange(BINS) < bins)
        ids.append(receive(source=save(tmp_path / "s.csv", levels, range(20)), log=log)[1].run.run)
    runs = band_of(log)["runs"]
    assert [(r["id"], r["first_place"], r["busy_calls"]) for r in runs] == [
        (ids[0], 0, 80),
        (ids[1], 20, 200),
    ]
    assert band_of(log, Request(run=ids[1][:8]))["occupancy"] == 0.25
    with pytest.raises(InputError, match=ids[0]):
        band_of(log, Request(run="x"))


@pytest.mark.parametrize("kept", ["decision", "occupancy"])
@pytest.mark.parametrize("clipped_from", [0, 50])
def test_a_wholly_clipped_time_has_no_occupancy_of_the_band(tmp_path, rng, kept, clipped_from):
    on = np.arange(2048 * 100) >= 2048 * clipped_from
    iq = noise(rng, len(on)) + 80 * on * tone(len(on), 3 / 16)
    Tuner(bits=8, noise_steps=5).record(iq).tofile(path := tmp_path / "a.cf32")
    options = {"rate": "204.8k", "channels": 16, "snapshots": 128, "occupancy_interval": "0.25s"}
    receive(source=path, log=(log := tmp_path / "a.jsonl"), log_only=kept, **options)
    band = band_of(log, Request(interval_s=0.25))
    shares = band["intervals"]["band"]
    assert shares[2:] == [None, None]
    if clipped_from:
        assert max(shares[:2]) < 0.01
        assert band["occupancy"] < 0.1
    else:
        assert band["occupancy"] is None


def test_a_page_names_no_folder(tmp_path, rng):
    (folder := tmp_path / "private").mkdir()
    (1000 * rng.normal(size=200_000)).astype("<i2").tofile(path := folder / "a.ri16")
    options = {"rate": "1M", "format": "ri16_le", "channels": 16}
    page = write_report(path, tmp_path / "a.html", options=options).read_text()
    assert "a.ri16 holds real samples" in page
    assert "private" not in page
    assert tmp_path.name not in page
