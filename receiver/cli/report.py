"""The `report` command."""

from collections.abc import Callable
from typing import Any

import click

from receiver.cli.options import cluster_options, given, setting_options
from receiver.errors import InputError
from receiver.settings import parsing
from receiver.settings.running import OUTPUT_SETTINGS


def _parsed(flag: str, text: str | None, parse: Callable[[object], float]) -> float | None:
    try:
        return None if text is None else parse(text)
    except ValueError as error:
        raise InputError(f"{flag} {text!r:.60} {error}") from None


@setting_options(without=("source", "fast", "realtime", *OUTPUT_SETTINGS))
@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "-o",
    "--out",
    metavar="FILE",
    help="The .html page, or a .csv of the channels. Default: FILE's name with .html, "
    "or report.html for several.",
)
@click.option(
    "--bandwidth", metavar="HZ", help="Rank the spans of this width. Default: single channels."
)
@click.option(
    "--interval", metavar="TIME", help="Give occupancy for each, such as 15min. Default: to suit."
)
@click.option("--run", metavar="ID", default="", help="Of a log, only runs whose id starts so.")
@cluster_options
def report(
    files: tuple[str, ...],
    out: str | None,
    bandwidth: str | None,
    interval: str | None,
    run: str,
    jobs: int | None,
    dask: str | None,
    **flags: Any,
) -> None:
    """Turn a log, a survey or an IQ recording into one self-contained HTML page.

    A survey or a recording is sensed first, with the options of `mabcss run`. Several files,
    or a folder of them, make one page, and are sensed in parallel.
    """
    bandwidth_hz = _parsed("--bandwidth", bandwidth, parsing.frequency(1))
    interval_s = _parsed("--interval", interval, parsing.period)
    from receiver.report.basis import Request
    from receiver.report.page import write_report

    request = Request(bandwidth_hz, interval_s, run, jobs, dask)
    paths = list(map(parsing.expand_home, files)), parsing.expand_home(out) if out else None
    try:
        click.echo(write_report(*paths, request, given(flags)))
    except InputError as error:
        raise InputError(str(error).replace("check --source", "check the name")) from None
