"""Reports from occupancy messages, from several logs and from a folder."""

import base64
import gzip
import json
import zlib
from contextlib import closing

import numpy as np
import pytest
from distributed import LocalCluster
from msgspec.structs import replace

from receiver import Emission, InputError
from receiver.bus.log import Log
from receiver.bus.messages import encode
from receiver.bus.parts import parts_of
from receiver.report.basis import Request
from receiver.report.page import describe
from receiver.settings.retention import Retention
from tests.receiver.bus.test_log import every_format, messages_in
from tests.support import mabcss, noise, receive, tone

SMALL = Retention(only=("occupancy", "emission"))


def only_band(*paths, **request):
    (band,) = describe(paths, Request(**request))["bands"]
    return band


def columns(band):
    return {name: np.array(values, float) for name, values in band["table"].items()}


def both_logs(folder, suffix=".jsonl", **options):
    full, small = folder / "full.jsonl", folder / f"small{suffix}"
    with closing(Log(small, SMALL)) as log:
        decisions, _ = receive(log=full, sinks=[log], **options)
    return decisions, full, small


def record(path, rng, seconds=1.5, hz=0.2):
    """A carrier that is on for 30 ms of every 100, at 256 kS/s."""
    samples = round(256_000 * seconds)
    keyed = tone(samples, hz) * (np.arange(samples) % 25_600 < 7680)
    (0.01 * (noise(rng, samples) + 3 * keyed)).astype("c8").tofile(path)
    return path


@every_format
def test_a_recording_reports_alike_from_its_small_log(tmp_path, rng, suffix):
    source = record(tmp_path / "a_20270104_115958Z_433.92M_256k.cf32", rng, 4)
    options = {"source": source, "channels": 16, "occupancy_interval": "500ms"}
    _, *logs = both_logs(tmp_path, suffix, **options)
    full, small = (only_band(log, interval_s=1.0) for log in logs)
    same = ("span", "statuses", "unknown", "emissions", "sources", "stretches", "occupancy")
    for name in (*same, "interval_starts_s", "intervals", "hours", "gaps_s", "granted"):
        assert small[name] == full[name], name
    assert (len(full["emissions"]), len(full["interval_starts_s"])) == (40, 4)
    assert small["spans"] == [pytest.approx(span, abs=0.011) for span in full["spans"]]
    ours, theirs = columns(small), columns(full)
    assert 0.3 <= np.nanmax(ours["occupancy"]) < 0.4
    for name in ours.keys() - {"median_db", "p90_db"}:
        tolerance = 0.011 if name.endswith("_db") else 1e-5
        assert ours[name] == pytest.approx(theirs[name], abs=tolerance, nan_ok=True), name
    assert np.isnan(ours["median_db"]).all()
    assert not np.isnan(theirs["median_db"]).any()


def test_a_policy_that_avoids_busy_channels_biases_neither_report(tmp_path):
    world = {"channels": 16, "branches": 4, "noiseless": True, "p00": 0.9, "p10": 0.3}
    _, *logs = both_logs(tmp_path, slots=6000, occupancy_interval="5s", policy="k-arm", **world)
    full, small = (columns(only_band(log)) for log in logs)
    assert small["occupancy"] == pytest.approx(full["occupancy"], abs=0.01)
    # The chain is busy for 0.1 / (0.1 + 0.3) of the time.
    assert small["occupancy"].mean() == pytest.approx(0.25, abs=0.02)
    assert small["busy_calls"].mean() < 0.2


def test_no_interval_of_the_report_is_shorter_than_those_logged(tmp_path):
    _, _, small = both_logs(tmp_path, slots=1500, occupancy_interval="5s", noiseless=True)
    for asked_s in (None, 1.0):
        band = only_band(small, interval_s=asked_s)
        assert band["interval_starts_s"] == [0, 5, 10]
    shades = np.frombuffer(zlib.decompress(base64.b64decode(band["shades"])), "u1")
    assert shades.reshape(-1, 64).any(axis=1).tolist() == [True] * 3


def test_a_damaged_interval_is_counted_and_the_rest_is_used(tmp_path):
    _, _, small = both_logs(tmp_path, slots=400, occupancy_interval="1s", noiseless=True)
    run, first, second, *rest = map(json.loads, small.read_text().splitlines())
    second["busy_s"].pop()
    first["transitions"][0] += [1] * 500
    first["observed_s"][0] = 1e300
    small.write_text("".join(json.dumps(each) + "\n" for each in (run, first, second, *rest)))
    page = describe(small)
    assert (page["damaged"], page["bands"][0]["runs"][0]["logged"]) == (1, 300)


def test_a_carrier_is_logged_now_and_then_in_a_small_log(tmp_path):
    run = receive(slots=1, noiseless=True)[1].run
    carrier = Emission(1, run.run, 0, False, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, False, 0)
    sent = [
        replace(carrier, duration_s=seconds, final=seconds == 1999) for seconds in range(1, 2000)
    ]
    for retention, kept in ((SMALL, [1, 901, 1801, 1999]), (None, range(1, 2000))):
        with closing(Log(path := tmp_path / f"{len(kept)}.jsonl", retention)) as log:
            for message in (run, *sent):
                log.send(message, encode(message))
        assert [each.duration_s for each in messages_in(path)[1:]] == list(kept)


@every_format
def test_the_files_of_a_rotated_log_report_as_one_in_any_order(tmp_path, rng, suffix):
    source, whole = record(tmp_path / "a_256k.cf32", rng, 4), tmp_path / "whole.jsonl"
    (folder := tmp_path / "logs").mkdir()
    with closing(Log(rotated := folder / f"a{suffix}", Retention(file_bytes=100_000))) as log:
        receive(source=source, channels=16, log=whole, sinks=[log])
    parts, expected = parts_of(rotated), only_band(whole)
    assert len(parts) >= 3
    for paths in ([rotated], [folder], parts[::-1], [*parts, whole, parts[0]]):
        band = only_band(*paths)
        assert band["emissions"] == expected["emissions"]
        assert band["runs"] == expected["runs"]
        for name, column in columns(band).items():
            assert column == pytest.approx(columns(expected)[name], abs=0.011, nan_ok=True), name
    (alone,) = only_band(parts[1])["runs"]
    assert alone["logged"] == alone["slots"] > 0
    (holed,) = only_band(parts[0], *parts[2:])["runs"]
    assert holed["slots"] - holed["logged"] == alone["logged"]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_logs_open_under_the_names_that_logrotate_gives(tmp_path, suffix):
    log = tmp_path / f"a{suffix}"
    receive(slots=10, noiseless=True, log=log)
    (tmp_path / f"a{suffix}.2.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()
    receive(slots=20, noiseless=True, log=log)
    log.rename(tmp_path / f"a{suffix}-20270104")
    receive(slots=30, noiseless=True, log=log)
    assert [run["logged"] for run in only_band(tmp_path)["runs"]] == [10, 20, 30]


def without_ids(band):
    varying = {"id", "time_ns", "max_latency_ms"}
    runs = [{key: run[key] for key in run.keys() - varying} for run in band["runs"]]
    return band | {"runs": runs, "health": None}


def test_a_folder_of_recordings_reports_as_they_do_one_by_one(tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "air").mkdir()
    names = ["g2_433.92M_256k.cf32", "g10_433.92M_256k.cf32", "g11_868.3M_256k.cf32"]
    for number, name in enumerate(names):
        record(folder / name, rng, hz=0.1 * (number + 1))
        receive(source=f"air/{name}", channels=16, log="each.jsonl")
    (folder / "g3.bin").write_bytes(bytes(1000))
    (folder / "notes.txt").write_text("on the roof")
    (tmp_path / "c.toml").write_text("channels = 16\nlog = 'no.jsonl'\nlog-only = ['event']")
    relative, log = folder.relative_to(tmp_path), tmp_path / "each.jsonl"

    page = describe(relative, Request(jobs=1), {"channels": 16})
    expected = describe(log)["bands"]
    assert list(map(without_ids, page["bands"])) == list(map(without_ids, expected))
    assert [len(band["emissions"]) for band in expected] == [30, 15]
    assert page["notices"][0].startswith("left out g3.bin: ")
    with pytest.raises(InputError, match=r"g3\.bin"):
        describe([relative / "g3.bin", relative / names[0]], Request(jobs=1))

    mabcss("report", log, "-o", "each.csv", check=True)
    report = ["report", "air", "--config", "c.toml"]
    mabcss(*report, "-o", "jobs.csv", "--jobs", 2, check=True)
    monkeypatch.chdir(folder)
    local = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 1}
    scheduler = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(threads_per_worker=2, scheduler_kwargs=scheduler, **local) as cluster:
        address = cluster.scheduler_address
        mabcss(*report, "-o", "dask.csv", "--dask", address, check=True, cwd=tmp_path)
        assert cluster.scheduler.n_tasks > 0
    tables = {(tmp_path / f"{name}.csv").read_text() for name in ("each", "jobs", "dask")}
    assert len(tables) == 1


def test_a_folder_with_nothing_to_report_is_named(tmp_path):
    with pytest.raises(InputError, match="holds no recording, log or survey"):
        describe(tmp_path)
    for name in ("a.bin", "b.bin"):
        (tmp_path / name).write_bytes(bytes(1000))
    with pytest.raises(InputError, match=r"no file of .* can be sensed"):
        describe(tmp_path, Request(jobs=1))


def test_a_report_follows_a_clock_that_was_set_in_mid_run(tmp_path):
    decisions, receiver = receive(slots=200, noiseless=True)
    noon_ns = 1_799_064_000 * 10**9
    with closing(Log(path := tmp_path / "a.jsonl")) as log:
        log.send(run := replace(receiver.run, clock="utc"), encode(run))
        for each in decisions:
            time_ns = noon_ns + each.slot * 10**7 + 3600 * 10**9 * (each.slot >= 100)
            log.send(dated := replace(each, time_ns=time_ns), encode(dated))
    assert only_band(path, interval_s=60)["interval_starts_s"] == [1_799_064_000, 1_799_067_600]
