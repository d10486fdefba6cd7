"""The commands, their options and their exit statuses."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import click

from receiver.bus.messages import Sink
from receiver.cli.experiments import compare, reproduce
from receiver.cli.options import given, setting_options
from receiver.cli.plain import PlainView
from receiver.cli.signals import stop_on_signals
from receiver.errors import ReceiverError
from receiver.parsing import expand_home
from receiver.settings import DEFAULT_ENDPOINT, OPTIONS, Settings, parse_setting

_quiet_option = click.option("-q", "--quiet", is_flag=True, help="Show only the closing summary.")


@contextmanager
def _view(quiet: bool) -> Iterator[Sink]:
    if quiet or not sys.stdout.isatty():
        yield PlainView(quiet)
        return
    from receiver.cli.live import LiveView

    with closing(LiveView()) as view:
        yield view


@contextmanager
def _announce_slow_start() -> Iterator[None]:
    message = "Starting. The first run compiles its kernels, which takes up to a minute."
    timer = threading.Timer(3, click.echo, [message], {"err": True})
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="mabcss")
def cli() -> None:
    """A cognitive receiver: finds the idle channels of a band and publishes them."""


@setting_options()
@cli.command()
@_quiet_option
def run(config: str | None, quiet: bool, **flags: Any) -> None:
    """Sense a band: the emulator, an IQ recording or a SoapySDR radio."""
    settings = Settings.load(config, **given(flags))
    with _view(quiet) as view:
        with _announce_slow_start():
            from receiver.loop import Receiver

            receiver = Receiver(settings, sinks=[view])
        stop_on_signals(receiver.stop)
        with receiver:
            for _ in receiver:
                pass


@cli.command()
@click.argument("endpoint", default=DEFAULT_ENDPOINT)
@click.option("--log", metavar="FILE", help=OPTIONS["log"].help)
@_quiet_option
def listen(endpoint: str, log: str | None, quiet: bool) -> None:
    """Show and log what a receiver publishes, until its run ends."""
    from receiver.bus.log import JsonLinesLog
    from receiver.bus.subscriber import Subscriber

    endpoint = str(parse_setting("bind", endpoint, "the endpoint"))
    stop = threading.Event()
    stop_on_signals(stop.set)
    with ExitStack() as resources:
        subscriber = resources.enter_context(closing(Subscriber(endpoint)))
        sinks = [resources.enter_context(_view(quiet))]
        if log:
            sinks.insert(0, resources.enter_context(closing(JsonLinesLog(expand_home(log)))))
        if not quiet:
            click.echo(f"Listening to {endpoint}", err=True)
        for message, encoded in subscriber.messages(stop.is_set):
            for sink in sinks:
                sink.send(message, encoded)


cli.add_command(reproduce)
cli.add_command(compare)


def main() -> None:
    # Spares starting threads that the loop would only switch off.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Until a run has something to save, Ctrl-C just ends it; inside numba it would be ignored.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: PTH123, SIM115
    try:
        cli(standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        click.echo(f"mabcss: {error.format_message()} See --help.", err=True)
        sys.exit(error.exit_code)
    except ReceiverError as error:
        click.echo(f"mabcss: {error}", err=True)
        sys.exit(error.exit_status)
