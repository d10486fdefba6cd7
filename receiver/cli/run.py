"""The `run` command."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from receiver.cli.options import given, setting_options
from receiver.cli.signals import stop_on_signals
from receiver.cli.views import open_view, quiet_option
from receiver.settings import Settings


@contextmanager
def _announce_slow_start() -> Iterator[None]:
    message = "Starting. The first run compiles its kernels, which takes up to a minute."
    timer = threading.Timer(3, click.echo, [message], {"err": True})
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def _without_collecting() -> Iterator[None]:
    """What start-up makes is kept for good. Scanning it slows the start, then stalls slots."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@setting_options()
@click.command()
@quiet_option
@click.option("--print-config", is_flag=True, help="Write the settings as TOML, and do not run.")
def run(config: str | None, quiet: bool, print_config: bool, **flags: Any) -> None:
    """Sense a band: the emulator, an IQ recording, a survey or a SoapySDR radio."""
    settings = Settings.load(config, **given(flags))
    if print_config:
        click.echo(settings.to_toml().encode(), nl=False)
        return
    with open_view(quiet) as view:
        with _announce_slow_start(), _without_collecting():
            from receiver.loop.run import Receiver

            receiver = Receiver(settings, sinks=[view])
        stop_on_signals(receiver.stop)
        with receiver:
            for _ in receiver:
                pass
