"""Turns the settings into a command's options."""

from collections.abc import Callable, Collection
from typing import Any

import click

from receiver.settings import OPTIONS, Settings
from receiver.settings.option import Option, flag


def click_option(name: str, option: Option, default: object) -> click.Option:
    if option.metavar is None:
        return click.Option([f"{flag(name)}/{flag('no_' + name)}"], default=None, help=option.help)
    shown = ":".join(f"{part:g}" for part in default) if isinstance(default, tuple) else default
    explanation = option.help + ("" if default is None else f" Default: {shown}.")
    return click.Option(
        [flag(name)], metavar=option.metavar, help=explanation, multiple=option.repeats
    )


def setting_options(without: Collection[str] = ()) -> Callable[[click.Command], click.Command]:
    def add(command: click.Command) -> click.Command:
        command.params += [
            click_option(name, option, getattr(Settings, name))
            for name, option in OPTIONS.items()
            if name not in without
        ]
        explanation = "A TOML file of these options. Flags win."
        command.params.append(click.Option(["--config"], metavar="FILE", help=explanation))
        return command

    return add


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """A flag that may repeat, but was given once, is its one value."""
    return {
        name: value[0] if isinstance(value, tuple) and len(value) == 1 else value
        for name, value in flags.items()
        if value not in (None, ())
    }


def cluster_options(function: Callable[..., None]) -> Callable[..., None]:
    jobs = click.option(
        "--jobs",
        type=click.IntRange(1, 4096),
        help="Processes. Default: one a core, or just one for brief work.",
    )
    dask = click.option(
        "--dask", metavar="ADDRESS", help="Run on the Dask scheduler at this address."
    )
    return jobs(dask(function))
