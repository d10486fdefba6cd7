"""The commands that deal with a radio: `devices`, `calibrate` and `virtual-radio`."""

import sys
from typing import Any

import click

from receiver.cli.options import given, setting_options
from receiver.cli.starting import announce_slow_start
from receiver.errors import InputError, RunError
from receiver.settings import OPTIONS, Settings
from receiver.settings.radio import RadioSettings

_CALIBRATED = {"source", "frontend", "branches", "rate", "center", *vars(RadioSettings())}


@click.command()
@click.argument("source", required=False)
def devices(source: str | None) -> None:
    """List and probe the USB radios, or those that SOURCE names, such as soapy:driver=virtual.

    Nothing searches the network, unless SOURCE names a driver that does.
    """
    from receiver.frontends.soapy.discovery import LOCAL_SEARCHES, find, probe

    searches = [source.removeprefix("soapy:")] if source else LOCAL_SEARCHES
    found = [radio for search in searches for radio in find(search)]
    if not found:
        raise RunError(
            "no radio was found; check that it is plugged in and its SoapySDR module installed. "
            "Name any other driver, as in `mabcss devices soapy:driver=virtual`"
        )
    for arguments, label in found:
        click.echo(f"--source soapy:{arguments}  {label}")
        try:
            for name, fact in probe(arguments):
                click.echo(f"  {name:<18} {fact}")
        except InputError as error:
            if source:
                raise
            click.echo(f"  {error}")


def _ask(action: str) -> None:
    click.echo(f"{action}, then press Enter.", err=True)
    if not sys.stdin.readline():
        raise InputError("calibrate got no answer; run it in a terminal, or pipe `yes` into it")


@setting_options(without=OPTIONS.keys() - _CALIBRATED)
@click.command()
@click.option("--noise", is_flag=True, help="Measure the noise floor of a terminated input.")
def calibrate(config: str | None, noise: bool, **flags: Any) -> None:
    """Measure a mixer's matrix with a test tone, or a noise floor, into --calibration FILE."""
    settings = Settings.load(config, **given(flags))
    from receiver.calibration.request import file_to_write

    file_to_write(settings, noise)
    with announce_slow_start():
        from receiver.calibration import measuring

    measured = measuring.calibrate(settings, noise, _ask)
    click.echo(f"{measured}. Run with --calibration {settings.calibration}")


@click.command("virtual-radio")
def virtual_radio() -> None:
    """Build the virtual radio, soapy:driver=virtual, and print its SOAPY_SDR_PLUGIN_PATH."""
    from receiver.frontends import virtual

    click.echo(virtual.build().parent)
