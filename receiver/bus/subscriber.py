"""The SUB side of the bus."""

from collections.abc import Callable, Iterator

import msgspec
import zmq

from receiver.bus.messages import SCHEMA_VERSION, Decision, Gap, Message, Summary, decode, encode
from receiver.bus.publisher import QUEUE_MESSAGES
from receiver.errors import InputError, RunError

_POLL_MS = 100
_RECONNECT_MS = 10


class Subscriber:
    def __init__(self, endpoint: str) -> None:
        self._endpoint = endpoint
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.SUB)
        self._socket.linger = 0
        self._socket.rcvhwm = QUEUE_MESSAGES
        self._socket.rcvtimeo = _POLL_MS
        self._socket.reconnect_ivl = _RECONNECT_MS
        self._socket.subscribe(b"")
        try:
            self._socket.connect(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise InputError(
                f"cannot listen to {endpoint}: {zmq.strerror(error.errno or 0)}; "
                "give an address like tcp://127.0.0.1:5557"
            ) from None

    def messages(self, stopping: Callable[[], bool]) -> Iterator[tuple[Message, bytes]]:
        """Each message with its JSON, up to a summary. A gap stands for any slots missed."""
        run, next_slot = "", 0
        while not stopping():
            try:
                encoded = self._socket.recv_multipart()[-1]
                message = decode(encoded)
            except zmq.Again:
                continue
            except (msgspec.DecodeError, UnicodeError) as error:
                raise RunError(
                    f"{self._endpoint} sent a message that this version of mabcss cannot read "
                    f"({error}); check the address"
                ) from None
            if message.run != run:
                run, next_slot = message.run, 0
            if isinstance(message, Decision | Summary):
                reached = message.slot if isinstance(message, Decision) else message.slots
                if reached > next_slot:
                    gap = Gap(SCHEMA_VERSION, run, next_slot, reached - 1)
                    yield gap, encode(gap)
                next_slot = reached + 1
            yield message, encoded
            if isinstance(message, Summary):
                return

    def close(self) -> None:
        self._context.destroy()
