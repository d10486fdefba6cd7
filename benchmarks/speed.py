"""Measures each figure of speed beside its peer, and writes the table in docs/figures.md.

    python -m benchmarks.speed [SECTION...]

The sections not named keep their rows. All of them take about 45 minutes; leave the machine alone.
"""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import commands, pace
from benchmarks.channelizer import measure
from benchmarks.whole_run import (
    CHANNELS,
    FILE_FORMATS,
    FILE_SLOTS,
    PAPER,
    SNAPSHOTS,
    api_slot_us,
    omp_us,
    slot_us,
    write_scene,
)
from tests.support import ROOT

PAGE = ROOT / "docs" / "figures.md"


def channelizer():
    for channels in (16, 64, 100, 256, 1000, 1024, 4096):
        ours, liquid, gnuradio = measure(channels)
        peers = f"liquid-dsp {liquid:.0f}, GNU Radio {gnuradio:.0f}"
        yield (
            f"{channels:,} channels",
            f"{ours:.0f} MS/s",
            peers,
            f"{ours / max(liquid, gnuradio):.1f}",
        )


def runs():
    with tempfile.TemporaryDirectory() as folder:
        for format, branches in [*((format, CHANNELS) for format in FILE_FORMATS), ("cs16", 8)]:
            path = write_scene(Path(folder, f"scene.{format}"))
            turns = [
                (
                    slot_us(
                        FILE_SLOTS, 1, source=path, format=format, rate="20M", branches=branches
                    ),
                    max(measure(CHANNELS)[1:]),
                )
                for _ in range(5)
            ]
            path.unlink()
            ours_us, peer = np.median(turns, axis=0)
            ours = CHANNELS * SNAPSHOTS / ours_us
            work = f"{format} file, " + ("direct" if branches == CHANNELS else "`--branches 8`")
            yield (
                work,
                f"{ours:.0f} MS/s",
                f"the faster channelizer alone, {peer:.0f}",
                f"{ours / peer:.2f}",
            )


def slot():
    ours, peer = np.median([(api_slot_us(10_000, **PAPER), omp_us()) for _ in range(7)], axis=0)
    work = "Noiseless `paper`, N = 20, K = 4, plan to publish"
    yield work, f"{ours:.0f} µs", f"one scikit-learn OMP solve, {peer:.0f}", f"{peer / ours:.2f}"


def scaling():
    sizes = (41, 410, 4096)
    with tempfile.TemporaryDirectory() as folder:
        files = [
            write_scene(Path(folder, f"{n}.cs16"), n, 64, 200 * (1 + 2000 // n)) for n in sizes
        ]
        times_us = {
            "Emulator": [slot_us(1500, 1, channels=n) for n in sizes],
            "cs16 file, direct, M = 64": [
                slot_us(200 * (1 + 2000 // n), source=file, rate="20M", channels=n, snapshots=64)
                for n, file in zip(sizes, files, strict=True)
            ],
        }
    for name, (small, middle, large) in times_us.items():
        figures = f"{small:,.0f}, {middle:,.0f}, {large:,.0f} µs a slot"
        yield (
            f"{name}, N = 41, 410, 4,096",
            figures,
            "the size before",
            f"{middle / small:.1f}, {large / middle:.1f}",
        )


def start():
    ours, peer = pace.warm_start_s()
    yield (
        "Warm start to the first decision",
        f"{ours:.2f} s",
        f"numba's first cached call, {peer:.2f}",
        f"{ours / peer:.2f}",
    )


def latency():
    ours, bare = (", ".join(f"{ms:.2f}" for ms in each) for each in pace.latencies_ms())
    yield "Slot's end to a subscriber: p50, p99, p99.9", f"{ours} ms", f"sleep and send, {bare}", ""


def radio():
    summary = pace.radio_summary()
    counts = f"{summary['lost_samples']:,} samples lost in {summary['slots']:,} slots"
    yield "56 MS/s for 10 minutes, K = 8, a listener logging", counts, "", ""


def memory():
    early, peak = pace.resident_mb()
    yield (
        "10 million slots",
        f"{peak:.0f} MB at most",
        f"after the first tenth, {early:.0f}",
        f"{peak / early:.2f}",
    )


SECTIONS = {
    f.__name__: f for f in (channelizer, runs, slot, scaling, start, latency, radio, memory)
} | commands.SECTIONS


def main(names):
    for name in names or SECTIONS:
        rows = "".join(f"| {name} | {' | '.join(cells)} |\n" for cells in SECTIONS[name]())
        print(rows, end="", flush=True)
        old = re.compile(rf"(^\| {name} \|.*\n)+", re.MULTILINE)
        PAGE.write_text(old.sub(rows, PAGE.read_text("utf-8"), count=1), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
