"""The PUB side of the bus."""

import zmq

from receiver.bus.messages import Message, topic
from receiver.errors import InputError

# Time enough to deliver the summary, and little enough that a stuck subscriber cannot hold the
# exit.
_LINGER_MS = 500
# Messages held for each slow subscriber, beyond which it loses them.
QUEUE_MESSAGES = 10_000
# Subscribers send nothing but the names of topics.
_LARGEST_SUBSCRIPTION_BYTES = 4096


class Publisher:
    def __init__(self, endpoint: str) -> None:
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.PUB)
        self._socket.linger = _LINGER_MS
        self._socket.sndhwm = QUEUE_MESSAGES
        self._socket.maxmsgsize = _LARGEST_SUBSCRIPTION_BYTES
        try:
            # libzmq resolves no names when it binds.
            self._socket.bind(endpoint.replace("//localhost:", "//127.0.0.1:"))
        except zmq.ZMQError as error:
            self.close()
            in_use = error.errno == zmq.EADDRINUSE
            remedy = "stop the program that holds the port, or give" if in_use else "give"
            raise InputError(
                f"cannot publish on {endpoint}: {zmq.strerror(error.errno or 0)}; "
                f"{remedy} --bind another address, like tcp://127.0.0.1:5558, or none"
            ) from None
        self.endpoint = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def send(self, message: Message, encoded: bytes) -> None:
        self._socket.send(topic(message).encode(), zmq.SNDMORE)
        self._socket.send(encoded)

    def close(self) -> None:
        self._context.destroy()
