"""Publishes decisions as PDUs, which GNU Radio's ZMQ SUB Message Source takes as they are."""

from contextlib import ExitStack

from receiver.bus import access, pmt
from receiver.bus.messages import Decision, Message, Run
from receiver.bus.publisher import open_publishing_socket
from receiver.notices import notice

_LINGER_MS = 500


class NativePublisher:
    def __init__(self, endpoint: str, keys: str | None, channels: int) -> None:
        self._of_the_run: dict[str, bytes] = {}
        self._heard = False
        with ExitStack() as resources:
            context = resources.enter_context(access.server_context(keys))
            self._socket = resources.enter_context(open_publishing_socket(context, channels))
            self._socket.linger = _LINGER_MS
            remedy = "--gnuradio another address, like tcp://127.0.0.1:5559"
            self.endpoint = access.bind(self._socket, endpoint, remedy)
            self._resources = resources.pop_all()
        if keys:
            notice("--keys encrypts --gnuradio too, and GNU Radio's own ZMQ blocks take no keys")

    def has_audience(self) -> bool:
        if self._socket.poll(0):
            self._heard |= self._socket.recv().startswith(b"\x01")
        return self._heard

    def send(self, message: Message, encoded: bytes) -> None:
        if isinstance(message, Run):
            # Each message stands alone, since a flowgraph may join at any time.
            self._of_the_run = {
                "version": pmt.integer(message.version),
                "run": pmt.symbol(message.run),
                "center_hz": pmt.real(message.center_hz),
                "rate_hz": pmt.real(message.rate_hz),
                "grant_s": pmt.real(message.grant_s or 0.0),
                "frequencies_hz": pmt.vector(message.frequencies_hz, "f8"),
            }
        elif isinstance(message, Decision) and self.has_audience():
            metadata = self._of_the_run | _metadata(message)
            self._socket.send(pmt.pdu(metadata, pmt.vector(message.belief, "f4")))

    def close(self) -> None:
        self._resources.close()


def _metadata(decision: Decision) -> dict[str, bytes]:
    """GNU Radio keeps every symbol for ever, so none may change from slot to slot."""
    return {
        "slot": pmt.integer(decision.slot),
        "time_ns": pmt.integer(decision.time_ns),
        "offset_s": pmt.real(decision.offset_s),
        "duration_s": pmt.real(decision.duration_s),
        "status": pmt.symbol(decision.status),
        "sensed": pmt.vector(decision.sensed, "i4"),
        "idle": pmt.vector(decision.idle, "i4"),
        "busy": pmt.vector(decision.busy, "i4"),
        "granted": pmt.vector(decision.granted, "i4"),
        "p_collision": pmt.vector(decision.p_collision, "f4"),
        "p_busy": pmt.vector(decision.p_busy, "f4"),
        "power_db": pmt.vector(decision.power_db, "f4"),
        "noise_db": pmt.vector(decision.noise_db, "f4"),
    }
