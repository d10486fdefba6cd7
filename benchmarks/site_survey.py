"""Measures emissions against their truth, and how often a report's "at most" holds."""

import tempfile
from pathlib import Path

import numpy as np

from receiver.report.page import describe
from tests.emission_support import RATE_HZ, SCENES, matched, scene
from tests.support import receive

SEEDS = range(1, 6)


def emissions(folder):
    print("| Scene | Sent | Recall | Precision | Median error of the start | of the centre |")
    for name in SCENES:
        sent = found = 0
        errors = []
        for seed in SEEDS:
            pairs, count = matched(folder, air := scene(name, np.random.default_rng(seed)))
            sent, found = sent + len(air.truth), found + count
            errors += [
                (e.offset_s - tx.start / RATE_HZ, e.center_hz - (tx.low + tx.high) / 2 * RATE_HZ)
                for tx, e in pairs
            ]
        start_s, center_hz = np.median(np.abs(errors), axis=0)
        print(
            f"| {name} | {sent} | {len(errors) / sent:.1%} | {len(errors) / found:.1%} | "
            f"{start_s * 1e3:.2f} ms | {center_hz / 1e3:.1f} kHz |"
        )


def bounds(folder):
    print("| Emulated run | True | Busy calls | Occupancy | At most | Channels within it |")
    for name, options in (
        ("Defaults", {}),
        ("`--impair all`", {"impair": "all"}),
        ("`--impair all --branches 64`", {"impair": "all", "branches": 64}),
    ):
        rows = []
        for seed in SEEDS:
            decisions, _ = receive(
                log=(log := folder / "a.jsonl"), seed=seed, slots=3000, **options
            )
            truth = np.bincount([c for d in decisions for c in d.truth], minlength=64) / 3000
            table = describe(log)["bands"][0]["table"]
            columns = np.array([table[n] for n in ("busy_calls", "occupancy", "at_most")], float)
            rows.append([truth.mean(), *np.nanmean(columns, axis=1), np.mean(truth <= columns[2])])
            log.unlink()
        print(f"| {name} |", " | ".join(f"{share:.1%}" for share in np.mean(rows, axis=0)), "|")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        emissions(Path(scratch))
        bounds(Path(scratch))
