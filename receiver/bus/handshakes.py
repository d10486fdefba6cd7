"""Tells a bus that refuses a subscriber from one that is not there."""

import zmq
from zmq.utils.monitor import recv_monitor_message

from receiver.bus.access import Socket

# A receiver that exits during a handshake breaks it off too, but only once.
_MOST_BROKEN = 5
_REFUSED = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL


def refusal(endpoint: str) -> str:
    return (
        f"{endpoint} refused the connection; check the address, "
        "and that --keys is given at both ends, from the same set, or at neither"
    )


class Handshakes:
    """Made before the socket connects, whose monitor must be disabled before it closes."""

    def __init__(self, socket: Socket) -> None:
        self._monitor = socket.get_monitor_socket(
            _REFUSED
            | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
            | zmq.EVENT_HANDSHAKE_SUCCEEDED
            | zmq.EVENT_DISCONNECTED
        )
        self._broken = 0
        #: As of the last call of `refused`.
        self.connected = False

    def refused(self) -> bool:
        """Since the last call."""
        refused = False
        while self._monitor.poll(0):
            event = recv_monitor_message(self._monitor)["event"]
            self.connected = event == zmq.EVENT_HANDSHAKE_SUCCEEDED
            if event == zmq.EVENT_DISCONNECTED:
                continue
            self._broken = 0 if self.connected else self._broken + 1
            refused = bool(event & _REFUSED) or self._broken >= _MOST_BROKEN
        return refused
