"""Asking a receiver's history for messages: both ends of the exchange."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import msgspec
import zmq

from receiver.bus import access
from receiver.bus.history import History

_LARGEST_REQUEST_BYTES = 1024
_REPLY_BYTES = 1 << 19
_POLL_MS = 20
# The server shares the interpreter with the loop, so it rests many times as long as it works.
_REST_PER_WORK = 19
_PATIENCE_POLLS = 150
_RETRY_S = 30.0


class Request(msgspec.Struct, frozen=True):
    run: str
    sequence: Annotated[int, msgspec.Meta(ge=0)]


def beside(endpoint: str, port: int | str) -> str:
    """The history's address, for a bus at `endpoint`."""
    if endpoint.startswith("ipc://"):
        return f"{endpoint}.history"
    return f"{endpoint.rpartition(':')[0]}:{port}"


class HistoryServer:
    def __init__(self, context: access.Context, endpoint: str, history: History) -> None:
        self._history = history
        self._socket = context.socket(zmq.ROUTER)
        self._socket.linger = 0
        self._socket.maxmsgsize = _LARGEST_REQUEST_BYTES
        self._socket.sndhwm = self._socket.rcvhwm = 4
        self.endpoint = access.bind(self._socket, endpoint, "--history-port another port")
        self.run = ""
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="history", daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        while not self._closing.is_set():
            if not self._socket.poll(_POLL_MS):
                continue
            started_s = time.thread_time()
            self._answer(self._socket.recv_multipart())
            self._closing.wait((time.thread_time() - started_s) * _REST_PER_WORK)

    def _answer(self, frames: list[bytes]) -> None:
        *envelope, body = frames
        # The peer's name, and the one or two frames that a REQ socket adds.
        if len(envelope) > 3:
            return
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            request = msgspec.json.decode(body, type=Request)
            known = request.run == self.run
            lines = self._history.oldest(request.sequence, _REPLY_BYTES) if known else b""
            self._socket.send_multipart([*envelope, lines])

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._socket.close()


class HistoryClient:
    def __init__(self, context: access.Context, endpoint: str, run: str) -> None:
        self._run = run
        self._socket = context.socket(zmq.REQ)
        self._socket.req_relaxed = self._socket.req_correlate = 1
        self._retry_s = 0.0
        access.connect(self._socket, endpoint)

    def ask(self, sequence: int, abandon: Callable[[], bool]) -> list[bytes]:
        """Messages from `sequence` or the oldest kept; none if there are none, or no answer."""
        if time.monotonic() < self._retry_s:
            return []
        with suppress(zmq.Again):
            self._socket.send(msgspec.json.encode(Request(self._run, sequence)), zmq.NOBLOCK)
            # Counted, not timed: being suspended must not use up the patience.
            for _ in range(_PATIENCE_POLLS):
                if self._socket.poll(_POLL_MS):
                    # What arrived may be the answer to an abandoned request, which ZMQ drops.
                    with suppress(zmq.Again):
                        return self._socket.recv(zmq.NOBLOCK).splitlines()
                if abandon():
                    return []
        self._retry_s = time.monotonic() + _RETRY_S
        return []

    def close(self) -> None:
        self._socket.close()
