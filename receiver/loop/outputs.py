"""Opens the places that a run's messages go to, and hands each message to all of them."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING

from receiver.bus.access import check_reach
from receiver.bus.log import Log
from receiver.bus.log_file import store_for
from receiver.bus.messages import Addresses, Message, Sink, encode
from receiver.bus.publisher import Publisher
from receiver.errors import InputError, RunError
from receiver.frontends.interfaces import FrontEnd
from receiver.monitoring.relay import open_relays
from receiver.settings import Settings
from receiver.settings.parsing import expand_home
from receiver.settings.retention import Retention

if TYPE_CHECKING:
    from receiver.emissions.tracker import Tracker

_POLL_S = 0.01
# A subscriber asks for its topics one by one.
_SETTLE_S = 0.05


class Outputs:
    """Sockets open at once; files only at `open_files`, so that a refused run leaves none."""

    def __init__(
        self, settings: Settings, channels: int, sinks: Iterable[Sink], stopping: Callable[[], bool]
    ) -> None:
        self._settings, self._stopping = settings, stopping
        self._sinks = tuple(sinks)
        self._audiences: list[Callable[[], bool]] = []
        self.addresses: Addresses = {"endpoint": None}
        with ExitStack() as resources:
            if settings.dashboard:
                from receiver.dashboard.server import Dashboard

                paced = settings.realtime or settings.as_live
                can_wait = not paced and expand_home(settings.source).is_file()
                dashboard = Dashboard(settings.dashboard_port, bool(settings.keys), can_wait)
                resources.callback(dashboard.close)
                self._sinks = (dashboard, *self._sinks)
                self._audiences.append(dashboard.has_audience)
                self.addresses["dashboard"] = dashboard.url
            if _has_bus(settings):
                bus = resources.enter_context(closing(Publisher(settings, channels, stopping)))
                self._sinks = (bus, *self._sinks)
                self._audiences.append(bus.has_audience)
                self.addresses |= {"endpoint": bus.endpoint, "history": bus.history_endpoint}
            if endpoint := _native_endpoint(settings):
                from receiver.bus.native import NativePublisher

                native = NativePublisher(endpoint, settings.keys, channels)
                self._sinks = (resources.enter_context(closing(native)), *self._sinks)
                self._audiences.append(native.has_audience)
                self.addresses["gnuradio"] = native.endpoint
            self._relays = open_relays(vars(settings), resources)
            self._sinks = (*self._sinks, *self._relays)
            for relay in self._relays:
                if relay.output == "metrics" and relay.address:
                    self.addresses["metrics"] = relay.address
            self._resources = resources.pop_all()

    @property
    def dropped(self) -> dict[str, int] | None:
        """How many messages each output that may drop them has dropped."""
        return {relay.output: relay.dropped for relay in self._relays} or None

    @property
    def has_readers(self) -> bool:
        """Whether messages go anywhere, or will once the files are open."""
        settings = self._settings
        return bool(self._sinks or settings.log or settings.record or settings.clips)

    def open_files(self, front_end: FrontEnd, tracker: "Tracker | None") -> None:
        # First, since it alone takes its files back if what follows is refused.
        if self._settings.record:
            from receiver.recorder.recorder import Recorder

            recorder = Recorder(self._settings.record, self._settings, front_end, tracker)
            self._sinks = (*self._sinks, self._resources.enter_context(closing(recorder)))
        if self._settings.clips:
            from receiver.recorder.clips import Clips

            self._sinks = (*self._sinks, Clips(self._settings, front_end, tracker))
        self.open_log()

    def open_log(self) -> None:
        if self._settings.log:
            log = Log(expand_home(self._settings.log), Retention.of(vars(self._settings)))
            self._sinks = (self._resources.enter_context(closing(log)), *self._sinks)

    def wait_for_audience(self) -> None:
        if not self._settings.wait:
            return
        while not (self._stopping() or any(joined() for joined in self._audiences)):
            time.sleep(_POLL_S)
        time.sleep(_SETTLE_S)

    def emit(self, *messages: Message) -> None:
        """A sink that fails is dropped, and the others still hear everything up to the summary."""
        if not self._sinks:
            return
        batch, failure = [(message, encode(message)) for message in messages], None
        for sink in self._sinks:
            try:
                for message, encoded in batch:
                    sink.send(message, encoded)
            except RunError as error:
                self._sinks = tuple(other for other in self._sinks if other is not sink)
                failure = error
        if failure:
            raise failure

    def close(self) -> None:
        self._resources.close()


def _has_bus(settings: Settings) -> bool:
    return settings.bind.lower() != "none"


def _native_endpoint(settings: Settings) -> str | None:
    return None if str(settings.gnuradio).lower() == "none" else settings.gnuradio


def check_outputs(settings: Settings) -> None:
    """Refuses what it can before anything slow is loaded."""
    protected = bool(settings.keys) or settings.insecure
    if native := _native_endpoint(settings):
        check_reach(native, protected, "--gnuradio")
    if _has_bus(settings):
        check_reach(settings.bind, protected)
    elif settings.wait and not (settings.dashboard or native):
        raise InputError("--wait needs a bus or --dashboard; with --bind none nobody can join")
    if settings.record or settings.clips:
        from receiver.recorder.recorder import free_paths, unrecordable

        if not settings.has_iq:
            raise unrecordable("--record" if settings.record else "--clips")
        if settings.record:
            free_paths(settings.record)
    Retention.of(vars(settings))
    if settings.log:
        store_for(expand_home(settings.log))
        if _same_file(settings.source, settings.log):
            raise InputError("--log would write into --source; give the log a file of its own")
        if settings.model and _same_file(settings.model, settings.log):
            raise InputError("--model would overwrite --log; give each a file of its own")


def _same_file(one: str, other: str) -> bool:
    first, second = expand_home(one), expand_home(other)
    with suppress(OSError):
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)
