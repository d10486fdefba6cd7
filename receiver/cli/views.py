"""Chooses how a run is shown."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

import click

from receiver.bus.messages import Sink
from receiver.cli.plain import PlainView

quiet_option = click.option("-q", "--quiet", is_flag=True, help="Show only the closing summary.")


@contextmanager
def open_view(quiet: bool) -> Iterator[Sink]:
    if quiet or not sys.stdout.isatty():
        yield PlainView(quiet)
        return
    from receiver.cli.live import LiveView

    with closing(LiveView()) as view:
        yield view
