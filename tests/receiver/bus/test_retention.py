"""What a log keeps, its rotation, and other programs' hands on its file."""

import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest
from msgspec.structs import replace

from receiver import Decision, InputError, Occupancy, Receiver, Run, Summary
from receiver.bus.log import Log
from receiver.bus.messages import TOPICS, decode, encode
from receiver.bus.parts import parts_of
from receiver.settings import parse_setting
from receiver.settings.retention import OPTIONAL_TYPES, Retention
from tests.receiver.bus.test_log import decisions_in, every_format, messages_in
from tests.support import free_endpoint, mabcss, receive

QUICK = {"noiseless": True, "policy": "k-arm"}


class Collector(list):
    def send(self, message, encoded):
        if not (self and isinstance(message, Run)):
            self.append(encoded)


@pytest.fixture(scope="module")
def sent():
    receive(slots=3000, occupancy_interval="1s", sinks=[records := Collector()], **QUICK)
    return list(map(decode, records))


def write(log, messages):
    for message in messages:
        log.send(message, encode(message))


def joined(paths):
    """Each file must name the run first, and nowhere else."""
    files = [messages for path in paths if (messages := messages_in(path))]
    assert all(isinstance(messages[0], Run) for messages in files)
    return files[0][:1] + [message for messages in files for message in messages[1:]]


def test_every_type_can_be_named():
    assert {*OPTIONAL_TYPES, "run", "summary", "gap"} >= set(TOPICS.values())


@every_format
def test_a_log_keeps_only_the_types_asked_for(tmp_path, suffix):
    log, options = tmp_path / f"a{suffix}", {"occupancy_interval": "1s", **QUICK}
    receive(slots=250, log=log, log_only="Occupancy, emission", **options)
    assert list(map(type, messages_in(log))) == [Run, Occupancy, Occupancy, Occupancy, Summary]


@every_format
def test_files_of_a_size_stand_alone_and_hold_everything_once(tmp_path, suffix, sent):
    with closing(Log(path := tmp_path / f"a{suffix}", Retention(file_bytes=500_000))) as log:
        write(log, sent)
    parts = parts_of(path)
    assert parts == sorted(tmp_path.iterdir())
    assert joined(parts) == sent
    assert all(400_000 < part.stat().st_size < 600_000 for part in parts[:-1])
    assert sum(len(decisions_in(part)) for part in parts) == 3000


@every_format
def test_periods_end_on_the_clock_also_after_a_restart(tmp_path, suffix, sent):
    path, zero_ns = tmp_path / f"a{suffix}", 1_800_000_004 * 10**9
    timed = [
        replace(message, time_ns=zero_ns + message.slot * 10**7)
        for message in sent
        if isinstance(message, Decision)
    ]
    for some in (timed[:700], timed[700:1600], timed[1600:]):
        with closing(Log(path, Retention(period_s=10))) as log:
            assert log.resume(sent[0].run).next_slot == some[0].slot
            write(log, [sent[0], *some])
    assert [messages_in(part)[1].slot for part in parts_of(path)] == [0, 600, 1600, 2600]
    assert joined(parts_of(path)) == [sent[0], *timed]


@every_format
def test_the_limit_holds_at_all_times_and_spares_other_files(tmp_path, suffix, sent):
    path = tmp_path / f"a{suffix}"
    others = [tmp_path / f"{name}{suffix}" for name in ("a.1", "a.2026-01-01", "ab.000001")]
    for other in others:
        other.write_text("mine")
    retention = Retention.of({"log": path, "log_only": None, "log_rotate": None, "log_limit": 2})
    sizes = []
    with closing(Log(path, retention)) as log:
        for first in range(0, len(sent), 50):
            write(log, sent[first : first + 50])
            with log._writing:
                sizes.append(sum(file.stat().st_size for file in tmp_path.iterdir()))
    assert 1_500_000 < max(sizes) <= 2_000_000
    kept = joined(parts_of(path))[1:]
    assert kept == sent[-len(kept) :]
    assert len(sent) / 4 < len(kept) < len(sent)
    assert all(other.read_text() == "mine" for other in others)


def test_a_rotated_log_has_one_writer(tmp_path, sent):
    with closing(Log(path := tmp_path / "a.jsonl", retention := Retention(period_s=1))) as log:
        write(log, sent[:2])
        rotating = threading.Timer(0.2, write, [log, sent[2:2000]])
        rotating.start()
        with pytest.raises(InputError, match="another"):
            Log(path, retention)
        rotating.join()


def test_a_reader_of_a_database_keeps_no_record_from_a_finished_file(tmp_path, sent):
    with closing(Log(path := tmp_path / "a.sqlite", Retention(file_bytes=2e6))) as log:
        write(log, sent[:100])
        with closing(sqlite3.connect(parts_of(path)[0])) as reader:
            assert reader.execute("SELECT * FROM messages").fetchone()
            write(log, sent[100:])
    assert joined(parts_of(path)) == sent


# Forked, so that a hundred lives take no longer than a few starts of Python.
KILLED_AGAIN_AND_AGAIN = """
import os, pickle, random, signal, sys, time
from pathlib import Path
from receiver.bus.log import Log
from receiver.bus.messages import encode
from receiver.settings.retention import Retention

path, sent, kills = Path(sys.argv[1]), pickle.load(sys.stdin.buffer), 0
random.seed(sys.argv[2])
while True:
    opened, says_so = os.pipe()
    if not (writer := os.fork()):
        log = Log(path, Retention(file_bytes=100_000))
        position = log.resume(sent[0].run)
        rest = [] if position.ended else sent[1 + position.next_sequence :]
        os.write(says_so, b".")
        for message in [sent[0], *rest]:
            log.send(message, encode(message))
        log.close()
        os._exit(0)
    os.close(says_so)
    # Every other one may die while it opens the log.
    if kills % 2:
        os.read(opened, 1)
    # Lives grow longer, so that a slow machine comes to an end too.
    time.sleep(random.uniform(0, 0.01 + kills / 5000))
    os.kill(writer, signal.SIGKILL)
    os.close(opened)
    if (status := os.waitpid(writer, 0)[1]) != signal.SIGKILL:
        print(kills)
        sys.exit(status != 0)
    kills += 1
"""


@every_format
def test_rotation_under_sigkill_loses_and_repeats_no_record(tmp_path, suffix, sent):
    path = tmp_path / f"a{suffix}"
    numbered = [
        message for message in sent if isinstance(message, Run) or hasattr(message, "sequence")
    ]
    numbered = [*numbered[:4000], sent[-1]]
    command = [sys.executable, "-c", KILLED_AGAIN_AND_AGAIN, path, suffix]
    done = subprocess.run(command, input=pickle.dumps(numbered), capture_output=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, b"")
    assert int(done.stdout) >= 3
    assert len(parts_of(path)) >= 10
    assert joined(parts_of(path)) == numbered


def copy_and_truncate(path, to):
    shutil.copy(path, to)
    os.truncate(path, 0)


def rename_and_create(path, to):
    path.rename(to)
    path.touch()


@every_format
@pytest.mark.parametrize("rotates", [False, True])
@pytest.mark.parametrize("act", [os.rename, rename_and_create, copy_and_truncate, "rm", "rm -r"])
def test_a_log_taken_away_goes_on_in_a_new_file(tmp_path, suffix, sent, rotates, act, caplog):
    (folder := tmp_path / "logs").mkdir()
    path, old = folder / f"a{suffix}", tmp_path / f"old{suffix}"
    with closing(Log(path, Retention(period_s=1e9 if rotates else None))) as log:
        write(log, sent[:300])
        log.resume(sent[0].run)
        file = parts_of(path)[0] if rotates else path
        with log._writing:
            if isinstance(act, str):
                file.unlink() if act == "rm" else shutil.rmtree(folder)
            else:
                act(file, old)
        write(log, sent[300:600])
    assert messages_in(parts_of(path)[-1] if rotates else path) == [sent[0], *sent[300:600]]
    assert sum("the log goes on" in text for text in caplog.messages) == 1
    # A copy of an open database lacks its write-ahead log.
    if old.exists() and (suffix, act) != (".sqlite", copy_and_truncate):
        assert messages_in(old) == sent[:300]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_a_file_emptied_at_the_moment_of_a_write_still_begins_with_its_run(
    tmp_path, suffix, sent, monkeypatch
):
    monkeypatch.setattr("receiver.bus.log_file.LogFile.disturbance", lambda _: None)
    with closing(Log(path := tmp_path / f"a{suffix}")) as log:
        write(log, sent[:1])
        os.truncate(path, 0)
        write(log, sent[1:50])
    assert messages_in(path) == sent[:50]


def test_a_quiet_database_that_is_renamed_is_completed_without_a_new_record(tmp_path, sent):
    with closing(Log(path := tmp_path / "a.sqlite")) as log:
        write(log, sent[:300])
        log.resume(sent[0].run)
        path.rename(old := tmp_path / "old.sqlite")
        deadline_s = time.monotonic() + 20
        while not path.exists():
            assert time.monotonic() < deadline_s
            time.sleep(0.02)
        assert messages_in(old) == sent[:300]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({}, "--log-only occupancy,emission keeps it small; --log-limit caps it"),
        ({"log_limit": "5GB"}, "--log-limit holds the last"),
        ({"log_only": "event"}, "GB a day"),
        ({"slots": 100_000}, None),
        ({"log_only": "occupancy,emission"}, None),
    ],
)
def test_a_gigabyte_a_day_is_announced_once(tmp_path, caplog, options, said):
    with Receiver(bind="none", fast=True, log=tmp_path / "a.jsonl", **QUICK, **options) as receiver:
        decisions = iter(receiver)
        next(decisions)
        assert len(caplog.messages) == bool(said and "log_only" not in options)
        next(decision for decision in decisions if decision.slot == 1100)
    assert [said in text for text in caplog.messages] == [True] * bool(said)
    if not options:
        written = (tmp_path / "a.jsonl").stat().st_size / 11 * 86400 / 1e9
        assert 0.5 < float(caplog.messages[0].split("about ")[1].split()[0]) / written < 1.5


@pytest.mark.parametrize(
    ("typed", "period_s", "file_bytes"),
    [("1d", 86400, 5e8), ("15 min", 900, 5e8), ("100MB", None, 1e8), ("100M", None, 1e8),
     ("1.5 gb", None, 1.5e9), ("1MiB", None, 2**20)],
)  # fmt: skip
def test_times_and_sizes_read_as_people_type_them(typed, period_s, file_bytes):
    rotate, limit = parse_setting("log_rotate", typed, ""), parse_setting("log_limit", "5G", "")
    retention = Retention.of(
        {"log": "a", "log_only": None, "log_rotate": rotate, "log_limit": limit}
    )
    assert retention == Retention(None, period_s, file_bytes, 5e9)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"log_rotate": "10m"}, "like 15min"),
        ({"log_rotate": 100}, "like 15min"),
        ({"log_rotate": "1kB"}, "from 100kB"),
        ({"log_limit": "1d"}, "like 500MB"),
        ({"log_limit": "10MB", "log_rotate": "6MB"}, "two files"),
        ({"log_only": "emissions"}, "did you mean emission"),
        ({"log_only": "emission", "log": None}, "needs a log"),
    ],
)
def test_bad_options_are_refused_before_a_file_is_made(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        receive(**{"slots": 1, "log": tmp_path / "a.jsonl"} | options)
    assert not list(tmp_path.iterdir())


def test_listen_refuses_them_too(tmp_path):
    result = mabcss("listen", free_endpoint(), "--log", tmp_path / "a.csv", "--log-only", "x")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert result.stderr.startswith("mabcss: --log-only 'x' is unknown")
