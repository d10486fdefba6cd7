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
K_ARM, PAPER, OURS = "K-arm, no noise", "Paper, no noise", "Default, 5 to 20 dB"
METHODS = {
    K_ARM: lambda k: {"policy": "k-arm", "noiseless": True},
    PAPER: lambda k: {"policy": "paper", "noiseless": True},
    "Paper at Γ = K - 1, no noise": lambda k: {
        "policy": "paper",
        "noiseless": True,
        "gamma": k - 1,
    },
    "Random selection, our decoder, 5 to 20 dB": lambda k: {"policy": "random"},
    OURS: lambda k: {},
    "Default, 0 to 40 dB": lambda k: {"snr": "0:40"},
    "Default, 5 to 20 dB, 64 snapshots": lambda k: {"snapshots": 64},
}


def run(seed, options):
    """Second-half throughput, the share of idle calls that were wrong, and ms a slot."""
    receiver = Receiver(slots=SLOTS, seed=seed, fast=True, bind="none", **options)
    started = time.process_time()
    found = [len(set(d.idle).difference(d.truth)) for d in receiver]
    slot_ms = (time.process_time() - started) / SLOTS * 1e3
    return np.mean(found[SLOTS // 2 :]), receiver.summary.score.false_idle_rate, slot_ms


def plot(results, path):
    figure, (panel,) = new_figure()
    figure.set_size_inches(7.5, 3.8)
    places = np.arange(len(WORLDS))
    for offset, method, colour in zip(
        (-1, 0, 1), (K_ARM, PAPER, OURS), COLOURS[2::-1], strict=True
    ):
        means = results[method][:, :, 0].mean(axis=1)
        label = "mabcss, with noise and learning" if method == OURS else method
        bars = panel.bar(places + 0.27 * offset, means, 0.26, color=colour, label=label, zorder=2)
        panel.bar_label(bars, fmt="%.1f")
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
    seeds = range(100, 100 + arguments.seeds)
    print("| | " + " | ".join(name.replace("\n", ", ") for name in WORLDS) + " |")
    print("|---|" + "--:|" * len(WORLDS))
    results = {}
    for method, options in METHODS.items():
        worlds = [world | options(world["branches"]) for world in WORLDS.values()]
        results[method] = np.array([[run(seed, world) for seed in seeds] for world in worlds])
        cells = [f"{runs.mean():.1f} ± {half_width(runs):.1f}" for runs in results[method][:, :, 0]]
        print(f"| {method} | " + " | ".join(cells) + " |", flush=True)
    throughput, wrong, slot_ms = results[OURS].mean(axis=1).T
    for name, values, spec in (
        ("Default over the paper", throughput / results[PAPER][:, :, 0].mean(axis=1), ".2f"),
        ("Default's false idles", wrong, ".3%"),
        ("Default's time, ms a slot", slot_ms, ".1f"),
    ):
        print(f"| {name} | " + " | ".join(format(value, spec) for value in values) + " |")
    plot(results, arguments.out / "headline.png")


if __name__ == "__main__":
    main()
