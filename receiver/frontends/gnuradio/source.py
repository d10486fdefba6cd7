"""A flowgraph's stream as an IQ source. Like a pipe, it ends when the sender goes."""

import time
from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from receiver.errors import InputError
from receiver.frontends.gnuradio.framing import Framing, Piece
from receiver.frontends.gnuradio.link import QUEUE_MESSAGES, Link
from receiver.frontends.interfaces import Reading, Stream
from receiver.notices import notice
from receiver.settings import Settings, parsing

_POLL_S = 0.05
_ANNOUNCE_AFTER_S = 2.0
_REJOIN_S = 3.0
# A PUB sink's samples that have waited this long, beyond two reads, are stale and dropped.
_STALE_S = 0.5
_MOST_HELD_SAMPLES = 1 << 25
# ZMQ learns of reads in steps of half a queue, so it may take a half-full one for full.
_FULL_QUEUE = QUEUE_MESSAGES // 2
# What GNU Radio's default buffers hold.
_BATCH_SAMPLES = 8192


def _endpoint(settings: Settings) -> str:
    address = settings.source.removeprefix("zmq:")
    try:
        if "*" not in address and address.lower() != "none":
            return parsing.endpoint(address)
    except ValueError:
        pass
    raise InputError("--source zmq: needs the sink's address, as in zmq:tcp://127.0.0.1:5555")


class FlowgraphSource:
    """Connects at the first read, so that nothing piles up while the receiver starts."""

    def __init__(self, settings: Settings, stopping: Callable[[], bool]) -> None:
        self._endpoint, self._stopping = _endpoint(settings), stopping
        if settings.rate is None:
            raise InputError(
                f"{settings.source} does not state its sample rate; add --rate, such as 2.048M"
            )
        if settings.format not in (None, "cf32") or settings.stream is not None:
            raise InputError("a zmq: source is one stream of cf32; drop --format and --stream")
        rate_hz = settings.rate
        self.stream = Stream(rate_hz, settings.center or 0.0, batch_s=_BATCH_SAMPLES / rate_hz)
        self._framing = Framing(settings.source, rate_hz, settings.center)
        self._link: Link | None = None
        self._held: deque[tuple[Piece, float]] = deque()
        self._position: int | None = None
        self._collected_s = self._arrived_s = 0.0
        self._ended = False

    def read(self, out: NDArray[np.complex64]) -> Reading:
        if self._link is None:
            self._connect(patient=True)
        stale_s = _STALE_S + 2 * len(out) / self.stream.rate_hz
        self._collect(stale_s)
        filled = lost = 0
        while filled < len(out):
            if not self._held:
                if self._ended or self._stopping():
                    break
                assert self._link
                if not self._link.hung_up:
                    self._link.wait(_POLL_S)
                self._collect(stale_s)
                continue
            piece, self._arrived_s = self._held.popleft()
            part = piece.samples[: len(out) - filled]
            out[filled : filled + len(part)] = part
            filled += len(part)
            lost += 0 if self._position is None else piece.position - self._position
            self._position = piece.position + len(part)
            if len(rest := piece.samples[len(part) :]):
                self._held.appendleft((Piece(self._position, rest), self._arrived_s))
        return Reading(filled, lost, self._arrived_s)

    def _connect(self, patient: bool) -> None:
        self.close()
        self._link = link = Link(self._endpoint)
        started_s, announced = time.monotonic(), False
        while not (link.connected or self._stopping()):
            link.wait(_POLL_S)
            waited_s = time.monotonic() - started_s
            if not patient and waited_s > _REJOIN_S:
                break
            if patient and waited_s > _ANNOUNCE_AFTER_S and not announced:
                notice(f"waiting for a flowgraph's ZMQ sink at {self._endpoint}")
                announced = True
        self._ended = not link.connected
        self._collected_s = time.monotonic()

    def _collect(self, stale_s: float) -> None:
        """Empties a PUB sink's queue, since a full one drops unseen. The other sinks wait."""
        link = self._link
        assert link
        if self._ended or (self._held and not link.lossy):
            return
        messages, now_s = link.receive(_FULL_QUEUE if link.lossy else 1), time.monotonic()
        if link.lossy and not link.hung_up:
            oldest_s = self._held[0][1] if self._held else self._collected_s
            span = self._held[-1][0].position - self._held[0][0].position if self._held else 0
            waiting = bool(messages or self._held)
            stale = waiting and now_s - oldest_s > stale_s
            if stale or len(messages) == _FULL_QUEUE or span > _MOST_HELD_SAMPLES:
                self._rejoin()
                return
        self._collected_s, self._ended = now_s, link.hung_up and not messages
        for message in filter(None, messages):
            pieces = self._framing.pieces(message)
            self._held.extend((piece, now_s) for piece in pieces if len(piece.samples))

    def _rejoin(self) -> None:
        """Only a new connection is sure to leave nothing stale queued at either end."""
        left_s = self._collected_s
        self._held.clear()
        self._connect(patient=False)
        self._framing.skip(round((self._collected_s - left_s) * self.stream.rate_hz))

    def close(self) -> None:
        if self._link:
            self._link.close()
