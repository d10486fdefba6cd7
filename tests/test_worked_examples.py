"""Runs the example that leads each job's page, from the page's own text."""

import csv
import json
import os
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing

from tests.support import MABCSS, ROOT, free_endpoint, read_csv

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5557"


def commands(page, endpoint):
    """Each command of the page's example, moved to `endpoint` and unpaced."""
    text = (ROOT / "docs" / page).read_text("utf-8").replace(DEFAULT_ENDPOINT, endpoint)
    example = text.split("\n## Example\n")[1].split("\n## ")[0]
    added = {"run": ["--bind", endpoint, "--fast"], "listen": [endpoint]}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", example, re.DOTALL):
        if language == "python":
            yield [sys.executable, "-c", code]
            continue
        for line in code.replace("\\\n", "").splitlines():
            program, verb, *arguments = shlex.split(line, comments=True)
            assert program == "mabcss"
            yield [MABCSS, verb, *added.get(verb, []), *arguments]


def follow(page, folder):
    """Runs the example in `folder`, and returns what its foreground commands printed."""
    place = {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(ROOT)}, "text": True}
    printed, background = "", []
    with ExitStack() as stack:
        for command in commands(page, free_endpoint()):
            if command[-1] == "&":
                background.append(stack.enter_context(subprocess.Popen(command[:-1], **place)))
                stack.callback(background[-1].kill)
            else:
                printed += subprocess.check_output(command, timeout=600, **place)
        assert not any(process.wait(60) for process in background)
    return printed


def test_find_out_what_is_on_the_air(tmp_path):
    follow("site.md", tmp_path)
    assert "<html" in (tmp_path / "air.html").read_text("utf-8")
    with (tmp_path / "channels.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))

    def occupancy(hz):
        return float(min(rows, key=lambda row: abs(float(row["frequency_hz"]) - hz))["occupancy"])

    # Each 40 ms packet touches up to one more 8 ms slot.
    assert 0.2 <= occupancy(433.72e6) <= 0.25
    assert occupancy(434.22e6) == 1
    assert occupancy(434.0e6) < 0.01
    clips = [json.loads(path.read_text()) for path in tmp_path.glob("clips/*.sigmf-meta")]
    centers_hz = [clip["captures"][0]["core:frequency"] for clip in clips]
    assert sum(abs(hz - 433.72e6) < 5e3 for hz in centers_hz) == 10


def test_transmit_in_the_gaps(tmp_path):
    *grants, last = follow("transmit.md", tmp_path).splitlines()
    assert grants
    assert all(re.fullmatch(r"send on channel \d+ for [\d.]+ s", line) for line in grants)
    assert float(last.removeprefix("collided: ")) <= 0.01


def test_run_a_site(tmp_path):
    follow("monitoring.md", tmp_path)
    with closing(sqlite3.connect(tmp_path / "site.sqlite")) as log:
        slots = [slot for (slot,) in log.execute("SELECT slot FROM decisions ORDER BY slot")]
    assert slots == list(range(500))
    assert "<html" in (tmp_path / "site.html").read_text("utf-8")


def test_compare_policies(tmp_path):
    assert "examples.own_policy:Budget" in follow("research.md", tmp_path)
    rows = read_csv(tmp_path / "comparison" / "compare.csv")
    found = {(row["policy"], row["occupancy"]): row["throughput"] for row in rows}
    assert len(found) == 6
    assert all(found["myopic", share] > found["k-arm", share] for share in (0.1, 0.3))
    assert (tmp_path / "comparison" / "compare.png").exists()
