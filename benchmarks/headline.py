"""Throughput beside the paper's policy and K-arm selection, as a table and a plot.

python -m benchmarks.headline [--out FOLDER] [--seeds 3]
"""

import argparse
import time
from pathlib import Path

import numpy as np

from receiver import Receiver
from receiver.experiments.intervals import half_width
from receiver.experiments.output import COLOURS, new_figure, write_figure

SLOTS = 4000
CASE_1, CASE_2 = {"p00": 0.82, "p10": 0.42}, {"p00": 0.9, "p10": 0.4}
WORLDS = {
    "N 64, K 4\n30% busy": {"channels": 64, "branches": 4} | CASE_1,
    "N 64, K 4\n20% busy": {"channels": 64, "branches": 4} | CASE_2,
    "N 128, K 8\n30% busy": {"channels": 128, "branches": 8} | CASE_1,
    "N 128, K 8\n20% busy": {"channels": 128, "branches": 8} | CASE_2,
}
K_ARM, PAPER, BEST_PAPER = "K-arm, no noise", "Paper, no noise", "Paper at Γ = K - 1, no noise"
DEFAULT, OURS = "Default, --min-snr 0", "--min-snr 5"
METHODS = {
    K_ARM: lambda k: {"policy": "k-arm", "noiseless": True},
    PAPER: lambda k: {"policy": "paper", "noiseless": True},
    BEST_PAPER: lambda k: {"policy": "paper", "noiseless": True, "gamma": k - 1},
    DEFAULT: lambda k: {},
    OURS: lambda k: {"min_snr": 5},
    "--min-snr 5, 64 snapshots": lambda k: {"min_snr": 5, "snapshots": 64},
    "--min-snr 5, two dwells": lambda k: {"min_snr": 5, "dwells": 2},
    "--min-snr 5, random selection": lambda k: {"min_snr": 5, "policy": "random"},
}


def run(seed, options):
    """Second-half throughput, the share of idle calls that were wrong, and a slow slot's ms."""
    receiver = Receiver(slots=SLOTS, seed=seed, fast=True, bind="none", **options)
    found, times_s = np.transpose(
        [(len(set(d.idle).difference(d.truth)), time.process_time()) for d in receiver]
    )
    slot_ms = np.quantile(np.diff(times_s), 0.99) * 1e3
    return np.mean(found[SLOTS // 2 :]), receiver.summary.score.false_idle_rate, slot_ms


def plot(results, path):
    figure, (panel,) = new_figure()
    figure.set_size_inches(7.5, 3.8)
    places = np.arange(len(WORLDS))
    labels = {DEFAULT: "mabcss, guaranteed at 0 dB", OURS: "mabcss, guaranteed at 5 dB"}
    for place, method in enumerate((K_ARM, PAPER, BEST_PAPER, DEFAULT, OURS)):
        means = results[method][:, :, 0].mean(axis=1)
        style = {"color": COLOURS[4 - place], "label": labels.get(method, method), "zorder": 2}
        bars = panel.bar(places + 0.18 * (place - 2), means, 0.17, **style)
        panel.bar_label(bars, fmt="%.1f", fontsize=8)
    panel.set_xticks(places, list(WORLDS))
    panel.set(ylabel="Idle channels found, a slot")
    panel.margins(y=0.1)
    panel.grid(axis="x", visible=False)
    panel.legend()
    write_figure(path, figure)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("docs/figures"))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    seeds = range(300, 300 + arguments.seeds)
    print("| | " + " | ".join(name.replace("\n", ", ") for name in WORLDS) + " |")
    print("|---|" + "--:|" * len(WORLDS))
    results = {}
    for method, options in METHODS.items():
        worlds = [world | options(world["branches"]) for world in WORLDS.values()]
        results[method] = np.array([[run(seed, world) for seed in seeds] for world in worlds])
        cells = [f"{runs.mean():.1f} ± {half_width(runs):.1f}" for runs in results[method][:, :, 0]]
        print(f"| {method} | " + " | ".join(cells) + " |", flush=True)
    for method in (DEFAULT, OURS):
        throughput, wrong, slot_ms = results[method].mean(axis=1).T
        for name, values, spec in (
            ("over the paper", throughput / results[PAPER][:, :, 0].mean(axis=1), ".2f"),
            ("over Γ = K - 1", throughput / results[BEST_PAPER][:, :, 0].mean(axis=1), ".2f"),
            ("false idles", wrong, ".3%"),
            ("99th percentile of a slot, ms", slot_ms, ".1f"),
        ):
            print(f"| {method}: {name} | " + " | ".join(format(v, spec) for v in values) + " |")
    plot(results, arguments.out / "headline.png")


if __name__ == "__main__":
    main()
