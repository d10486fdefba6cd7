"""Fig. 1 of Bagheri & Scaglione, and the value of their optimal policy."""

import itertools
from functools import partial
from pathlib import Path

import numpy as np

from policy.optimal import DynamicProgram
from receiver.experiments.bandit_trials import draw_worlds, throughputs
from receiver.experiments.intervals import estimate
from receiver.experiments.output import Row, new_figure, plot_series, write_csv, write_figure
from receiver.workers import Workers

CASES = {1: (0.82, 0.42), 2: (0.9, 0.4)}
CELLS = list(itertools.product(CASES, (2, 4), (4, 6, 8, 12, 16, 20)))
_OPTIMAL_SIZES = ((4, 2, 1), (6, 2, 1), (6, 2, 0), (6, 4, 2))
_OPTIMAL_HORIZON = 5
_CURVES = {
    "gamma_half": ("myopic, Γ = ⌊K/2⌋", "-"),
    "gamma_ceil_half_minus_1": ("myopic, Γ = ⌈K/2⌉ \N{MINUS SIGN} 1", "--"),
    "k_arm": ("K-arm selection", ":"),
}


def throughput_row(case: int, branches: int, channels: int, trials: int, seed: int) -> Row:
    p00, p10 = CASES[case]
    busy = draw_worlds(
        p00, p10, channels, trials, np.random.default_rng([seed, case, branches, channels])
    )
    row = {"case": case, "p00": p00, "p10": p10, "K": branches, "N": channels}
    for name, values in throughputs(busy, p00, p10, branches).items():
        row |= estimate(name, values)
    return row


def optimal_row(case: int, channels: int, branches: int, gamma: int) -> Row:
    p00, p10 = CASES[case]
    start = np.full(channels, p10 / (1 - p00 + p10))
    row = {
        "p00": p00,
        "p10": p10,
        "N": channels,
        "K": branches,
        "gamma": gamma,
        "T": _OPTIMAL_HORIZON,
    }
    for name in ("optimal", "myopic"):
        program = DynamicProgram(p00, p10, branches, gamma, myopic=name == "myopic")
        row[name] = program.value(start, _OPTIMAL_HORIZON)
    return row


def reproduce(folder: Path, trials: int, seed: int, workers: Workers) -> list[Path]:
    rows = workers.run("Fig. 1", [partial(throughput_row, *cell, trials, seed) for cell in CELLS])
    figure, panels = new_figure(columns=2)
    for panel, letter, (case, (p00, p10)) in zip(panels, "ab", CASES.items(), strict=True):
        for style, branches in enumerate((4, 2)):
            series = [row for row in rows if (row["case"], row["K"]) == (case, branches)]
            for column, (label, line) in _CURVES.items():
                sizes = [row["N"] for row in series]
                plot_series(panel, style, f"K = {branches}, {label}", sizes, series, column, line)
        title = f"Fig. 1({letter}): Case {case}, p00 = {p00}, p10 = {p10}"
        panel.set(
            title=title,
            xlabel="Channels N",
            ylabel="Idle channels won a slot",
            ylim=(0, 8.5),
            xticks=sizes,
        )
    panels[0].legend(loc="upper left", fontsize=9, handlelength=3.5)
    optima = [optimal_row(case, *size) for case in CASES for size in _OPTIMAL_SIZES]
    return [
        write_csv(folder / "throughput.csv", rows),
        write_figure(folder / "throughput.png", figure),
        write_csv(folder / "optimal_value.csv", optima),
    ]
