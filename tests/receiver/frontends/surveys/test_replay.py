"""Whole files: as people save them, damaged, long and real."""

import gzip
import re
import tracemalloc
from contextlib import closing

import numpy as np
import pytest

from receiver import InputError, Receiver, RunError, Settings
from receiver.frontends.surveys import rows, sweeps
from receiver.frontends.surveys.replay import Replay, reopening
from tests.receiver.frontends.surveys.support import (
    BUSY,
    MATRIX,
    RESAVED,
    assert_reads,
    hop,
    log,
    occupancy,
    table,
    unknown,
)
from tests.support import RECORDINGS, receive

SURVEYS = RECORDINGS.with_name("surveys")


def test_a_cut_off_gzip_file_is_replayed_as_far_as_it_goes(save, caplog):
    found = occupancy(save(gzip.compress("".join(log()).encode(), 0)[:-60], "a.csv.gz"))
    np.testing.assert_array_equal(found, unknown(np.s_[2, 12:]))
    assert "cut off" in caplog.text


@pytest.mark.parametrize("change", RESAVED)
def test_files_as_people_save_them(save, change):
    matrix = "".join(",".join(f"{30 * cell - 90.5}" for cell in row) + "\n" for row in BUSY)
    assert_reads(save(RESAVED[change]("".join(log(repeat=True)))), BUSY)
    assert_reads(save(RESAVED[change](matrix)), BUSY)
    assert_reads(save(RESAVED[change](table())), BUSY, idle_value=0)
    assert_reads(save(RESAVED[change](table())), 1 - BUSY, idle_value=1)


def test_what_else_is_assumed_is_said(save, caplog):
    occupancy(save(f"-90.5,-90.5\n{MATRIX}"))
    assert "numbers up to line 1" in caplog.text
    assert "over 2.5 dB above the noise floor are taken as busy" in caplog.text
    occupancy(save(log() + log()))
    assert "times go back at line 13" in caplog.text


LOG = "".join(log())


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (table(), {}, "--idle-value"),
        (table(), {"threshold": 0.5}, "--idle-value"),
        (table().replace("\n2,0", "\n2,7"), {"idle_value": 1}, "line 3 holds 7"),
        (table().replace("\n2,0", "\n2,7"), {}, "--idle-value"),
        (table().replace("\n2,0", "\n2"), {"idle_value": 1}, "line 3 has 16 cells"),
        (table().replace("\n1,1", "\n1,l"), {"idle_value": 1}, "line 2, column 2"),
        (LOG, {"idle_value": 1}, "not a table of 0 and 1"),
        (LOG, {"channels": 17}, "only 16 bins"),
        (LOG, {"center": "1M"}, "states its frequencies"),
        (LOG.replace("-10.25", "-10.25 dB"), {}, "line 1, column 7"),
        (LOG.replace(".", ","), {}, "commas both within and between"),
        (LOG.replace("2001-09-09", "9/10/2001"), {}, "day or the month.*--slot-time"),
        (LOG.replace("01:46:", "46:"), {}, "not a time"),
        (re.sub(r"\d{9}", "1E+08", LOG), {}, "Hz low"),
        (LOG.replace("09, 01", "09 01"), {}, "Hz low"),
        (LOG.encode("utf-16"), {}, "UTF-8"),
        ("time,freq_mhz,db\n0,88.0,-40\n0,88.1,-20\n", {}, "rtl_power's format"),
        (MATRIX.replace(".", ","), {}, "commas both within and between"),
        (sorted(log(), key=lambda line: line.split(",")[2]), {}, "sorted by frequency"),
        ("1e-9,2e-9\n3e-6,1e-9\n", {}, "linear"),
        ("", {}, "no rows of plain numbers"),
        ("nan,nan\n", {}, "no valid level"),
        (LOG.replace("640000.00", "0.5"), {}, "4 levels where .* 5,120,000 bins"),
        ("-1," * 70_000, {}, "group them with --channels"),
        ("0," * (rows.MOST_BINS + 10), {}, "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_what_would_be_misread_is_refused(save, text, options, cause):
    with pytest.raises(InputError, match=rf"a\.csv.*{cause}"):
        receive(source=save(text), **options)


@pytest.fixture
def short_head(monkeypatch):
    monkeypatch.setattr(sweeps, "HEAD_CELLS", 2000)


@pytest.mark.usefixtures("short_head")
def test_a_fault_far_into_a_file_ends_the_run_with_its_line(save):
    lines = [*log(np.tile(BUSY, (50, 1)), time=lambda *_: 40), hop(41, 9, [0] * 4)]
    receiver = Receiver(source=save(lines), bind="none")
    with pytest.raises(RunError, match="line 601 leaves the band"):
        list(receiver)
    assert receiver.summary.slots >= 149


@pytest.mark.usefixtures("short_head")
@pytest.mark.parametrize("kind", ["log", "table"])
def test_memory_does_not_grow_with_the_file(save, kind):
    def peak_bytes(repeats):
        busy = np.tile(BUSY, (repeats, 1))
        path = save(log(busy, time=lambda *_: 40) if kind == "log" else table(busy))
        tracemalloc.start()
        replay = Replay(Settings(source=path, idle_value=0 if kind == "table" else None))
        assert sum(sweep.sum() for sweep in replay) == busy.sum()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    small = peak_bytes(100)
    assert peak_bytes(1000) < small + 100_000


# Shapes, thresholds and occupancies as the data's own notes give them.
@pytest.mark.parametrize(
    ("name", "options", "shape", "busy"),
    [
        ("real_data_trace.csv", {"idle_value": 1}, (5200, 16), 0.6046),
        ("rf0XX_2019-10-10-0230.rtl_power.csv.gz", {"threshold": -99.5}, (11423, 112), 0.0420),
        ("14M.csv.gz", {"threshold": -24.8}, (720, 2460), 0.0857),
        ("hackrf_2023-06-13_172211-1550MHz-1600MHz.csv", {"threshold": -59.9}, (100, 612), 0.0100),
        ("test5.csv.gz", {"threshold": -13.2}, (6, 11456), 0.0799),
        ("fm_stations.csv", {"threshold": -4.8}, (67, 256), 0),
    ],
)
def test_real_surveys(name, options, shape, busy):
    if not (SURVEYS / name).exists():
        pytest.skip("needs the shared surveys")
    found = occupancy(SURVEYS / name, **options)
    assert (found.shape, np.nanmean(found)) == (shape, pytest.approx(busy, abs=2e-4))
    decisions, _ = receive(source=SURVEYS / name, slots=101, **options)
    assert len(decisions) == min(shape[0], 101)
    assert all((found[d.slot, d.idle] >= 0).all() for d in decisions)


@pytest.mark.usefixtures("short_head")
@pytest.mark.parametrize("sweeps", [3, 150])
def test_a_reopened_survey_reads_as_it_first_did(save, rng, caplog, sweeps):
    busy = rng.integers(0, 2, (sweeps, 16)).astype(float)
    path = save(log(busy, time=lambda sweep, _: f"40.{sweep:03}"))
    for _ in range(2):
        with reopening():
            replay = Replay(Settings(source=path))
        with closing(replay):
            np.testing.assert_array_equal(list(replay), busy)
        assert replay.offset_s == pytest.approx((sweeps - 1) / 1000)
        assert replay.sweeps == (3 if sweeps == 3 else None)
    assert not caplog.text


def test_reopening_notices_other_options_and_a_changed_file(save):
    path = save(log())
    with reopening():
        assert_reads(path, BUSY)
        assert_reads(path, 0 * BUSY, threshold=0)
        assert_reads(path, BUSY.reshape(3, 8, 2).max(axis=2), channels=8)
        assert_reads(path, BUSY)
        assert_reads(save(log(BUSY[1:])), BUSY[1:])
        path.unlink()
        with pytest.raises(InputError, match=r"cannot read .*a\.csv"):
            occupancy(path)
