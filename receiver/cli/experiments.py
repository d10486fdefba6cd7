"""The commands for researchers. Their heavy libraries load only once one of them runs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from receiver.cli.options import cluster_options, given, setting_options
from receiver.cli.starting import announce_slow_start, without_collecting
from receiver.settings.option import flag
from receiver.settings.running import OUTPUT_SETTINGS

_AXES = {
    "policy": "Policies. Default: myopic,paper,k-arm.",
    "decoder": "Decoders.",
    "channels": "Values of N.",
    "branches": "Values of K.",
    "snr": "Ranges of SNR, such as 5:20,0:40.",
    "occupancy": "Shares of time busy, such as 0.1,0.3. Each keeps the memory p00 - p10.",
}
_FOLDER = click.Path(file_okay=False, path_type=Path)


def _axis_options(function: Callable[..., None]) -> Callable[..., None]:
    for name, explanation in reversed(_AXES.items()):
        function = click.option(flag(name), multiple=True, metavar="A,B...", help=explanation)(
            function
        )
    return function


@click.command()
@click.option("--out", type=_FOLDER, required=True, help="The folder for the plots and CSV files.")
@click.option("--quick", is_flag=True, help="Fewer trials, and so wider intervals.")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), default=0, show_default=True)
@cluster_options
def reproduce(out: Path, quick: bool, seed: int, jobs: int | None, dask: str | None) -> None:
    """Reproduce the figures of both papers, and measure adaptive dwells."""
    with announce_slow_start():
        from receiver.experiments.reproduce import reproduce_all
        from receiver.workers import Workers

    for path in reproduce_all(out, quick, seed, Workers(jobs, dask)):
        click.echo(path)


@setting_options(without=(*_AXES, *OUTPUT_SETTINGS, "fast", "realtime"))
@click.command()
@_axis_options
@click.option(
    "--trials",
    type=click.IntRange(2, 100_000),
    default=10,
    show_default=True,
    help="Seeded worlds for each cell.",
)
@click.option(
    "--out",
    type=_FOLDER,
    default="comparison",
    show_default=True,
    help="The folder for compare.csv and compare.png.",
)
@cluster_options
def compare(
    trials: int, out: Path, jobs: int | None, dask: str | None, config: str | None, **flags: Any
) -> None:
    """Compare policies over a grid of emulated worlds, or on a recording.

    Every combination of the listed values runs on the same seeds, for 1,000 slots of the
    emulator or the whole recording unless --slots says otherwise. Each trial starts from
    --model, which is never changed.
    """
    from receiver.experiments.grid import grid

    axes = {name: [part for text in flags.pop(name) for part in text.split(",")] for name in _AXES}
    cells = grid(axes, config, given(flags))
    with announce_slow_start(), without_collecting():
        from receiver.experiments import comparison, comparison_report
        from receiver.experiments.output import make_folder
        from receiver.workers import Workers

        make_folder(out)
        comparison.check(cells)
    results = comparison.compare(cells, trials, Workers(jobs, dask))
    comparison_report.show(results)
    for path in comparison_report.save(results, out):
        click.echo(path)
