"""The SUB side of the bus: every message once and in order, or a gap in its place."""

import os
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Self

import msgspec
import zmq

from receiver.bus import access, recall
from receiver.bus.handshakes import Handshakes, refusal
from receiver.bus.lag import Lag
from receiver.bus.messages import (
    SCHEMA_VERSION,
    TOPIC_FRAMES,
    Gap,
    Message,
    Run,
    Summary,
    decode,
    encode,
)
from receiver.bus.position import Position
from receiver.bus.publisher import READER_TOPIC
from receiver.errors import InputError, RunError
from receiver.notices import notice
from receiver.settings import parse_setting
from receiver.settings.running import DEFAULT_ENDPOINT

_POLL_MS = 100
_RECONNECT_MS = 10
_SIGN_OF_LIFE_S = 0.1
_MOST_EARLY_MESSAGES = 1000

Received = tuple[Message, bytes]


class Subscriber:
    """Iterate over it for the messages of a run, from its first slot to its summary.

    What the bus dropped comes from the receiver's history; a `Gap` stands for what has left that,
    and for the end of a run whose receiver did not wait.
    """

    def __init__(
        self, endpoint: str = DEFAULT_ENDPOINT, keys: str | os.PathLike[str] | None = None
    ) -> None:
        self.endpoint = str(parse_setting("bind", endpoint, "the endpoint"))
        self._context = access.client_context(keys)
        self._socket = self._context.socket(zmq.SUB)
        self._socket.rcvtimeo = _POLL_MS
        self._socket.reconnect_ivl = _RECONNECT_MS
        self._handshakes = Handshakes(self._socket)
        self._name = READER_TOPIC + secrets.token_hex(8).encode()
        self._socket.subscribe(b"")
        self._socket.subscribe(self._name)
        self._history: recall.HistoryClient | None = None
        self._position = Position("")
        self._run: Run | None = None
        self._lag = Lag()
        self._next_sign_s = 0.0
        self._stop_requested = False
        self._received = self.messages()
        try:
            access.connect(self._socket, self.endpoint)
        except InputError:
            self.close()
            raise

    def __iter__(self) -> Iterator[Message]:
        return (message for message, _ in self._received)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def stop(self) -> None:
        """End the iteration. Safe in a signal handler or from another thread."""
        self._stop_requested = True

    def close(self) -> None:
        if not self._context.closed:
            self._socket.disable_monitor()
            self._context.destroy()

    def messages(self, resume: Callable[[str], Position] = Position) -> Iterator[Received]:
        """Each message with its JSON. `resume` says how far into a run the caller already is."""
        early: deque[Received] = deque(maxlen=_MOST_EARLY_MESSAGES)
        caught_up = True
        while not (self._stop_requested or self._position.ended):
            try:
                frame = self._receive()
            except zmq.Again:
                self._lag.note(drained=True)
                if self._handshakes.refused():
                    raise RunError(refusal(self.endpoint)) from None
                self._lag.note_connection(self._handshakes.connected)
                if not caught_up:
                    # The last messages may be the dropped ones, with no later one to show it.
                    yield from self._recall(None)
                caught_up, run = True, self._run
                # A run without an end may only be out of reach, and is waited for.
                if self._lag.was_left and run and (run.slots or run.settings.get("wait")):
                    yield from self._missed_end()
                continue
            # Frame by frame, since `recv_multipart` takes five times as long.
            if frame in TOPIC_FRAMES.values():
                continue
            received = self._read(frame)
            message, caught_up = received[0], False
            if message.run == self._position.run:
                self._lag.note_message()
                if not isinstance(message, Run):
                    yield from self._follow(received)
                continue
            # Only `run` names the history, so what comes before it has to wait.
            if not isinstance(message, Run):
                early.append(received)
            if isinstance(message, Run | Summary):
                if self._lag.may_have_missed_the_end:
                    yield from self._missed_end()
                self._lag.note_message()
                self._position = resume(message.run)
                self._run = message if isinstance(message, Run) else None
                self._open_history(message)
                if isinstance(message, Run):
                    yield received
                while early:
                    if (received := early.popleft())[0].run == message.run:
                        yield from self._follow(received)
        if self._lag.was_left:
            yield from self._missed_end()
        if self._position.ended:
            # Lets the receiver exit.
            self._socket.disconnect(self.endpoint)

    def _receive(self) -> bytes:
        self._lag.note(drained=False)
        try:
            return self._socket.recv(zmq.NOBLOCK)
        except zmq.Again:
            self._lag.note(drained=True)
            return self._socket.recv()

    def _missed_end(self) -> Iterator[Received]:
        run, position = self._run, self._position
        if not run or position.ended:
            return
        position.ended, first = True, position.next_slot
        notice(f"run {run.run} ended while this listener was behind, after {first:,} of its slots")
        if first != run.slots:
            gap = Gap(SCHEMA_VERSION, run.run, first, max((run.slots or 0) - 1, first), True)
            yield gap, encode(gap)

    def _open_history(self, message: Run | Summary) -> None:
        if self._history:
            self._history.close()
        self._history = None
        if isinstance(message, Run) and message.history:
            # The host is the one that we reach: the receiver may know itself only as 0.0.0.0.
            address = recall.beside(self.endpoint, message.history.rpartition(":")[2])
            with suppress(InputError):
                self._history = recall.HistoryClient(self._context, address, message.run)

    def _follow(self, received: Received) -> Iterator[Received]:
        if self._position.lacks_messages_before(received[0]):
            yield from self._recall(received[0])
        # Being stopped in the middle of a recall is no reason to record a gap.
        if not self._stop_requested:
            yield from self._accept(received)

    def _recall(self, goal: Message | None) -> Iterator[Received]:
        """From the history, up to `goal`; without one, all that it has while the bus is silent."""

        def abandon() -> bool:
            self._show_life()
            self._lag.note(drained=goal is None)
            return self._stop_requested or (goal is None and bool(self._socket.poll(0)))

        position = self._position
        while self._history and not (position.ended or abandon()):
            asked = position.next_sequence
            for received in map(self._read, self._history.ask(asked, abandon)):
                if self._stop_requested or (goal and _has_outrun(position, received[0], goal)):
                    return
                yield from self._accept(received)
            reached = goal and not position.lacks_messages_before(goal)
            if reached or position.next_sequence == asked:
                return

    def _accept(self, received: Received) -> Iterator[Received]:
        self._show_life()
        message, position = received[0], self._position
        if position.has(message):
            return
        if gap := position.gap_before(message):
            position.advance(gap)
            yield gap, encode(gap)
        position.advance(message)
        yield received

    def _show_life(self) -> None:
        if (now_s := time.monotonic()) >= self._next_sign_s:
            self._next_sign_s = now_s + _SIGN_OF_LIFE_S
            self._socket.subscribe(self._name)

    def _read(self, encoded: bytes) -> Received:
        try:
            return decode(encoded), encoded
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise RunError(
                f"{self.endpoint} sent a message that this version of mabcss cannot read "
                f"({error}); check the address"
            ) from None


def _has_outrun(position: Position, recalled: Message, goal: Message) -> bool:
    """Whether the history has already dropped `goal`, which the bus has delivered."""
    gap, gap_to_goal = position.gap_before(recalled), position.gap_before(goal)
    return gap is not None and (gap_to_goal is None or gap.last_slot > gap_to_goal.last_slot)
