import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

from receiver.cli.live import waterfall_row
from tests.support import MABCSS, ROOT, free_endpoint, mabcss, noise, read_log, receive


@contextmanager
def running(*arguments, program=MABCSS, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    with subprocess.Popen([program, *map(str, arguments)], **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_line(stream, start):
    assert any(line.startswith(start) for line in stream)


def assert_short_error(result, cause):
    assert result.returncode == 2
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run --channels 4 --branches 8", "--branches 8 exceeds --channels 4"),
        ("run --p00 1.2", "--p00 '1.2' must be a probability"),
        ("run --p10 -0.1", "--p10 '-0.1' must be a probability"),
        ("run --p00 1 --p10 0", "never changes"),
        ("run --p00 0.9,0.8", "2 values"),
        ("run --source missing.cu8", "missing.cu8: No such file"),
        ("run --source empty.cu8", "empty.cu8 is empty"),
        ("run --source . --rate 1M", "not a regular file"),
        ("run --source some.raw --rate 1M", "--format"),
        ("run --source some.raw --format cs8", "--rate"),
        ("run --policy miopic", "'miopic' is unknown (did you mean myopic?)"),
        ("run --noiseless --snapshots 1 --branches 16", "too long a search"),
        ("run --policy optimal --noiseless --channels 9 --branches 2", "at most 8 --channels"),
        ("run --policy optimal", "needs --noiseless"),
        ("run --policy absent:Class", "No module named 'absent'"),
        ("run --policy json:Absent", "has no Absent"),
        ("run --policy mine.py:Class", "my_policy:Mine"),
        ("run --dwells 3 --snapshots 1024", "multiple of the 3"),
        ("compare --channels 4 --branches 2,8", "--branches 8 exceeds"),
        ("compare --occupancy 0.2,20", "--occupancy '20'"),
        ("compare --policy myopic,absent:Class", "No module named 'absent'"),
        ("compare --source soapy:driver=rtlsdr", "cannot repeat"),
        ("reproduce --out some.raw/x", "cannot write to"),
        ("run --channels 1000000", "65,536"),
        ("run --config missing.toml", "missing.toml"),
        ("run --bind none --log no/such/a.jsonl", "no/such/a.jsonl"),
        ("run --bind none --log some.raw", ".jsonl"),
        ("run --bind 5557", "must be an address"),
        ("run --bind tcp://127.0.0.1:99999", "must be an address"),
        ("run --source ~nobody-here/a.cu8", "No such file"),
        ("run --chanels 4", "--channels"),
        ("listen nonsense", "must be an address"),
        ("listen tcp://127.0.0.1:1 --keys absent", "mabcss keys"),
        ("run --wait", "nobody can join"),
        ("compare --dashboard", "--dashboard"),
        ("keys some.raw/x", "cannot write keys"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(tmp_path, arguments, cause):
    (tmp_path / "empty.cu8").touch()
    (tmp_path / "some.raw").write_bytes(bytes(1000))
    (tmp_path / "quiet.toml").write_text('bind = "none"')
    command, *rest = arguments.split()
    no_bus = ["--config", "quiet.toml"] if command == "run" else []
    assert_short_error(mabcss(command, *no_bus, *rest, cwd=tmp_path), cause)


def test_a_port_in_use_is_named_and_leaves_no_log(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        endpoint = f"tcp://127.0.0.1:{holder.getsockname()[1]}"
        result = mabcss("run", "--bind", endpoint, "--log", tmp_path / "a.jsonl")
    assert_short_error(result, f"{endpoint}: Address already in use")
    assert not (tmp_path / "a.jsonl").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_run_with_the_summary_sent_and_the_logs_whole(tmp_path, stop):
    endpoint, sent, heard = free_endpoint(), tmp_path / "sent.jsonl", tmp_path / "heard.jsonl"
    with (
        running("listen", endpoint, "--log", heard) as listener,
        running("run", "--bind", endpoint, "--log", sent, "-q") as run,
    ):
        wait_for_line(listener.stdout, "health")
        run.send_signal(stop)
        assert "Summary" in run.communicate(timeout=60)[0]
        listener.communicate(timeout=60)
    assert (run.returncode, listener.returncode) == (0, 0)
    summary, decisions = read_log(sent)[-1], read_log(sent, "decision")
    assert (summary["type"], summary["ended"]) == ("summary", "stopped")
    assert [d["slot"] for d in decisions] == list(range(summary["slots"]))
    assert read_log(heard)[-1] == summary
    assert read_log(heard, "decision") == decisions
    assert len(read_log(heard, "run")) == len(read_log(sent, "run")) == 1


def test_sigusr1_accepts_a_raised_floor(tmp_path, rng):
    """A second of noise is more than the pipe and the reader hold, so each write is awaited."""
    rate, log = 500_000, tmp_path / "a.jsonl"
    source = ("--source", "-", "--format", "cf32", "--rate", rate, "--bind", "none", "--log", log)
    with running("run", *source, "-q", stdin=subprocess.PIPE) as run:
        for second, level in enumerate((0.01, 0.01, 0.1, 0.1, 0.1, 0.1, 0.1)):
            if second == 4:
                run.send_signal(signal.SIGUSR1)
            run.stdin.buffer.write((level * noise(rng, rate)).astype("complex64").tobytes())
        assert "SIGUSR1 accepts it" in run.communicate(timeout=60)[0]
    decisions = read_log(log, "decision")
    raised = [d for d in decisions if 2.2 < d["offset_s"] < 3]
    assert {(d["status"], len(d["idle"])) for d in raised} == {("raised-floor", 0)}
    assert all(len(d["idle"]) > 50 for d in decisions if 6 < d["offset_s"] < 6.9)


def test_a_signal_ends_a_long_slot_and_an_idle_listener():
    with (
        running("run", "--bind", "none", "--slot-time", "1000s") as run,
        running("listen", free_endpoint()) as listener,
    ):
        wait_for_line(run.stdout, "policy")
        wait_for_line(listener.stderr, "Listening")
        for process in (run, listener):
            process.terminate()
            assert process.wait(60) == 0


def test_a_closed_pipe_ends_the_run_quietly(tmp_path):
    with running("run", "--bind", "none", "--log", tmp_path / "a.jsonl") as run:
        wait_for_line(run.stdout, "slot 3")
        run.stdout.close()
        assert run.wait(60) == 0
        assert "Error" not in run.stderr.read()
    assert read_log(tmp_path / "a.jsonl")[-1]["type"] == "summary"


def test_a_signal_ends_a_run_whose_reader_has_stalled(tmp_path):
    log = tmp_path / "a.jsonl"
    with running("run", "--bind", "none", "--fast", "--noiseless", "--log", log) as run:
        wait_for_line(run.stdout, "slot 3")
        size = 0
        while size != (size := log.stat().st_size):
            time.sleep(0.3)
        run.terminate()
        assert run.wait(60) == 0
    assert read_log(log)[-1]["type"] == "summary"


def test_a_script_that_abandons_its_receiver_still_logs_the_summary(tmp_path):
    script = (
        "import receiver\nfor _ in receiver.Receiver(bind='none', slots=99, log='a.jsonl'): break"
    )
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    assert read_log(tmp_path / "a.jsonl")[-1]["type"] == "summary"


def test_piped_output_is_plain_and_matches_the_api():
    output = mabcss("run", "--bind", "none", "--fast", "--slots", 30, "--seed", 1).stdout
    shown = re.findall(r"^slot \d+ \S+ \S+ idle (\S+) busy", output, re.MULTILINE)
    assert [json.loads(f"[{idle.strip('-')}]") for idle in shown] == [
        d.idle for d in receive(slots=30)[0]
    ]
    assert "\x1b" not in output


def test_a_terminal_gets_the_live_view_with_progress_and_names_as_text(tmp_path, rng):
    noise(rng, 16 * 128 * 50).astype("c8").tofile(tmp_path / "[bold]x.cf32")
    arguments = ["--source", "[bold]x.cf32", "--rate", "200k", "--channels", 16, "--snapshots", 128]
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with running(
        "run", *arguments, "--realtime", "--bind", "none", stdout=theirs, cwd=tmp_path, env=env
    ):
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                screen += chunk
    os.close(ours)
    for expected in (b"[bold]x.cf32", b"ooo" * 16, b"100%", b"Summary: 50 slots", b"\x1b[?25h"):
        assert expected in screen


def test_a_narrow_waterfall_never_shows_a_busy_channel_as_idle():
    decision = receive(channels=200, branches=200, slots=5)[0][-1]
    row = waterfall_row(decision, 50).plain
    assert [mark == "#" for mark in row] == [
        any(c // 4 == cell for c in decision.busy) for cell in range(50)
    ]


def readme_example(containing):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    return next(example for example in examples if containing in example)


def test_the_readmes_subscriber_receives_decisions():
    endpoint = free_endpoint()
    script = readme_example("zmq").replace("tcp://127.0.0.1:5557", endpoint)
    assert len(script.splitlines()) <= 10
    with (
        running("run", "--traffic", "beacons", "--fast", "--bind", endpoint, "-q"),
        running("-uc", script, program=sys.executable) as subscriber,
    ):
        assert any(re.match(r"\d+ \[\d+, ", line) for line in subscriber.stdout)


def test_the_readmes_python_example_runs(capsys):
    exec(readme_example("Receiver").replace("Receiver(", "Receiver(bind='none', "), {})
    assert re.search(r"^99 \[", capsys.readouterr().out, re.MULTILINE)
