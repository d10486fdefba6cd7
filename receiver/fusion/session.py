"""Opens the inputs and the outputs of `mabcss fuse`, and runs it."""

from collections.abc import Iterable
from contextlib import ExitStack, closing

from msgspec.structs import replace

from receiver.bus.messages import Health, Message, Sink
from receiver.fusion.fuser import Fuser
from receiver.fusion.live import LiveInputs
from receiver.fusion.logs import LogInputs
from receiver.loop.outputs import Outputs, check_outputs
from receiver.settings.fusing import FuseSettings

# The bus opens before the band is known, and sizes its queues for this many channels.
_NOMINAL_CHANNELS = 1024


class Session:
    def __init__(self, settings: FuseSettings, sinks: Iterable[Sink] = ()) -> None:
        check_outputs(settings.shared)
        self._stop_requested = self._begun = False
        with ExitStack() as resources:
            inputs = LiveInputs(settings) if settings.live else LogInputs(settings)
            self._inputs = resources.enter_context(closing(inputs))
            self._outputs = Outputs(settings.shared, _NOMINAL_CHANNELS, sinks, self._stopping)
            resources.callback(self._outputs.close)
            self._fuser = Fuser(settings, inputs.names, self._emit, self._outputs.addresses)
            self._resources = resources.pop_all()

    def stop(self) -> None:
        """Safe in a signal handler or from another thread."""
        self._stop_requested = True

    def _stopping(self) -> bool:
        return self._stop_requested

    def _emit(self, *messages: Message) -> None:
        if self._begun:
            if messages and isinstance(health := messages[-1], Health):
                messages = (*messages[:-1], replace(health, dropped=self._outputs.dropped))
            self._outputs.emit(*messages)
            return
        # Only now, so that receivers that cannot be fused leave no log.
        self._outputs.open_log()
        self._begun = True
        self._outputs.emit(*messages)
        self._outputs.wait_for_audience()

    def run(self) -> None:
        with self._resources:
            ended, error = "stopped", None
            try:
                self._inputs.feed(self._fuser, self._stopping)
                if not self._stop_requested:
                    ended = "slots" if self._fuser.is_done else "end-of-source"
            except Exception as failure:
                ended, error = "error", str(failure)
                raise
            finally:
                if self._begun:
                    self._fuser.finish(ended, error)
