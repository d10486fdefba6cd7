import csv
import json
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pandas
import pytest

from receiver import Decision, Gap, InputError, Receiver, RunError, Summary
from receiver.bus.log import Log, read_records
from receiver.bus.messages import decode, encode
from receiver.bus.stores.table import COLUMNS
from tests.support import MABCSS, free_endpoint, mabcss, noise, read_log, receive

SUFFIXES = [".jsonl", ".csv", ".sqlite"]
RELEASED = Path(__file__).with_name("released") / "version1.jsonl"
every_format = pytest.mark.parametrize("suffix", SUFFIXES)


def decisions_in(path):
    """As the manual says to read them."""
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(path)) as database:
            return pandas.read_sql("SELECT * FROM decisions", database)
    if path.suffix == ".csv":
        return pandas.read_csv(path, low_memory=False).query("type == 'decision'")
    return pandas.read_json(path, lines=True).query("type == 'decision'")


def messages_in(path):
    return list(map(decode, read_records(path)))


@every_format
@pytest.mark.parametrize("noiseless", [False, True])
def test_a_log_gives_back_what_two_runs_sent(tmp_path, suffix, noiseless):
    class Collector(list):
        def send(self, message, encoded):
            self.append(decode(encoded))

    sent, log = Collector(), tmp_path / f"a{suffix}"
    for _ in range(2):
        decisions, _ = receive(slots=30, log=log, sinks=[sent], noiseless=noiseless)
    assert messages_in(log) == sent
    table = decisions_in(log)
    assert table.slot.tolist() == [*range(30)] * 2
    assert json.loads(str(table.idle.iloc[-1])) == decisions[-1].idle
    assert list(tmp_path.iterdir()) == [log]


def test_csv_has_a_column_for_every_field_of_a_decision():
    assert set(Decision.__struct_fields__) <= set(COLUMNS)


def test_a_released_log_is_appended_to(tmp_path):
    log = shutil.copy(RELEASED, tmp_path / "a.jsonl")
    with closing(Log(log)) as opened:
        position = opened.resume(read_log(log)[0]["run"])
    assert (position.next_slot, position.ended) == (24, True)
    receive(slots=3, log=log)
    assert log.read_bytes().startswith(RELEASED.read_bytes())
    assert decisions_in(log).slot.tolist() == [*range(24), 0, 1, 2]


@pytest.mark.parametrize("suffix", SUFFIXES[:2])
def test_a_log_cut_anywhere_keeps_its_whole_records_and_carries_on(tmp_path, suffix):
    log = tmp_path / f"a{suffix}"
    decisions, _ = receive(slots=12, channels=2, log=log)
    sent, content = messages_in(log), log.read_bytes()
    ends = [at for at, byte in enumerate(content) if byte == ord("\n")][-len(sent) :]
    assert any(encode(message).startswith(b'{"type":"event"') for message in sent)
    for size in [*range(ends[0], len(content), 17), *ends, *range(ends[1] - 30, ends[1])]:
        log.write_bytes(content[:size])
        kept = sent[: sum(end <= size for end in ends)]
        with closing(Log(log)) as opened:
            position = opened.resume(decisions[0].run)
            for message in sent[len(kept) :]:
                opened.send(message, encode(message))
        assert position.next_slot == sum(isinstance(message, Decision) for message in kept)
        assert log.read_bytes() == content


@every_format
def test_a_log_resumes_after_a_gap_and_behind_another_run(tmp_path, suffix):
    log, (first, *_) = tmp_path / f"a{suffix}", receive(slots=1)
    decisions, receiver = receive(slots=3)
    with closing(Log(log)) as opened:
        for message in (receiver.run, *decisions, Gap(1, receiver.run.run, 3, 8), first[0]):
            opened.send(message, encode(message))
    with closing(Log(log)) as opened:
        assert opened.resume(receiver.run.run).next_slot == 9
        assert opened.resume("absent").next_slot == 0


@pytest.mark.parametrize("suffix", SUFFIXES[:2])
@pytest.mark.parametrize("note", ["antenna moved", "run 2, after rain", '"cable, new"', '{"cut'])
@pytest.mark.parametrize("separator", ["\n", ",", " "])
def test_a_note_at_the_end_is_kept_and_continued_on_a_new_line(tmp_path, suffix, note, separator):
    receive(slots=2, noiseless=True, log=(log := tmp_path / f"a{suffix}"))
    log.write_text(noted := log.read_text().rstrip() + separator + note)
    receive(slots=2, noiseless=True, log=log)
    assert log.read_text().startswith(noted + "\n")
    assert "run" in log.read_text()[len(noted) :][:14]


@pytest.mark.parametrize(
    "text", ['{"kept": 1}\n{"cut', '{"type":"event","id":7}\n', '{"type":"sweep","db":[-9', "x"]
)
def test_other_json_lines_are_refused_and_untouched(tmp_path, text):
    (path := tmp_path / "a.jsonl").write_text(text)
    with pytest.raises(InputError, match="not a log of mabcss"):
        Log(path)
    assert path.read_text() == text


def test_a_log_is_never_its_own_source(tmp_path):
    (source := tmp_path / "a.cf32").write_bytes(bytes(80_000))
    (log := tmp_path / "a.jsonl").hardlink_to(source)
    with pytest.raises(InputError, match="into --source"):
        receive(source=source, rate="1M", log=log)
    assert source.read_bytes() == bytes(80_000)


@pytest.mark.parametrize("name", ["a.csv", "a.sqlite", "other.sqlite"])
def test_another_programs_file_is_refused_and_untouched(tmp_path, name):
    path = tmp_path / name
    if name == "other.sqlite":
        with closing(sqlite3.connect(path)) as database:
            database.execute("CREATE TABLE messages (text)")
    else:
        path.write_text("date,hz\n" + "2024-01-01,88e6" * 20)
    before = path.read_bytes()
    with pytest.raises(InputError, match=name):
        Log(path)
    assert path.read_bytes() == before


@every_format
def test_a_log_has_one_writer(tmp_path, suffix):
    with closing(Log(log := tmp_path / f"a{suffix}")), pytest.raises(InputError, match="another"):
        Log(log)


@every_format
def test_held_records_are_written_while_the_loop_stands_still(tmp_path, suffix):
    log = tmp_path / f"a{suffix}"
    with Receiver(bind="none", fast=True, noiseless=True, log=log) as receiver:
        last = next(decision for decision in receiver if decision.slot == 50)
        deadline_s = time.monotonic() + 10
        while last not in messages_in(log):
            assert time.monotonic() < deadline_s
            time.sleep(0.02)


def test_a_name_is_no_formula_in_a_csv_log(tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = '=1+1",@SUM(1);=2+2\t-3\n+4.cf32'
    noise(rng, 16 * 128 * 5).astype("c8").tofile(name)
    receive(source=name, rate="1M", channels=16, snapshots=128, log="a.csv")
    for separator in ",;\t":
        with Path("a.csv").open(newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert messages_in(Path("a.csv"))[0].source == name


@every_format
def test_a_log_that_cannot_grow_is_reported_and_stays_whole(tmp_path, suffix):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    log = tmp_path / f"a{suffix}"
    result = mabcss("run", "--fast", "--bind", "none", "-q", "--log", log, preexec_fn=limit_files)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith(f"mabcss: cannot write {log}")
    slots = decisions_in(log).slot.tolist()
    assert slots == list(range(len(slots)))
    assert len(slots) > 20


def test_a_full_disk_is_named(tmp_path):
    (log := tmp_path / "a.jsonl").symlink_to("/dev/full")
    with pytest.raises(RunError, match="No space left"):
        receive(slots=5, log=log)


def start(processes, *arguments, stdout=subprocess.DEVNULL):
    process = subprocess.Popen([MABCSS, *map(str, arguments)], stdout=stdout, text=True)
    processes.enter_context(process)
    processes.callback(process.kill)
    return process


def wait_for_slot(process, slot):
    assert any(line.startswith(f"slot {slot} ") for line in process.stdout)


@every_format
def test_a_killed_receiver_leaves_a_log_that_opens_and_carries_on(tmp_path, suffix):
    log = tmp_path / f"a{suffix}"
    with ExitStack() as processes:
        options = ["--noiseless", "--policy", "k-arm", "--bind", "none", "--log", log]
        run = start(processes, "run", *options, stdout=subprocess.PIPE)
        wait_for_slot(run, 40)
        run.send_signal(signal.SIGSTOP)
        run.kill()
    slots = decisions_in(log).slot.tolist()
    assert slots == list(range(len(slots)))
    assert len(slots) > 35
    receive(slots=2, log=log)
    assert decisions_in(log).slot.tolist() == [*slots, 0, 1]


def test_listeners_that_are_late_paused_and_killed_log_every_slot_once(tmp_path):
    endpoint, logs = free_endpoint(), [tmp_path / f"heard{suffix}" for suffix in SUFFIXES]
    world = ["--noiseless", "--policy", "k-arm", "--slot-time", "1ms"]

    def listeners():
        started = [start(processes, "listen", endpoint, "--log", log, "-q") for log in logs]
        sizes = [log.stat().st_size if log.exists() else 0 for log in logs]
        for log, size in zip(logs, sizes, strict=True):
            while not log.exists() or log.stat().st_size < size + 1_000_000:
                assert run.poll() is None
                time.sleep(0.05)
        return started

    def signal_all(number):
        for listener in started:
            listener.send_signal(number)

    with ExitStack() as processes:
        sent = tmp_path / "sent.jsonl"
        run = start(processes, "run", *world, "--bind", endpoint, "--log", sent, "-q")
        while not sent.exists():
            assert run.poll() is None
            time.sleep(0.05)
        time.sleep(2)
        started = listeners()
        signal_all(signal.SIGSTOP)
        time.sleep(5)
        signal_all(signal.SIGCONT)
        time.sleep(0.15)
        signal_all(signal.SIGKILL)
        time.sleep(0.5)
        started = listeners()
        time.sleep(1.5)
        run.terminate()
        assert [process.wait(60) for process in (run, *started)] == [0] * 4
    expected = messages_in(sent)
    assert isinstance(summary := expected[-1], Summary)
    assert summary.slots > 8000
    for log in logs:
        assert messages_in(log) == expected
        assert decisions_in(log).slot.tolist() == list(range(summary.slots))


KILLED_IN_A_WRITE = """
import os, signal, sys
from pathlib import Path
from receiver.bus.log import Log

log = Log(path := Path(sys.argv[1]))
with path.open("ab", buffering=0) as file:
    file.write(max(path.read_bytes().splitlines(), key=len)[:300])
os.killpg(0, signal.SIGKILL)
"""


@pytest.mark.parametrize("suffix", SUFFIXES[:2])
def test_a_kill_in_the_middle_of_a_write_leaves_a_log_that_pandas_opens(tmp_path, suffix):
    receive(slots=3, noiseless=True, log=(log := tmp_path / f"a{suffix}"))
    whole = log.read_bytes()
    writer = subprocess.run([sys.executable, "-c", KILLED_IN_A_WRITE, log], start_new_session=True)
    assert writer.returncode == -signal.SIGKILL
    deadline_s = time.monotonic() + 10
    while log.read_bytes() != whole:
        assert time.monotonic() < deadline_s
        time.sleep(0.02)
    assert decisions_in(log).slot.tolist() == [0, 1, 2]


@pytest.mark.parametrize("suffix", SUFFIXES[:2])
def test_the_zeros_that_a_power_cut_leaves_are_removed(tmp_path, suffix):
    receive(slots=2, noiseless=True, log=(log := tmp_path / f"a{suffix}"))
    whole = log.read_bytes()
    log.write_bytes(whole + bytes(500))
    Log(log).close()
    assert log.read_bytes() == whole


def test_a_resaved_table_keeps_a_last_row_that_has_no_line_break(tmp_path):
    receive(slots=3, noiseless=True, log=(log := tmp_path / "a.csv"))
    log.write_text(decisions_in(log).to_csv(index=False).rstrip())
    receive(slots=2, noiseless=True, log=log)
    assert decisions_in(log).slot.tolist() == [0, 1, 2, 0, 1]


def test_a_model_is_never_saved_over_the_log(tmp_path):
    with pytest.raises(InputError, match="overwrite --log"):
        receive(slots=1, log=tmp_path / "a.jsonl", model=tmp_path / "a.jsonl")
