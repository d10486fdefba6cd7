"""Time and memory of `mabcss run` on long files, and on input past each limit.

    python -m benchmarks.files [GB]

GB is the size of the long recording (default 10); the long survey is a tenth of it. The files go
to the temporary folder, one at a time.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from receiver import Settings
from receiver.frontends.surveys.replay import Replay
from tests.support import MABCSS

MEMORY_CAP_BYTES = 2 << 30


def run(*options, capped=False):
    """The exit status, wall and process seconds, and peak memory in MB."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))

    started = time.perf_counter()
    process = subprocess.Popen(
        [MABCSS, "run", "--bind", "none", "--quiet", "--seed=1", "--cores=1", *map(str, options)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL if capped else None,
        preexec_fn=cap if capped else None,
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    wall_s = time.perf_counter() - started
    return process.returncode, wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def repeat(path, block, size):
    with path.open("wb") as file:
        for _ in range(max(1, round(size / len(block)))):
            file.write(block)


def survey_block(rng):
    """Fifty sweeps as rtl_power logs them: six hops of 410 bins, a tenth of them busy."""
    busy, lines = rng.random((6, 410)) < 0.1, []
    for sweep in range(50):
        for hop in range(6):
            levels = [f"{level:.2f}" for level in rng.normal(-31, 0.5, 410) + 20 * busy[hop]]
            low_hz = 90_000_000 + hop * 2_050_000
            start = f"2020-04-01, 20:15:{sweep:02}, {low_hz}, {low_hz + 2_050_000}, 5000.00, 384"
            lines.append(", ".join([start, *levels, levels[-1]]) + "\n")
    return "".join(lines).encode()


def long_files(folder, recording_bytes):
    rng = np.random.default_rng(1)
    kinds = [
        ("cf32 recording", "a.cf32", rng.normal(0, 0.1, 1 << 21).astype("<f4").tobytes(), 1),
        ("rtl_power log", "a.csv", survey_block(rng), 0.1),
    ]
    print("| File | Size | Process time | Peak memory | Reading alone |\n|---|---|---|---|---|")
    for kind, name, block, share in kinds:
        path = folder / name
        options = ["--source", path] + (["--rate", "20M"] if share == 1 else [])
        for size in (0, recording_bytes * share / 10, recording_bytes * share):
            repeat(path, block, size)
            status, _, process_s, peak_mb = run(*options)
            assert status == 0
            # The smallest file only compiles the kernels.
            if size:
                alone = f"{reading_s(path):.1f} s" if share < 1 else ""
                print(
                    f"| {kind} | {size / 1e9:g} GB | {process_s:.1f} s | {peak_mb:.0f} MB | "
                    f"{alone} |",
                    flush=True,
                )
        path.unlink()


def reading_s(path):
    started = time.process_time()
    for _ in Replay(Settings(source=path)):
        pass
    return time.process_time() - started


def past_the_limits(folder):
    def saved(name, block, size=0):
        repeat(folder / name, block, size)
        return folder / name

    overall = {"core:datatype": "cu8", "core:sample_rate": 1e6}
    captures = json.dumps({"global": overall, "captures": [{}] * 500_000}).encode()
    hops = "".join(
        f"2020-04-01, 20:15:40, {i}000, {i + 1}000, 1000, 1, -9\n" for i in range(70_000)
    )
    levels = ", -30.25" * 4096
    bins = "".join(
        f"2020-04-01, 20:15:40, {i}000000, {i + 1}000000, 244.14, 1{levels}\n" for i in range(1200)
    )
    cases = {
        "N": ["--channels", 65537],
        "K": ["--channels", 1024, "--branches", 129],
        "M": ["--snapshots", 2**20 + 1],
        "K · M": ["--channels", 1024, "--branches", 128, "--snapshots", 2**20],
        "N · M": [
            "--source",
            saved("a_1Msps.cu8", b"\x80" * 99),
            "--snapshots",
            2**20,
            "--channels",
            256,
        ],
        "Line length": ["--source", saved("line.csv", b"1" * 2**20, 300e6)],
        "Cells in a row": ["--source", saved("cells.csv", b"0," * 2**20, 20e6)],
        "Bins in a sweep": ["--source", saved("bins.csv", bins.encode())],
        "Hops in a sweep": ["--source", saved("hops.csv", hops.encode())],
        "SigMF metadata": ["--source", saved("big.sigmf-meta", b" " * 2**20, 300e6)],
        "SigMF captures": ["--source", saved("many.sigmf-meta", captures)],
        "TOML file": ["--config", folder / "line.csv"],
    }
    print("\n| Past the limit on | Exit status | Wall time | Process time |\n|---|---|---|---|")
    for name, options in cases.items():
        status, wall_s, process_s, _ = run(*options, capped=True)
        print(f"| {name} | {status} | {wall_s:.2f} s | {process_s:.2f} s |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if gigabytes := float(sys.argv[1]) if sys.argv[1:] else 10:
            long_files(Path(scratch), gigabytes * 1e9)
        past_the_limits(Path(scratch))
