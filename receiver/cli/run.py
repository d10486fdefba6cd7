"""The `run` command."""

from typing import Any

import click

from receiver.cli.options import given, setting_options
from receiver.cli.signals import accept_floor_on_signal, stop_on_signals
from receiver.cli.starting import announce_slow_start, without_collecting
from receiver.cli.views import open_view, quiet_option
from receiver.own_python import usable_cores
from receiver.settings import Settings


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
        with announce_slow_start(), without_collecting():
            from receiver.loop.run import Receiver

            receiver = Receiver(settings, sinks=[view], cores=settings.cores or usable_cores())
        stop_on_signals(receiver.stop)
        accept_floor_on_signal(receiver.accept_floor)
        with receiver:
            for _ in receiver:
                pass
