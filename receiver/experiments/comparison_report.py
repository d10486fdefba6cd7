"""A comparison as a table, a CSV file and a plot."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from receiver.experiments.output import Row, new_figure, plot_series, write_csv, write_figure

# Each figure's column, heading and format.
_FIGURES = (
    ("throughput", "Throughput", ".2f"),
    ("false_idle_rate", "False idles", ".3%"),
    ("miss_rate", "Misses", ".3%"),
    ("collision_rate", "Next-slot collisions", ".1%"),
    ("granted", "Granted", ".2f"),
    ("grant_collision_rate", "Grant collisions", ".2%"),
)
_UNWRAPPED_WIDTH = 1000


def _labels(row: Row) -> dict[str, str]:
    labels = {name: str(row[name]) for name in ("policy", "decoder", "N", "K")}
    if "occupancy" in row:
        labels["SNR"] = f"{row['snr_low_db']:g}:{row['snr_high_db']:g}"
        labels["occupancy"] = f"{row['occupancy']:g}"
    return labels


def _varying(rows: Sequence[Row]) -> list[str]:
    return [name for name in _labels(rows[0]) if len({_labels(row)[name] for row in rows}) > 1]


def _conditions(rows: Sequence[Row]) -> str:
    varying = _varying(rows)
    fixed = [f"{name} {text}" for name, text in _labels(rows[0]).items() if name not in varying]
    conditions = ", ".join([*fixed, f"dwells {rows[0]['dwells']}"])
    return f"{conditions}; means of {rows[0]['trials']} trials, with 95% intervals"


def show(rows: Sequence[Row]) -> None:
    names = _varying(rows)
    table = Table(*names, box=box.SIMPLE_HEAD, show_edge=False)
    for _, heading, _ in _FIGURES:
        table.add_column(heading, justify="right")
    for row in rows:
        figures = (f"{row[key]:{spec}} ± {row[f'{key}_ci95']:{spec}}" for key, _, spec in _FIGURES)
        table.add_row(*(_labels(row)[name] for name in names), *figures)
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _UNWRAPPED_WIDTH
    console.print(_conditions(rows), table)
    if "occupancy" not in rows[0]:
        console.print("Errors are counted against direct detection of the same recording.")


def save(rows: Sequence[Row], folder: Path) -> list[Path]:
    table_path = write_csv(folder / "compare.csv", rows)
    varying = _varying(rows)
    method_names = [name for name in varying if name in ("policy", "decoder")] or ["policy"]
    world_names = [name for name in varying if name not in method_names]
    methods = [", ".join(_labels(row)[name] for name in method_names) for row in rows]
    worlds = ["\n".join(_labels(row)[name] for name in world_names) for row in rows]
    ticks, legend = list(dict.fromkeys(worlds)), list(dict.fromkeys(methods))

    figure, panels = new_figure(3, 2)
    for panel, (column, heading, spec) in zip(panels, _FIGURES, strict=True):
        for style, method in enumerate(legend):
            mine = [i for i, name in enumerate(methods) if name == method]
            # Side by side, so that equal results do not hide each other.
            x = np.array([ticks.index(worlds[i]) for i in mine]) + 0.4 * (
                (style + 0.5) / len(legend) - 0.5
            )
            plot_series(
                panel,
                style,
                method,
                x,
                [rows[i] for i in mine],
                column,
                "-" if len(world_names) == 1 else "",
            )
        panel.set_xticks(range(len(ticks)), ticks)
        panel.set(
            title=heading,
            xlabel=" / ".join(world_names),
            ylim=(0, None),
            xlim=(-0.5, len(ticks) - 0.5),
        )
        if spec.endswith("%"):
            panel.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    panels[0].legend(panels[0].containers, legend)
    figure.suptitle(_conditions(rows))
    return [table_path, write_figure(folder / "compare.png", figure)]
