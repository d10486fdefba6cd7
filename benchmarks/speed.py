"""Measures each figure of speed beside its peer, and writes the table in docs/figures.md.

    python -m benchmarks.speed [SECTION...]

The sections not named keep their rows. All of them take about an hour; leave the machine alone.
"""

import operator
import os
import re
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from benchmarks import pace
from benchmarks.channelizer import measure
from benchmarks.files import repeat, survey_block
from benchmarks.whole_run import (
    ANY_PORT,
    PAPER,
    api_slot_us,
    command_s,
    omp_us,
    slot_us,
    write_scene,
)
from receiver import Receiver
from receiver.notices import silenced
from tests.support import RECORDINGS, ROOT

PAGE = ROOT / "docs" / "figures.md"
TURNS = 3
REAL_SURVEYS = ("14M.csv.gz", "rf0XX_2019-10-10-0230.rtl_power.csv.gz")


class Row(NamedTuple):
    work: str
    ours: str
    beside: str
    #: A pair is with the extra `fftw`, and without.
    ratios: tuple[float, ...]
    least: tuple[float, ...] = ()
    most: tuple[float, ...] = ()

    @property
    def missed(self):
        return any(
            [*map(operator.lt, self.ratios, self.least), *map(operator.gt, self.ratios, self.most)]
        )

    def cells(self):
        target = ("≥ " if self.least else "≤ ") + _pair(self.least or self.most, "g")
        verdict = f"{target}, **missed**" if self.missed else target
        return self.work, self.ours, self.beside, _pair(self.ratios, ".2f"), verdict


def _pair(values, form):
    return " / ".join(format(value, form) for value in values)


@contextmanager
def without_fftw():
    """For the commands that are started meanwhile."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sitecustomize.py").write_text("import sys\nsys.modules['pyfftw'] = None\n")
        path = os.pathsep.join([folder, *filter(None, [os.environ.get("PYTHONPATH")])])
        with mock.patch.dict(os.environ, PYTHONPATH=path):
            yield


def _both_ways(timing):
    with_it = timing()
    with without_fftw():
        return with_it, timing()


def _drawn(low, high):
    return int(np.random.default_rng().integers(low, high + 1))


def channelizer():
    for channels in (16, 64, 1024, 4096, _drawn(17, 4095)):
        *ours, liquid, gnuradio = measure(channels)
        peer = max(liquid, gnuradio)
        ratios = tuple(each / peer for each in ours)
        yield Row(f"N = {channels:,}", f"{_pair(ours, '.0f')} MS/s", f"{peer:.0f}", ratios, (8, 4))


def _run_row(work, target, format="cs16", channels=64, snapshots=1024, **options):
    slots = 1000 if snapshots > 512 else 3000
    sizes = {"snapshots": snapshots} | ({} if "band" in options else {"channels": channels})
    # A rate of its own gives these sizes by default.
    options = options if "rate" in options else {"rate": "20M"} | sizes | options
    with tempfile.TemporaryDirectory() as folder:
        source = write_scene(Path(folder, f"scene.{format}"), channels, snapshots, slots)
        turns = [
            (
                *_both_ways(lambda: slot_us(slots, 1, source=source, format=format, **options)),
                max(measure(channels, repeats=3)[2:]),
            )
            for _ in range(TURNS)
        ]
    *ours_us, peer = np.median(turns, axis=0)
    ours = [channels * snapshots / each for each in ours_us]
    ratios = tuple(each / peer for each in ours)
    return Row(work, f"{_pair(ours, '.0f')} MS/s", f"{peer:.0f}", ratios, (target,))


def runs():
    yield _run_row("cs16", 3)
    yield _run_row("cu8", 3, "cu8")
    yield _run_row("M = 128", 1.5, snapshots=128)
    channels, snapshots = _drawn(32, 128), _drawn(128, 256)
    yield _run_row(f"N = {channels}, M = {snapshots}", 1.5, "cs16", channels, snapshots)
    yield _run_row("Defaults at 2.048 MS/s", 1.5, "cu8", snapshots=256, rate="2.048M")
    plan = {"center": "100M", "band": "90.15625M:109.84375M:312.5k"}
    yield _run_row("`--band`, M = 256", 1.5, snapshots=256, **plan)
    yield _run_row("`--branches 8`", 1.5, branches=8)


def cores():
    with tempfile.TemporaryDirectory() as folder:
        source = write_scene(Path(folder, "scene.cu8"), slots=16_000)

        def clock_s(count):
            started_s = time.perf_counter()
            outputs = "--bind", ANY_PORT, "--log", (log := Path(folder, "log.jsonl"))
            command_s("run", "--source", source, "--rate", "20M", "-q", "--cores", count, *outputs)
            log.unlink()
            return time.perf_counter() - started_s

        two, one = np.array([_both_ways(lambda count=count: clock_s(count)) for count in (2, 1)])
    work = "A 2 GB file on two cores"
    yield Row(work, f"{_pair(two, '.1f')} s", f"one, {_pair(one, '.1f')}", tuple(one / two), (1.6,))


def slot():
    ours, peer = np.median([(api_slot_us(10_000, **PAPER), omp_us()) for _ in range(TURNS)], axis=0)
    work, beside = "Noiseless `paper`, N = 20, K = 4", f"one scikit-learn OMP, {peer:.0f}"
    yield Row(work, f"{ours:.0f} µs", beside, (peer / ours,), (2,))


def _survey_row(work, path):
    def timed(action):
        started_s = time.process_time()
        action()
        return time.process_time() - started_s

    def decide():
        with silenced():
            for _ in Receiver(source=path, bind="none"):
                pass

    columns = range(2, len(np.loadtxt(path, str, delimiter=",", max_rows=1)))
    turns = [
        (timed(decide), timed(lambda: np.loadtxt(path, delimiter=",", usecols=columns)))
        for _ in range(TURNS)
    ]
    ours, peer = np.median(turns, axis=0)
    return Row(work, f"{ours:.2f} s", f"`numpy.loadtxt`, {peer:.2f}", (ours / peer,), most=(2,))


def survey():
    with tempfile.TemporaryDirectory() as folder:
        repeat(wide := Path(folder, "wide.csv"), survey_block(np.random.default_rng()), 30e6)
        yield _survey_row("30 MB, 2,460 bins", wide)
    for path in (RECORDINGS.with_name("surveys") / name for name in REAL_SURVEYS):
        if path.exists():
            yield _survey_row(f"`{path.name.partition('.')[0]}`", path)


def scaling():
    sizes = {41: 9000, 410: 1000, 4096: 200}
    with tempfile.TemporaryDirectory() as folder:
        times_us = []
        for channels, slots in sizes.items():
            file = write_scene(Path(folder, f"{channels}.cs16"), channels, 64, slots)
            options = {"source": file, "rate": "20M", "channels": channels, "snapshots": 64}
            times_us.append(slot_us(slots, 1, **options))
    figures = ", ".join(f"{each:,.0f}" for each in times_us) + " µs"
    step = max(np.divide(times_us[1:], times_us[:-1]))
    yield Row("N = 41, 410, 4,096, M = 64", figures, "the size before", (step,), most=(15,))


def start():
    ours, peer = pace.warm_start_s()
    beside = f"a cached numba call, {peer:.2f}"
    yield Row("Warm, to the first decision", f"{ours:.2f} s", beside, (ours / peer,), most=(1.5,))
    with tempfile.TemporaryDirectory() as folder:
        file = write_scene(Path(folder, "scene.cs16"), slots=200)
        for work, options in (("emulator", []), ("file", ["--source", file, "--rate", "20M"])):
            ours = pace.cold_start_s(*options)
            yield Row(f"First run, {work}", f"{ours:.0f} s", "15", (ours / 15,), most=(1,))


def latency():
    ours, bare = (each[1] for each in pace.latencies_ms())
    work, beside = "Slot's end to a subscriber, p99", f"1; sleep and send, {bare:.2f}"
    yield Row(work, f"{ours:.2f} ms", beside, (ours,), most=(1,))


def radio():
    summary = pace.radio_summary()
    work, lost = "56 MS/s for 10 minutes, K = 8, a listener logging", summary["lost_samples"]
    yield Row(work, f"{lost:,} samples lost", "all samples", (lost / (600 * 56e6),), most=(0,))


def memory():
    early, peak = pace.resident_mb()
    beside = f"400; after a tenth, {early:.0f}"
    yield Row("10 million slots", f"{peak:.0f} MB", beside, (peak / 400,), most=(1,))


SECTIONS = {
    section.__name__: section
    for section in (channelizer, runs, cores, slot, survey, scaling, start, latency, radio, memory)
}


def main(names):
    missed = []
    for name in names or SECTIONS:
        lines = ""
        for row in SECTIONS[name]():
            lines += (line := f"| {name} | {' | '.join(row.cells())} |\n")
            print(line, end="", flush=True)
            missed += [f"{name}: {row.work}"] * row.missed
        old = re.compile(rf"(^\| {name} \|.*\n)+", re.MULTILINE)
        PAGE.write_text(old.sub(lines, PAGE.read_text("utf-8"), count=1), "utf-8")
    print("\nThese rows miss their targets:" if missed else "\nNo row misses.", *missed, sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
