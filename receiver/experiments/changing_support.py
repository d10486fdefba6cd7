"""Adaptive dwells beside blind ones, in the live loop, on a support that changes."""

import itertools
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from receiver.experiments.intervals import estimate, first_reach
from receiver.experiments.output import Row, new_figure, plot_series, write_csv, write_figure
from receiver.loop.run import Receiver
from receiver.workers import Workers

DWELL_SNAPSHOTS = 256
_WARM_UP_SLOTS = 20
_DWELLS = (1, 2, 3, 4, 5, 6, 8, 12, 16)
_RATIO_DWELLS = (2, 3, 4, 5, 6)
_METHODS: dict[str, dict[str, Any]] = {
    "random": {"policy": "random"},
    "sweep": {"policy": "sweep"},
    "adaptive": {"policy": "adaptive"},
    "adaptive_rollout": {"policy": "adaptive", "rollout": 16},
}


def accuracy(dwells: int, slots: int, seed: int, **options: Any) -> float:
    """The share of all channels that are called, and called rightly, in the default world."""
    snapshots, slots = dwells * DWELL_SNAPSHOTS, slots + _WARM_UP_SLOTS
    receiver = Receiver(
        dwells=dwells,
        snapshots=snapshots,
        slots=slots,
        seed=seed,
        bind="none",
        fast=True,
        **options,
    )
    shares = []
    for decision in itertools.islice(receiver, _WARM_UP_SLOTS, None):
        truth = set(decision.truth or ())
        right = len(truth.intersection(decision.busy)) + len(set(decision.idle) - truth)
        shares.append(right / len(decision.belief))
    return float(np.mean(shares))


def reproduce(folder: Path, trials: int, slots: int, seed: int, workers: Workers) -> list[Path]:
    # The adaptive curves are flat beyond the dwells at which the ratio is taken.
    counts = {
        name: [d for d in _DWELLS if "adaptive" not in name or d <= _RATIO_DWELLS[-1]]
        for name in _METHODS
    }
    cells = [(name, dwells) for name in _METHODS for dwells in counts[name]]
    tasks = [
        partial(accuracy, dwells, slots, (seed + trial) % 2**63, **_METHODS[name])
        for name, dwells in cells
        for trial in range(trials)
    ]
    runs = dict(
        zip(cells, np.reshape(workers.run("Changing support", tasks), (-1, trials)), strict=True)
    )
    rows: list[Row] = [
        {"policy": name, "dwells": dwells} | estimate("accuracy", runs[name, dwells])
        for name, dwells in cells
    ]

    ratios: list[Row] = []
    for dwells in _RATIO_DWELLS:
        ratio: dict[str, float] = {"adaptive_dwells": dwells}
        for name in ("random", "sweep"):
            curve = np.column_stack([runs[name, count] for count in _DWELLS])
            ratio |= first_reach(
                f"{name}_ratio", np.divide(_DWELLS, dwells), curve, runs["adaptive", dwells]
            )
        ratios.append(ratio)

    figure, (panel,) = new_figure()
    for style, name in enumerate(_METHODS):
        series = [row for row in rows if row["policy"] == name]
        plot_series(panel, style, name.replace("_", " with "), counts[name], series, "accuracy")
    panel.set(
        title="A changing support: N = 64, K = 8",
        xlabel=f"Dwells of {DWELL_SNAPSHOTS} snapshots a slot",
        ylabel="Share of channels called rightly",
        ylim=(0, 1.02),
    )
    panel.legend()
    return [
        write_csv(folder / "changing_support.csv", rows),
        write_csv(folder / "changing_support_ratio.csv", ratios),
        write_figure(folder / "changing_support.png", figure),
    ]
