"""The `fuse` command."""

from typing import Any

import click

from receiver.cli.options import click_option, given, setting_options
from receiver.cli.signals import stop_on_signals
from receiver.cli.starting import without_collecting
from receiver.cli.views import open_view, quiet_option
from receiver.settings import OPTIONS
from receiver.settings.fusing import FUSE_OPTIONS, FUSED_ENDPOINT, SHARED_SETTINGS, FuseSettings


@setting_options(without=OPTIONS.keys() - SHARED_SETTINGS | {"bind"})
@click.command(
    params=[
        *(
            click_option(name, option, getattr(FuseSettings, name))
            for name, option in FUSE_OPTIONS.items()
            if name != "inputs"
        ),
        click_option("bind", OPTIONS["bind"], FUSED_ENDPOINT),
    ]
)
@click.argument("inputs", nargs=-1, metavar="ENDPOINT|LOG...")
@quiet_option
def fuse(config: str | None, quiet: bool, **flags: Any) -> None:
    """Join several receivers into one: live by their endpoints, or afterwards from their logs.

    A signal that any of them hears is busy. A channel is idle only if every receiver that covers
    it has just called it so.
    """
    settings = FuseSettings.load(config, **given(flags))
    with open_view(quiet) as view:
        with without_collecting():
            from receiver.fusion.session import Session

            session = Session(settings, [view])
        stop_on_signals(session.stop)
        session.run()
