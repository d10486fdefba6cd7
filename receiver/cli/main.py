"""The commands and their exit statuses."""

import os
import signal
import sys

import click

from receiver.cli.experiments import compare, reproduce
from receiver.cli.failures import machine_failure
from receiver.cli.fuse import fuse
from receiver.cli.hardware import calibrate, devices, virtual_radio
from receiver.cli.messages import keys, listen, schema
from receiver.cli.report import report
from receiver.cli.run import run
from receiver.cli.signals import discard_output
from receiver.errors import ReceiverError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="mabcss")
def cli() -> None:
    """A cognitive receiver: finds the idle channels of a band and publishes them."""


cli.add_command(run)
cli.add_command(devices)
cli.add_command(calibrate)
cli.add_command(virtual_radio)
cli.add_command(listen)
cli.add_command(fuse)
cli.add_command(report)
cli.add_command(keys)
cli.add_command(schema)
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
    except Exception as error:
        if (cause := machine_failure(error)) is None:
            raise
        # Python flushes once more as it exits, and it may be the output that is full.
        discard_output()
        sys.exit(f"mabcss: {cause}")
