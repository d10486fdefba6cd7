"""The commands and their exit statuses."""

import os
import signal
import sys
import threading
from contextlib import ExitStack, closing

import click

from receiver.cli.experiments import compare, reproduce
from receiver.cli.run import run
from receiver.cli.signals import stop_on_signals
from receiver.cli.views import open_view, quiet_option
from receiver.errors import ReceiverError
from receiver.parsing import expand_home
from receiver.settings import OPTIONS, parse_setting
from receiver.settings.running import DEFAULT_ENDPOINT


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="mabcss")
def cli() -> None:
    """A cognitive receiver: finds the idle channels of a band and publishes them."""


@cli.command()
@click.argument("endpoint", default=DEFAULT_ENDPOINT)
@click.option("--log", metavar="FILE", help=OPTIONS["log"].help)
@quiet_option
def listen(endpoint: str, log: str | None, quiet: bool) -> None:
    """Show and log what a receiver publishes, until its run ends."""
    from receiver.bus.log import JsonLinesLog
    from receiver.bus.subscriber import Subscriber

    endpoint = str(parse_setting("bind", endpoint, "the endpoint"))
    stop = threading.Event()
    stop_on_signals(stop.set)
    with ExitStack() as resources:
        subscriber = resources.enter_context(closing(Subscriber(endpoint)))
        sinks = [resources.enter_context(open_view(quiet))]
        if log:
            sinks.insert(0, resources.enter_context(closing(JsonLinesLog(expand_home(log)))))
        if not quiet:
            click.echo(f"Listening to {endpoint}", err=True)
        for message, encoded in subscriber.messages(stop.is_set):
            for sink in sinks:
                sink.send(message, encoded)


cli.add_command(run)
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
