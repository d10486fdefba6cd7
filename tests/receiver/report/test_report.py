import base64
import csv
import itertools
import json
import shutil
import tracemalloc
import zlib
from contextlib import closing

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from receiver import InputError, Status
from receiver.bus.log import Log
from receiver.bus.messages import encode
from receiver.occupancy.calls import Calls, Slot
from receiver.report import digest, occupancy
from receiver.report.basis import Request
from receiver.report.channels import ChannelTotals
from receiver.report.page import describe, write_report
from receiver.report.reading import read
from tests.support import ROOT, read_log, receive

RELEASED = ROOT / "tests/receiver/bus/released/version1.jsonl"


def band_of(log):
    (band,) = describe(log)["bands"]
    return band | band["table"]


def ranking(band):
    return [span["first_channel"] for span in band["spans"]]


def shades_of(band):
    cells = zlib.decompress(base64.b64decode(band["shades"]))
    return np.frombuffer(cells, np.uint8).reshape(-1, band["channels"])


def write(log, messages):
    with closing(Log(log)) as opened:
        for message in messages:
            opened.send(message, encode(message))
    return log


def true_occupancy(decisions):
    busy = [channel for decision in decisions for channel in decision.truth]
    return np.bincount(busy, minlength=len(decisions[0].belief)) / len(decisions)


@pytest.mark.parametrize("policy", ["myopic", "paper", "k-arm"])
def test_occupancy_allows_for_where_the_policy_looked(tmp_path, policy):
    world = {"p00": [0.97, 0.9, 0.8, 0.9] * 3, "p10": [0.3, 0.4, 0.4, 0.2] * 3, "channels": 12}
    if policy == "k-arm":
        world |= {"p00": 0.9, "p10": 0.4}
    log = tmp_path / "a.jsonl"
    decisions, _ = receive(log=log, slots=6000, branches=4, noiseless=True, policy=policy, **world)
    band, truth = band_of(log), true_occupancy(decisions)
    assert np.mean(truth - band["busy_calls"]) > 0.05
    # Over seeds, k-arm's estimate scatters about the truth with a standard deviation of 0.008.
    assert np.mean(band["occupancy"]) == pytest.approx(truth.mean(), abs=0.025)
    assert band["occupancy"] == pytest.approx(truth, abs=0.05)
    assert np.mean(band["at_most"] >= truth) > 0.8
    assert band["p00"] == pytest.approx(np.broadcast_to(world["p00"], 12), abs=0.04)
    if policy != "k-arm":
        assert set(np.argsort(band["at_most"])[:3]) == {0, 4, 8}


def test_a_channel_that_is_always_sensed_has_its_plain_share(tmp_path):
    log = tmp_path / "a.jsonl"
    decisions, _ = receive(log=log, slots=300, channels=4, branches=4, noiseless=True)
    band = band_of(log)
    assert band["occupancy"] == pytest.approx(true_occupancy(decisions), abs=1e-5)
    expected = [[255 if c in d.truth else 1 for c in range(4)] for d in decisions]
    assert shades_of(band).tolist() == expected


@pytest.mark.parametrize(("share", "memory"), [(0.2, 0.5), (0.7, 0.95), (0.4, -0.3)])
@pytest.mark.parametrize("distance", [1, 2, 9])
def test_the_slots_between_looks_agree_with_matrix_powers(share, memory, distance):
    step = memory * np.eye(2) + (1 - memory) * np.array([1 - share, share])
    powers = [np.linalg.matrix_power(step, k) for k in range(distance + 1)]
    through = sum(np.outer(powers[k][:, 1], powers[distance - k][1]) for k in range(1, distance))
    log_chance, between = occupancy._tables(*np.array([[distance], [share], [memory]]))
    assert np.exp(log_chance.reshape(2, 2)) == pytest.approx(powers[-1])
    assert between.reshape(2, 2) == pytest.approx(through / powers[-1])


@given(st.lists(st.text("oo#?.", min_size=3, max_size=3), min_size=1), st.integers(1, 9))
def test_idle_periods_are_counted_alike_however_the_log_is_cut(rows, step):
    def having(row, marks):
        return [channel for channel, mark in enumerate(row) if mark in marks]

    slots = [
        Slot("a", n, 0, n, 1, seen, having(r, "o"), having(r, "#"), Status.OK, seen, seen, b"", b"")
        for n, r in enumerate(rows)
        for seen in [having(r, "o#?")]
    ]
    totals = ChannelTotals(3)
    for first in range(0, len(slots), step):
        totals.add(Calls.of(some := slots[first : first + step], 0, np.zeros(len(some)), 3), some)
    totals.end_run()
    for channel, marks in enumerate(zip(*rows, strict=True)):
        lengths = [len(list(run)) for mark, run in itertools.groupby(marks) if mark == "o"]
        bins = [length.bit_length() - 1 for length in lengths]
        assert totals.stretches[channel].tolist() == [bins.count(bin) for bin in range(32)]
        assert totals.longest_stretch[channel] == max(lengths, default=0)
        assert totals.undecided[channel] == marks.count("?")


def test_little_evidence_and_rare_bursts_never_pass_for_quiet(tmp_path):
    (first,), receiver = receive(slots=1, channels=5, branches=5, noiseless=True)

    def slot(number):
        """Quiet; one burst, which clips; seen once; mostly undecided; never sensed."""
        idle = [0, 1, *[2] * (number == 0), *[3] * (number % 4 == 0)]
        fields = {"slot": number, "sensed": sorted({*idle, 3}), "idle": idle, "busy": []}
        if number == 1234:
            fields |= {"idle": [], "busy": [1], "status": Status.CLIPPED}
        levels = dict.fromkeys(("power_db", "noise_db"), [None] * len(fields["sensed"]))
        return replace(first, **fields, **levels)

    band = band_of(write(tmp_path / "a.jsonl", [receiver.run, *map(slot, range(3000))]))
    assert set(ranking(band)[:2]) == {0, 1}
    assert ranking(band)[2:] == [3, 2]
    assert band["occupancy"][4] is None
    assert np.flatnonzero(shades_of(band)[:, 1] > 2).tolist() == [1234 // band["slots_a_row"]]


def test_every_format_and_a_resaved_table_give_the_same_report(tmp_path):
    decisions, receiver = receive(slots=80, channels=16)
    messages = [receiver.run, *decisions, receiver.summary]
    logs = [write(tmp_path / f"a.{suffix}", messages) for suffix in ("jsonl", "sqlite", "csv")]
    with (
        logs[-1].open(newline="") as table,
        (tmp_path / "b.csv").open("w", newline="", encoding="utf-8-sig") as resaved,
    ):
        csv.writer(resaved).writerows([*csv.reader(table), []])
    first, *others = map(describe, [*logs, tmp_path / "b.csv"])
    assert first["bands"][0]["runs"][0]["logged"] == 80
    assert others == [first] * 3


def test_a_table_whose_numbers_were_resaved_as_floats_gives_the_same_calls(tmp_path):
    receive(slots=20, channels=16, noiseless=True, log=(log := tmp_path / "a.csv"))
    pandas.read_csv(log).to_csv(resaved := tmp_path / "b.csv", index=False)
    assert "e+18" in resaved.read_text()
    report = describe(resaved)
    assert report["damaged"] == 0
    assert report["bands"][0]["shades"] == band_of(log)["shades"]


def test_a_released_log_opens_whole_even_with_a_new_run_after_it(tmp_path):
    log = shutil.copy(RELEASED, tmp_path / "a.jsonl")
    band, decisions = band_of(log), read_log(log, "decision")
    assert (shades_of(band) == 1).tolist() == [
        [c in d["idle"] for c in range(8)] for d in decisions
    ]
    assert band["model"] == read_log(log)[-1]["model"]
    receive(log=log, slots=5, channels=8, branches=4, slot_time="50ms")
    receive(log=log, slots=7, channels=3)
    bands = describe(log)["bands"]
    assert [[run["logged"] for run in band["runs"]] for band in bands] == [[24, 5], [7]]


@pytest.mark.parametrize("has_run", [True, False])
def test_a_released_listeners_log_may_be_late_torn_and_repetitive(tmp_path, has_run):
    run, *rest = RELEASED.read_text().splitlines()
    gap = {"type": "gap", "version": 1, "run": json.loads(run)["run"], "first_slot": 0}
    lines = [json.dumps(gap | {"last_slot": 2}), *rest[3:6], *[run] * has_run, rest[6][:70]]
    (log := tmp_path / "a.jsonl").write_text("\n".join([*lines, rest[5], *rest[7:]]))
    report = describe(log)
    (band,) = report["bands"]
    assert (report["damaged"], band["channels"]) == (1, 8)
    assert (band["frequencies_hz"] is not None) == has_run
    assert (band["runs"][0]["logged"], band["runs"][0]["slots"]) == (20, 24)


def test_memory_does_not_grow_with_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr(digest, "_CHUNK_BYTES", 100_000)
    (first,), receiver = receive(slots=1, channels=8)
    peaks = []
    for slots in (1000, 10_000):
        decisions = (replace(first, slot=slot) for slot in range(slots))
        log = write(tmp_path / f"{slots}.jsonl", [receiver.run, *decisions])
        tracemalloc.start()
        read(log, Request(), {})
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", None, "No such file"),
        ("a.sqlite", None, "No such file"),
        ("a.jsonl", b"", "no decisions"),
        ("a.sqlite", b"", "no decisions"),
        ("a.jsonl", b"\xff\x00\n" * 5000, "no decisions"),
        ("a.csv", b"2024-01-01, 10:00:00, 88000000\n", "rtl_power's format"),
        ("a.sqlite", b"text" * 100, "not a database"),
        ("a.cu8", b"x", "does not state its sample rate"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_file_that_is_no_source_is_named_and_leaves_no_page(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        write_report(tmp_path / name, None)
    assert not (tmp_path / "a.html").exists()


def test_the_page_never_replaces_anything_but_a_report(tmp_path):
    log = shutil.copy(RELEASED, tmp_path / "a.jsonl")
    with pytest.raises(InputError, match=r"\.html"):
        write_report(log, log)
    assert write_report(log, None) == write_report(log, None)
    (tmp_path / "a.html").write_text("mine")
    with pytest.raises(InputError, match="not a report"):
        write_report(log, None)
