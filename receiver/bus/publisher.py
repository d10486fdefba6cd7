"""The PUB side of the bus, with its history."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing

import zmq

from receiver.bus import access, recall
from receiver.bus.history import History
from receiver.bus.messages import TOPIC_FRAMES, Event, Message, Run, Summary
from receiver.settings import Settings

#: A subscriber that fills its gaps also subscribes to this and a name of its own, and does so
#: again every little while. That tells the receiver who is still reading when the run ends.
READER_TOPIC = b"~reader/"

# Time enough to deliver the summary, and little enough that a stuck subscriber cannot hold the
# exit.
_PATIENCE_S = 0.5
_LONGEST_FAREWELL_S = 5.0
# With --wait, a reader may pause for this long, as on a busy machine.
_LONGEST_PAUSE_S = 1.5
_GREETING_INTERVAL_S = 0.1
_GREETINGS_AT_ONCE = 200
# Subscribers send nothing but the names of topics.
_LARGEST_SUBSCRIPTION_BYTES = 4096
_MORE = int(zmq.SNDMORE)
# `Socket.send` adds options for other kinds of socket to this, which more than doubles its time.
_send_frame = zmq.backend.Socket.send


def _queue_messages(channels: int) -> int:
    """How many are held for a slow subscriber: fewer where decisions are large."""
    return min(10_000, max(1000, 8_000_000 // channels))


def open_publishing_socket(context: access.Context, channels: int) -> access.Socket:
    socket = context.socket(zmq.XPUB)
    socket.linger = 0
    socket.sndhwm = _queue_messages(channels)
    socket.maxmsgsize = _LARGEST_SUBSCRIPTION_BYTES
    return socket


class Publisher:
    def __init__(self, settings: Settings, channels: int, stopping: Callable[[], bool]) -> None:
        self._stopping, self._patient = stopping, settings.wait
        self._history = History(settings.history * 1_000_000)
        self._server: recall.HistoryServer | None = None
        self._run = b""
        self._readers: set[bytes] = set()
        self._joined = self._ended = False
        self._next_greeting_s = self._last_sign_s = 0.0
        with ExitStack() as resources:
            context = resources.enter_context(access.server_context(settings.keys))
            self._socket = resources.enter_context(open_publishing_socket(context, channels))
            self._socket.xpub_verbose = 1
            remedy = "--bind another address, like tcp://127.0.0.1:5558, or none"
            self.endpoint = access.bind(self._socket, settings.bind, remedy)
            if settings.history:
                address = recall.beside(self.endpoint, settings.history_port or "*")
                server = recall.HistoryServer(context, address, self._history)
                self._server = resources.enter_context(closing(server))
            self._resources = resources.pop_all()
        self.history_endpoint = self._server.endpoint if self._server else None

    def send(self, message: Message, encoded: bytes) -> None:
        kind = type(message)
        if kind is Run:
            self._run = b""
            self._greet()
            self._run = encoded
            self._history.begin(message.run)
            if self._server:
                self._server.run = message.run
        elif kind is Summary:
            self._greet()
            self._ended = True
        elif kind is not Event and time.monotonic() >= self._next_greeting_s:
            self._greet()
        self._history.send(message, encoded)
        _send_frame(self._socket, TOPIC_FRAMES[kind], _MORE)
        _send_frame(self._socket, encoded)

    def has_audience(self) -> bool:
        self._greet()
        return self._joined

    def _greet(self) -> None:
        """Note who came and went, and repeat `run` for newcomers."""
        now_s, newcomer = time.monotonic(), False
        self._next_greeting_s = now_s + _GREETING_INTERVAL_S
        for _ in range(_GREETINGS_AT_ONCE):
            try:
                notice = self._socket.recv(zmq.NOBLOCK)
            except zmq.Again:
                break
            subscribed, topic = notice[:1] == b"\x01", notice[1:]
            if not subscribed:
                self._readers.discard(topic)
            elif topic.startswith(READER_TOPIC):
                self._readers.add(topic)
                self._last_sign_s = now_s
            else:
                self._joined = True
                newcomer |= TOPIC_FRAMES[Run].startswith(topic)
        if newcomer and self._run and not self._ended:
            self._socket.send_multipart([TOPIC_FRAMES[Run], self._run])

    def close(self) -> None:
        """Readers that are still catching up may finish; one that is stuck is left behind."""
        with self._resources:
            started_s = self._last_sign_s = time.monotonic()
            while self._ended and self._readers and self._may_stay(started_s):
                self._socket.poll(10)
                self._greet()
            left_s = started_s + _PATIENCE_S - time.monotonic()
            self._socket.linger = max(0, round(left_s * 1000))

    def _may_stay(self, started_s: float) -> bool:
        longest_s = math.inf if self._patient else _LONGEST_FAREWELL_S
        if self._stopping():
            longest_s = _PATIENCE_S
        pause_s = _LONGEST_PAUSE_S if self._patient else _PATIENCE_S
        return time.monotonic() < min(self._last_sign_s + pause_s, started_s + longest_s)
