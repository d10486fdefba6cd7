"""Runs the example that leads each job's page, from the page's own text."""

import csv
import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing

from tests.support import MABCSS, ROOT, free_endpoint, read_csv, require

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
    slots, parts = [], sorted(tmp_path.glob("site.*.sqlite"))
    for part in parts:
        with closing(sqlite3.connect(part)) as log:
            assert log.execute("SELECT count(*) FROM decisions").fetchone() == (0,)
            for first, count in log.execute("SELECT first_slot, slots FROM occupancy"):
                slots += range(first, first + count)
    assert slots == list(range(1000))
    assert len(parts) in (2, 3)
    assert "<html" in (tmp_path / "site.html").read_text("utf-8")


def test_systemd_accepts_the_unit_and_its_command_runs(tmp_path):
    require(shutil.which("systemd-analyze"), "systemd")
    section = (ROOT / "docs" / "monitoring.md").read_text("utf-8").split("## As a service")[1]
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", section.split("\n## ")[0], re.DOTALL))
    (config := tmp_path / "mabcss.toml").write_text(blocks["toml"])
    unit = blocks["ini"].replace("/opt/mabcss/bin/mabcss", MABCSS)

    def complaints(text):
        (path := tmp_path / "mabcss.service").write_text(text)
        done = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
        # It only warns of a key that it does not know.
        return done.returncode, [line for line in done.stderr.splitlines() if "mabcss" in line]

    assert complaints(unit) == (0, [])
    assert complaints(unit.replace("StateDirectory", "StateFolder")) != (0, [])

    command = re.search("ExecStart=(.*)", unit)[1].replace("/etc/mabcss.toml", str(config))
    no_radio = ["--source", "emulator", "--slots", "20", "--bind", "none"]
    subprocess.run([*command.split(), *no_radio], cwd=tmp_path, check=True, timeout=600)
    assert len(list(tmp_path.glob("site.*.sqlite"))) == 1


def test_compare_policies(tmp_path):
    assert "examples.own_policy:Budget" in follow("research.md", tmp_path)
    rows = read_csv(tmp_path / "comparison" / "compare.csv")
    found = {(row["policy"], row["occupancy"]): row["throughput"] for row in rows}
    assert len(found) == 6
    assert all(found["myopic", share] > found["k-arm", share] for share in (0.1, 0.3))
    assert (tmp_path / "comparison" / "compare.png").exists()
