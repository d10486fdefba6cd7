"""Measures a month of small logs: their size, the memory, and the report beside the full log's."""

import argparse
import resource
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from receiver import Emission, Occupancy, Receiver
from receiver.bus.log import Log, read_records
from receiver.bus.messages import decode, encode
from receiver.bus.parts import disk_bytes, parts_of
from receiver.report.page import describe
from receiver.settings.retention import Retention
from tests.support import STORED, noise, tone

CHANNELS, DAY_S, START_S = 64, 86400, 1_798_761_600
SMALL = Retention(only=("occupancy", "emission"), period_s=DAY_S)
SUFFIXES = (".jsonl", ".csv", ".sqlite")
CARRIERS, TALKERS = [9, 41], list(range(4, 64, 4))


def write_survey(path, days, rng, sweep_s=10):
    """Two carriers, and 15 channels of 20 s calls that are busiest in the afternoon."""
    shares, on = rng.uniform(0.02, 0.2, len(TALKERS)), np.zeros(len(TALKERS), bool)
    with path.open("w") as file:
        for second in range(0, days * DAY_S, sweep_s):
            starting = shares * (1 - 0.8 * np.cos(2 * np.pi * (second / DAY_S - 0.125))) / 2
            on = rng.random(len(on)) < np.where(on, 0.5, starting)
            levels = rng.normal(-60, 0.3, CHANNELS)
            levels[CARRIERS] += 25
            levels[TALKERS] += on * rng.uniform(12, 30, len(on))
            stamp = time.strftime("%Y-%m-%d, %H:%M:%S", time.gmtime(START_S + second))
            cells = ", ".join([f"{level:.2f}" for level in levels.tolist()])
            file.write(f"{stamp}, 446000000, 446800000, 12500.00, 1000, {cells}\n")


def write_iq(path, minutes, rng, rate_hz=800_000):
    """Two carriers, and 15 packets of 20 to 500 ms a minute."""
    carriers = sum(tone(rate_hz, (channel - 32) / CHANNELS) for channel in CARRIERS)
    pool = noise(rng, 4 * rate_hz)
    with path.open("wb") as file:
        for second in range(60 * minutes):
            start = rng.integers(3 * rate_hz)
            iq = pool[start : start + rate_hz] + carriers
            if second % 4 == 1:
                length = round(rng.uniform(0.02, 0.5) * rate_hz)
                iq[:length] += tone(length, (rng.choice(TALKERS) - 32) / CHANNELS)
            STORED["cu8"](0.08 * iq.view(float)).tofile(file)


def sizes(log, days):
    parts = [parts_of(log.with_suffix(suffix)) for suffix in SUFFIXES]
    daily = [sum(map(disk_bytes, files)) / 1e6 / days for files in parts]
    return "MB a day: {:.1f} JSON Lines, {:.1f} CSV, {:.1f} SQLite".format(*daily)


def timed_report(log):
    started_s = time.process_time()
    (band,) = describe(log)["bands"]
    return band, time.process_time() - started_s


def measure(name, folder, **options):
    """Runs the receiver once, into a full log and into a small one of each format."""
    (folder := folder / name.split()[0]).mkdir()
    logs = [Log(folder / f"small{suffix}", SMALL) for suffix in SUFFIXES]
    peaks_mb = []
    with Receiver(
        bind="none", fast=True, seed=1, log=folder / "full.jsonl", sinks=logs, **options
    ) as run:
        for decision in run:
            if not decision.slot % 1000:
                peaks_mb.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3)
    for log in logs:
        log.close()
    days = run.summary.slots * run.run.slot_s / DAY_S
    (small, small_s), (full, full_s) = map(
        timed_report, (folder / "small.jsonl", folder / "full.jsonl")
    )
    print(f"{name}: {days:.4g} days, {run.summary.slots:,} slots")
    print(f"  {sizes(folder / 'small', days)}", end="; ")
    print(f"full, {(folder / 'full.jsonl').stat().st_size / 1e6 / days:,.0f}")
    print(
        f"  peak memory: {peaks_mb[len(peaks_mb) // 10]:.0f} MB after a tenth, {peaks_mb[-1]:.0f}"
    )
    print(f"  report: {small_s:.1f} s, and {full_s:.1f} s from the full log")
    print(f"  emissions: {small['emissions_in_all']:,} and {full['emissions_in_all']:,}")
    for column in ("occupancy", "at_most", "busiest_hour", "mean_db", "max_db", "noise_db"):
        ours, theirs = (np.array(band["table"][column], float) for band in (small, full))
        print(f"  {column} differs by at most {np.fmax.reduce(abs(ours - theirs)):.5f}")
    return folder / "small.jsonl"


def repeat_for(days, log, minutes):
    """The small log of some minutes, again and again, since a month of IQ takes days to sense."""
    run, *rest = (
        decode(record) for part in log.parent.glob("small.*.jsonl") for record in read_records(part)
    )
    slots = max(each.first_slot + each.slots for each in rest if isinstance(each, Occupancy))
    month = log.with_name("month.jsonl")
    with ExitStack() as stack:
        logs = [stack.enter_context(closing(Log(month.with_suffix(s), SMALL))) for s in SUFFIXES]

        def send(message):
            encoded = encode(message)
            for out in logs:
                out.send(message, encoded)

        send(run)
        for turn in range(days * 1440 // minutes):
            for each in rest:
                if isinstance(each, Occupancy):
                    each = replace(each, first_slot=each.first_slot + turn * slots)
                elif not (isinstance(each, Emission) and each.final):
                    continue
                later = replace(
                    each,
                    time_ns=each.time_ns + turn * minutes * 60 * 10**9,
                    offset_s=each.offset_s + turn * minutes * 60,
                    sequence=each.sequence + turn * rest[-1].sequence,
                )
                send(later)
    band, report_s = timed_report(month)
    print(f"The same for {days} days: {sizes(month, days)}", end=", ")
    print(f"{band['emissions_in_all']:,} emissions, report in {report_s:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--minutes", type=int, default=5, help="of IQ, and of the emulator")
    arguments, rng = parser.parse_args(), np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_survey(survey := folder / "survey.csv", arguments.days, rng)
        measure("Survey of 10 s sweeps", folder, source=survey)
        write_iq(iq := folder / "air_20270101_000000Z_446.4M_800k.cu8", arguments.minutes, rng)
        repeat_for(
            arguments.days, measure("IQ at the default slot", folder, source=iq), arguments.minutes
        )
        measure("Emulator at its defaults", folder, slots=6000 * arguments.minutes)
