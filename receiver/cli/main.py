"""The commands, their options and their exit statuses."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import click

from receiver.bus.messages import Sink
from receiver.cli.plain import PlainView
from receiver.errors import ReceiverError
from receiver.settings import DEFAULT_ENDPOINT, OPTIONS, Settings, flag

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_quiet_option = click.option("-q", "--quiet", is_flag=True, help="Show only the closing summary.")


def _setting_options(command: click.Command) -> click.Command:
    options = []
    for name, option in OPTIONS.items():
        default = getattr(Settings, name)
        if option.metavar is None:
            options.append(
                click.Option([f"{flag(name)}/{flag('no_' + name)}"], default=None, help=option.help)
            )
            continue
        shown = ":".join(f"{part:g}" for part in default) if isinstance(default, tuple) else default
        explanation = option.help + ("" if default is None else f" Default: {shown}.")
        options.append(click.Option([flag(name)], metavar=option.metavar, help=explanation))
    command.params[:0] = options
    return command


def _stop_on_signals(stop: Callable[[], None]) -> None:
    """The first signal ends the run cleanly. A second Ctrl-C kills it."""

    def handle(number: int, _frame: object) -> None:
        stop()
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)

    for number in _STOP_SIGNALS:
        signal.signal(number, handle)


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


@_setting_options
@cli.command()
@click.option("--config", metavar="FILE", help="A TOML file of these options. Flags win.")
@_quiet_option
def run(config: str | None, quiet: bool, **flags: Any) -> None:
    """Sense a band: the emulator, an IQ recording or a SoapySDR radio."""
    settings = Settings.load(
        config, **{name: value for name, value in flags.items() if value is not None}
    )
    # Spares starting threads that the loop would only switch off.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with _view(quiet) as view:
        with _announce_slow_start():
            from receiver.loop import Receiver

            receiver = Receiver(settings, sinks=[view])
        _stop_on_signals(receiver.stop)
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

    stop = threading.Event()
    _stop_on_signals(stop.set)
    with ExitStack() as resources:
        subscriber = resources.enter_context(closing(Subscriber(endpoint)))
        sinks = [resources.enter_context(_view(quiet))]
        if log:
            sinks.insert(0, resources.enter_context(closing(JsonLinesLog(Path(log).expanduser()))))
        if not quiet:
            click.echo(f"Listening to {endpoint}", err=True)
        for message, encoded in subscriber.messages(stop.is_set):
            for sink in sinks:
                sink.send(message, encoded)


def main() -> None:
    # Until a run has something to save, Ctrl-C just ends it; inside numba it would be ignored.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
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
