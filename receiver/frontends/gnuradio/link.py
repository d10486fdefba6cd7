"""A connection to a PUB, PUSH or REP sink, whichever is at the address."""

import struct
from contextlib import ExitStack

import zmq
from zmq.utils.monitor import recv_monitor_message

from receiver.bus import access

QUEUE_MESSAGES = 4096
# A REP sink is asked for at most this many items, in the machine's byte order.
_REQUEST = [b"", struct.pack("=I", 1 << 16)]
_RETRY_MS = 20


class Link:
    """Knocks with a socket of each kind. ZMQ's handshake admits only the one that fits."""

    def __init__(self, endpoint: str) -> None:
        self._candidates: dict[access.Socket, access.Socket] = {}
        self._poller = zmq.Poller()
        self._socket: access.Socket | None = None
        #: Whether the sink drops what is not read in time, where the others wait.
        self.lossy = False
        #: Whether the sink has gone. What it had sent can still be received.
        self.hung_up = False
        self._asks = self._replaced = False
        with ExitStack() as resources:
            context = access.client_context(None)
            resources.callback(context.destroy)
            for kind in (zmq.SUB, zmq.PULL, zmq.DEALER):
                socket = context.socket(kind)
                socket.reconnect_ivl = _RETRY_MS
                if kind == zmq.SUB:
                    socket.rcvhwm = QUEUE_MESSAGES
                    socket.subscribe(b"")
                events = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
                monitor = socket.get_monitor_socket(events)
                self._candidates[monitor] = socket
                # An event for a monitor that has closed would block ZMQ's thread for ever.
                resources.callback(_close, socket)
                self._poller.register(monitor, zmq.POLLIN)
                access.connect(socket, endpoint)
            self._resources = resources.pop_all()

    @property
    def connected(self) -> bool:
        return self._socket is not None

    def wait(self, timeout_s: float) -> None:
        """Until there may be something to receive."""
        for monitor, _ in self._poller.poll(round(timeout_s * 1000)):
            if not self.connected and _is_handshake(monitor):
                self._keep_only(monitor)

    def _keep_only(self, monitor: access.Socket) -> None:
        self._monitor, self._socket = monitor, self._candidates.pop(monitor)
        for other_monitor, other in self._candidates.items():
            self._poller.unregister(other_monitor)
            _close(other)
        self._poller.register(self._socket, zmq.POLLIN)
        self.lossy, self._asks = self._socket.type == zmq.SUB, self._socket.type == zmq.DEALER
        if self._asks:
            self._socket.send_multipart(_REQUEST)

    def receive(self, most: int) -> list[bytes]:
        """The messages that are waiting, without the key that may lead each."""
        if self._socket is None:
            return []
        self._follow_events()
        hung_up = self.hung_up
        messages: list[bytes] = []
        try:
            while len(messages) < most:
                messages.append(self._socket.recv_multipart(zmq.NOBLOCK)[-1])
                if self._asks:
                    self._socket.send_multipart(_REQUEST)
        except zmq.Again:
            pass
        self._follow_events()
        # Its last messages may have come in after the queue was seen empty.
        if self.hung_up and not hung_up and not messages:
            return self.receive(most)
        # ZMQ reconnects by itself, and would splice a restarted flowgraph's stream onto this one.
        return [] if self._replaced else messages

    def _follow_events(self) -> None:
        while self._monitor.poll(0):
            self._replaced |= _is_handshake(self._monitor)
            self.hung_up = True

    def close(self) -> None:
        self._resources.close()


def _close(socket: access.Socket) -> None:
    if not socket.closed:
        socket.disable_monitor()
        socket.close()


def _is_handshake(monitor: access.Socket) -> bool:
    return bool(recv_monitor_message(monitor)["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED)
