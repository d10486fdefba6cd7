"""The commands for those who read a receiver's messages."""

from contextlib import ExitStack, closing
from typing import Any

import click
import msgspec

from receiver.bus.messages import Sink, json_schema
from receiver.bus.position import Position
from receiver.cli import wording
from receiver.cli.logs import log_options, open_log
from receiver.cli.options import click_option, given
from receiver.cli.signals import stop_on_signals
from receiver.cli.views import open_view, quiet_option
from receiver.settings import OPTIONS, Settings
from receiver.settings.monitoring import MONITOR_SETTINGS
from receiver.settings.parsing import expand_home
from receiver.settings.running import DEFAULT_ENDPOINT


@log_options
@click.command(
    params=[click_option(name, OPTIONS[name], None) for name in (*MONITOR_SETTINGS, "insecure")]
)
@click.argument("endpoint", default=DEFAULT_ENDPOINT)
@click.option("--keys", metavar="FOLDER", help="Holds server.key and client.key_secret.")
@click.option("--dashboard", is_flag=True, help=OPTIONS["dashboard"].help)
@click.option(
    "--dashboard-port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help=OPTIONS["dashboard_port"].help,
)
@quiet_option
def listen(
    endpoint: str,
    keys: str | None,
    dashboard: bool,
    dashboard_port: int | None,
    quiet: bool,
    **flags: Any,
) -> None:
    """Show and log what a receiver publishes, until its run ends.

    Slots that were missed come from the receiver's history. Started again with the same --log,
    it carries on where that ends.
    """
    from receiver.bus.subscriber import Subscriber
    from receiver.monitoring.relay import open_relays

    named = given({name: flags[name] for name in (*MONITOR_SETTINGS, "insecure")})
    with ExitStack() as resources:
        subscriber = resources.enter_context(Subscriber(endpoint, keys))
        stop_on_signals(subscriber.stop)
        sinks: list[Sink] = [resources.enter_context(open_view(quiet))]
        if dashboard:
            from receiver.dashboard.server import Dashboard

            page = resources.enter_context(closing(Dashboard(dashboard_port, private=bool(keys))))
            sinks.insert(0, page)
            click.echo(wording.dashboard_line(page.url), err=True)
        for relay in open_relays(vars(Settings(**named)), resources):
            sinks.append(relay)
            if relay.output == "metrics":
                click.echo(f"metrics at {relay.address}", err=True)
        logged = resources.enter_context(open_log(flags))
        if logged:
            sinks.insert(0, logged)
        if not quiet:
            click.echo(f"Listening to {subscriber.endpoint}", err=True)
        for message, encoded in subscriber.messages(logged.resume if logged else Position):
            for sink in sinks:
                sink.send(message, encoded)


@click.command()
@click.argument("folder", default="keys")
def keys(folder: str) -> None:
    """Make the CURVE keys that a bus needs beyond this machine, in FOLDER (default: keys)."""
    from receiver.bus.access import make_keys

    path = expand_home(folder)
    make_keys(path)
    click.echo(
        f"Made keys in {path}. Give that folder to `mabcss run` as --keys.\n"
        "A listener's --keys folder needs only server.key and client.key_secret."
    )


@click.command()
def schema() -> None:
    """Print the JSON Schema of the messages."""
    click.echo(msgspec.json.format(msgspec.json.encode(json_schema())).decode())
