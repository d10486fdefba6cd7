"""CSV files and plots, as every experiment writes them."""

import csv
import io
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from receiver.errors import InputError, RunError

Row = Mapping[str, Any]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^Dv<>P"


def make_folder(folder: Path) -> None:
    """Called before the work, so that a folder that cannot be written loses none of it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}; check --out") from None


def _write(path: Path, content: bytes) -> Path:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}") from None
    return path


def write_csv(path: Path, rows: Sequence[Row]) -> Path:
    text = io.StringIO()
    columns = sorted(rows[0], key=lambda name: name.endswith("_ci95"))
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({key: round(v, 7) if isinstance(v, float) else v for key, v in row.items()})
    return _write(path, text.getvalue().encode())


def new_figure(rows: int = 1, columns: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure((5.6 * columns, 4.2 * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for panel in panels:
        panel.grid(alpha=0.3)
    return figure, panels


def plot_series(
    panel: Axes, style: int, label: str, x: Any, rows: Sequence[Row], column: str, line: str = "-"
) -> None:
    """Plots `column`, with `column`_ci95 as its error bars."""
    y, error = (np.array([row[key] for row in rows], float) for key in (column, f"{column}_ci95"))
    colour, marker = COLOURS[style % len(COLOURS)], _MARKERS[style % len(_MARKERS)]
    panel.errorbar(
        x,
        y,
        error,
        color=colour,
        marker=marker,
        linestyle=line,
        markersize=4,
        capsize=2,
        label=label,
    )


def write_figure(path: Path, figure: Figure) -> Path:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return _write(path, image.getvalue())
