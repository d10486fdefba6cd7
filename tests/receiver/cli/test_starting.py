import gc
import os
import subprocess
import sys
import time

import pytest

from receiver.cli import starting
from tests.support import MABCSS


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("--help", 0),
        ("run --help", 0),
        ("run --chanels 8", 2),
        ("run --channels 4 --branches 8", 2),
        ("run --bind none --source missing.cu8 --rate 1M", 2),
        ("run --bind none --log a.txt", 2),
        ("run --bind none --source a.cu8 --rate 1M --band 5G:6G:1M", 2),
        ("run --bind none --source a.cu8 --rate 1M --record a/", 2),
        ("compare --branches x", 2),
        ("compare --model missing", 2),
        ("calibrate", 2),
        ("report missing.jsonl", 2),
    ],
)
def test_help_and_usage_errors_load_neither_numba_nor_scipy(tmp_path, arguments, status):
    (tmp_path / "a.cu8").write_bytes(bytes(range(120, 136)) * 10_000)
    command = [sys.executable, "-X", "importtime", MABCSS, *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == status
    assert "click" in loaded
    assert not loaded & {"numba", "scipy"}


@pytest.mark.parametrize("arguments", ["run --bind none --slots 1", "reproduce --out . --jobs 1"])
def test_a_cold_start_says_that_it_is_compiling(tmp_path, arguments):
    with subprocess.Popen(
        [MABCSS, *arguments.split()],
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
    ) as process:
        first_line = process.stderr.readline()
        process.kill()
    assert "compiles" in first_line


def test_a_slow_start_collects_its_garbage(monkeypatch):
    monkeypatch.setattr(starting, "_SLOW_S", 0.01)
    monkeypatch.setattr(gc, "freeze", lambda: None)
    with starting.without_collecting():
        for _ in range(500):
            if collecting := gc.isenabled():
                break
            sum(range(500_000))
    assert collecting


def test_a_start_that_only_waits_is_not_said_to_compile(monkeypatch, capsys):
    monkeypatch.setattr(starting, "_SLOW_S", 0.2)
    with starting.announce_slow_start():
        time.sleep(0.4)
    assert not capsys.readouterr().err
