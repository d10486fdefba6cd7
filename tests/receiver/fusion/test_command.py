import subprocess
import time
from contextlib import ExitStack

import numpy as np
import pandas
import pytest

from receiver import Decision, Emission, Receiver, Run, Subscriber, Summary
from receiver.bus.access import make_keys
from receiver.errors import InputError
from receiver.settings.fusing import FuseSettings
from tests.fusion_support import (
    EPOCH_NS,
    deaf_logs,
    deaf_worlds,
    decide,
    describe,
    table,
    write_log,
)
from tests.support import MABCSS, RECORDINGS, free_endpoint, mabcss, read_log, receive


@pytest.fixture(scope="module")
def deaf(tmp_path_factory):
    return deaf_logs(tmp_path_factory.mktemp("deaf"), 600)


def idle_of(fused, channels):
    return table([decision.idle for decision in fused.of(Decision)], channels)


def test_three_deaf_receivers_hear_everything_together(fuse, deaf):
    truth, logs, alone = deaf
    idle, agreed = idle_of(fuse(*logs), 48), np.all(alone, axis=0)
    assert min(each[truth].mean() for each in alone) > 0.3
    assert idle[truth].mean() <= 0.01
    assert agreed.mean() > 0.7
    assert idle[agreed].mean() >= 0.9


@pytest.mark.parametrize("missing", [0, 1])
def test_a_log_that_breaks_off_gives_no_false_idle(fuse, deaf, tmp_path, missing):
    truth, logs, _ = deaf
    whole, torn = logs[0].read_bytes(), tmp_path / "torn.jsonl"
    torn.write_bytes(whole[: whole.index(b'"slot":300,') + 40])
    fused = fuse(torn, *logs[1:], missing=missing)
    idle = idle_of(fused, 48)
    assert not idle[truth].any()
    assert idle[300:].any() == bool(missing)
    assert [each.missed_slots for each in fused.of(Summary)[0].receivers] == [300, 0, 0]


def test_a_fused_log_can_be_fused_again_and_reported_on(fuse, deaf, tmp_path):
    truth, logs, _ = deaf
    fuse(*logs[:2], log=tmp_path / "two.sqlite")
    nested = fuse(tmp_path / "two.sqlite", logs[2], log=tmp_path / "all.csv")
    assert np.array_equal(idle_of(nested, 48), idle_of(fuse(*logs), 48))
    assert mabcss("report", tmp_path / "all.csv", "-o", tmp_path / "report.csv").returncode == 0
    occupancy = pandas.read_csv(tmp_path / "report.csv")["occupancy"].tolist()
    assert occupancy == pytest.approx(truth.mean(axis=0), abs=0.02)


def test_the_files_of_a_rotated_log_are_one_receiver(fuse, deaf, tmp_path):
    _, logs, _ = deaf
    fuse(logs[0], log=tmp_path / "a.jsonl", log_rotate="2s")
    parts = sorted(tmp_path.glob("a.*.jsonl"), reverse=True)
    assert len(parts) > 2
    whole = idle_of(fuse(*logs), 48)
    assert np.array_equal(idle_of(fuse(*parts, *logs[1:]), 48), whole)
    assert np.array_equal(idle_of(fuse(tmp_path / "a.jsonl", *logs[1:]), 48), whole)


def test_two_antennas_fuse_although_their_sweeps_differ_in_timing(fuse, tmp_path):
    names = ("rf0XX_2019-10-10-0230.rtl_power.csv.gz", "S06XX_2019-10-10-0230.csv.gz")
    surveys = [RECORDINGS.parent / "surveys" / name for name in names]
    if not all(survey.exists() for survey in surveys):
        pytest.skip("needs the EMBERS surveys")
    logs = [tmp_path / f"{number}.jsonl" for number in (0, 1)]
    alone = [
        receive(source=survey, log=log, slots=slots)[0]
        for survey, log, slots in zip(surveys, logs, (700, 1000), strict=True)
    ]
    fused = fuse(*logs)
    decisions = fused.of(Decision)
    starts_ns, idle = np.array([d.time_ns for d in decisions]), idle_of(fused, 112)
    busy = table([decision.busy for decision in decisions], 112)
    for each in alone:
        middles_ns = [d.time_ns + round(d.duration_s * 5e8) for d in each]
        rows, heard = starts_ns.searchsorted(middles_ns) - 1, table([d.busy for d in each], 112)
        assert heard.sum() > 500
        assert busy[rows][heard].all()
    assert idle.mean() > 0.8
    assert fused.of(Run)[0].frequencies_hz[0] == 137.15e6
    assert all(137.1e6 < emission.center_hz < 138.6e6 for emission in fused.of(Emission))


def start(stack, *arguments):
    command = [MABCSS, *map(str, arguments), "--quiet"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    process = stack.enter_context(subprocess.Popen(command, **pipes))
    stack.callback(process.kill)
    return process


def test_live_with_keys_through_a_second_fuse_killing_one_gives_no_idle(tmp_path):
    _, worlds = deaf_worlds(tmp_path, 3000)
    make_keys(keys := tmp_path / "keys")
    *ends, inner, outer = (f"ipc://{tmp_path}/{name}" for name in "abcde")
    # A loaded machine must not be taken for a fault.
    patient = ("--keys", keys, "--max-delay", "2s", "--max-skew", "2s")
    with ExitStack() as stack:
        receivers = [
            start(stack, "run", "--source", world["source"], "--idle-value", 0, "--branches", 48,
                  "--realtime", "--slot-time", "50ms", "--bind", end, "--keys", keys,
                  "--log", tmp_path / f"{number}.jsonl")
            for number, (world, end) in enumerate(zip(worlds, ends, strict=True))
        ]  # fmt: skip
        first = start(stack, "fuse", *ends[:2], "--bind", inner, *patient)
        start(stack, "fuse", inner, ends[2], "--bind", outer, *patient)
        decisions, killed_ns, deadline_s = [], None, time.monotonic() + 100
        for message in stack.enter_context(Subscriber(outer, keys)):
            assert time.monotonic() < deadline_s
            if isinstance(message, Decision):
                decisions.append(message)
                if not killed_ns and sum(bool(d.idle) for d in decisions) == 20:
                    receivers[0].kill()
                    receivers[0].wait()
                    killed_ns = time.time_ns()
                if killed_ns and message.time_ns > killed_ns + 3.5e9:
                    break
        first.terminate()
        assert f"{ends[0]} is silent" in first.communicate()[1].splitlines()[-1]
    after = [d for d in decisions if d.time_ns > killed_ns]
    assert not any(d.idle or d.granted for d in after)
    assert sum(len(d.busy) for d in after) > 100
    for number in range(3):
        for own in read_log(tmp_path / f"{number}.jsonl", "decision"):
            for fused in decisions:
                if abs(fused.time_ns - own["time_ns"]) < 49e6:
                    assert not set(fused.idle) & set(own["truth"])


def test_a_listener_follows_into_the_run_that_a_new_band_begins(tmp_path):
    runs, endpoint = [describe("a"), describe("b", 6)], free_endpoint()
    slots = [
        [decide(run, slot, start_ns=EPOCH_NS + run.channels * 10**10) for slot in range(50)]
        for run in runs
    ]
    log = write_log(tmp_path / "a.jsonl", runs[0], *slots[0], runs[1], *slots[1])
    with ExitStack() as stack:
        start(stack, "fuse", log, "--bind", endpoint, "--wait")
        messages = list(stack.enter_context(Subscriber(endpoint)))
    heard = [(len(m.idle), m.slot) for m in messages if isinstance(m, Decision)]
    assert heard == [(channels, slot) for channels in (4, 6) for slot in range(50)]


def test_a_receiver_that_refuses_the_keys_is_named(tmp_path):
    make_keys(tmp_path / "keys")
    with Receiver(bind=(endpoint := free_endpoint()), keys=tmp_path / "keys"):
        result = mabcss("fuse", endpoint, "--bind", "none")
    assert result.returncode == 1
    assert f"{endpoint} refused the connection" in result.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "name the receivers"),
        ({"inputs": ["ipc://a", "b.jsonl"]}, "give one kind"),
        ({"inputs": ["ipc://a", "ipc://a"]}, "named twice"),
        ({"inputs": ["ipc://a"], "bind": "ipc://a"}, "change --bind"),
        ({"inputs": ["ipc://a"], "input_keys": ["a", "b"]}, "once for each"),
        ({"inputs": ["ipc://a"], "mising": 1}, "did you mean missing"),
        ({"inputs": ["ipc://a"], "max_delay": "soon"}, "--max-delay 'soon' must be like"),
    ],
)
def test_bad_settings_name_their_cause(options, words):
    with pytest.raises(InputError, match=words):
        FuseSettings.load(**options)


@pytest.mark.parametrize(
    ("fields", "options", "words"),
    [
        ({"clock": "offset"}, {}, "one kind of clock"),
        ({"axis": "channels", "channels": 5}, {}, "states no frequencies"),
        ({"frequencies_hz": [4.0, 3.0, 2.0, 1.0]}, {}, "damaged"),
        ({}, {"missing": 2}, "less than the 2"),
    ],
)
def test_logs_that_cannot_be_fused_are_refused_and_leave_no_log(
    fuse, tmp_path, fields, options, words
):
    a, b, log = describe("a"), describe("b", **fields), tmp_path / "fused.jsonl"
    with pytest.raises(InputError, match=words):
        fuse([a, decide(a, 0)], [b, decide(b, 0)], log=log, **options)
    assert not log.exists()


def test_an_input_is_never_written_to_and_must_hold_decisions(fuse, tmp_path):
    log = write_log(tmp_path / "a.jsonl", describe("a"))
    with pytest.raises(InputError, match="holds no decisions"):
        fuse(log)
    with pytest.raises(InputError, match="both a receiver's log and --log"):
        fuse(log, log=log)
