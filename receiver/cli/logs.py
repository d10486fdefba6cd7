"""The options of a log, for the commands that take no other settings."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import click

from receiver.cli.options import click_option
from receiver.settings import OPTIONS, parse_setting
from receiver.settings.option import flag
from receiver.settings.parsing import expand_home
from receiver.settings.retention import LOG_SETTINGS, Retention

if TYPE_CHECKING:
    from receiver.bus.log import Log


def log_options(command: click.Command) -> click.Command:
    command.params += [click_option(name, OPTIONS[name], None) for name in LOG_SETTINGS]
    return command


@contextmanager
def open_log(flags: dict[str, str | None]) -> Iterator["Log | None"]:
    from receiver.bus.log import Log

    settings = {
        name: None if flags[name] is None else parse_setting(name, flags[name], flag(name))
        for name in LOG_SETTINGS
    }
    retention = Retention.of(settings)
    if not flags["log"]:
        yield None
        return
    with closing(Log(expand_home(flags["log"]), retention)) as log:
        yield log
