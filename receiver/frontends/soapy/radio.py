"""A radio as an IQ source: read on a thread of its own, and kept fresh."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from receiver.errors import RunError
from receiver.frontends.interfaces import CHUNK_S, Reading
from receiver.frontends.soapy.reader import SILENCE_S, STALE_S, Device, Reader
from receiver.frontends.soapy.reconnect import Reconnector, StoppedError

_POLL_S = 0.05


@dataclass(frozen=True, slots=True)
class _Chunk:
    position: int
    samples: NDArray[np.complex64]
    arrived_s: float


class Radio:
    """An IQ source over a device. Streaming starts at the first read, and ends at `stopping`.

    A radio that fails is retried for `patience_s`. A device that is not `paced` waits for the
    loop, and so loses nothing.
    """

    def __init__(self, device: Device, stopping: Callable[[], bool], patience_s: float) -> None:
        self.stream, self._paced = device.stream, device.paced
        self._device, self._stopping = device, stopping
        self._reader = Reader(device, lambda: self._closing)
        self._reconnector = Reconnector(patience_s, stopping)
        self._chunks: queue.SimpleQueue[_Chunk] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._pump, args=(0,), name="radio", daemon=True)
        self._closing = False
        self._failure: RunError | None = None
        self._current = _Chunk(0, np.empty(0, np.complex64), 0.0)
        self._position = 0
        self._stale_s = STALE_S

    def _pump(self, position: int) -> None:
        chunk_samples = max(256, round(CHUNK_S * self.stream.rate_hz))
        most_chunks = self._stale_s * self.stream.rate_hz / chunk_samples
        buffer, filled = np.empty(chunk_samples, np.complex64), 0
        try:
            while True:
                count, missing = self._reader.read(buffer[filled:])
                if not count:
                    continue
                if missing:
                    # A chunk never spans a gap, so the few samples just before it go too.
                    position += filled + missing
                    buffer[:count], filled = buffer[filled : filled + count], 0
                filled += count
                if filled == chunk_samples:
                    while not (self._paced or self._closing) and self._chunks.qsize() > most_chunks:
                        time.sleep(CHUNK_S)
                    if self._chunks.qsize() > most_chunks:
                        self._drop_backlog()
                    self._chunks.put(_Chunk(position, buffer, self._reader.arrived_s))
                    buffer, filled, position = np.empty_like(buffer), 0, position + filled
        except StoppedError:
            pass
        except RunError as failure:
            self._failure = failure

    def _drop_backlog(self) -> None:
        """One long gap leaves whole, fresh slots after it; many short ones would leave none."""
        with suppress(queue.Empty):
            while True:
                self._chunks.get_nowait()

    def _next_chunk(self) -> _Chunk | None:
        while not self._stopping():
            running = self._thread.is_alive()
            try:
                chunk = self._chunks.get(timeout=_POLL_S)
            except queue.Empty:
                if running:
                    continue
            else:
                self._reconnector.delivered()
                self._last_arrival_s = chunk.arrived_s
                return chunk
            failure = self._failure or RunError(f"the reader of {self._device.name} died")
            self._reconnector.recover(failure, self._restart)
        return None

    def _restart(self) -> None:
        self._reader.reopen()
        self._reader.start()
        missing = max(1, round((time.monotonic() - self._last_arrival_s) * self.stream.rate_hz))
        self._thread = threading.Thread(
            target=self._pump, args=(self._position + missing,), name="radio", daemon=True
        )
        self._thread.start()

    def read(self, out: NDArray[np.complex64]) -> Reading:
        if self._thread.ident is None:
            self._stale_s = STALE_S + self._reader.batch_s + 2 * len(out) / self.stream.rate_hz
            self._reader.start()
            self._last_arrival_s = time.monotonic()
            self._thread.start()
        filled = lost = 0
        if self._paced and time.monotonic() - self._current.arrived_s > self._stale_s:
            self._current = _Chunk(self._position, np.empty(0, np.complex64), 0.0)
        while filled < len(out):
            used = self._position - self._current.position
            if used == len(self._current.samples):
                if (chunk := self._next_chunk()) is None:
                    break
                lost += chunk.position - self._position
                self._current, self._position, used = chunk, chunk.position, 0
            part = self._current.samples[used : used + len(out) - filled]
            out[filled : filled + len(part)] = part
            filled += len(part)
            self._position += len(part)
        return Reading(filled, lost, self._current.arrived_s if self._paced else None)

    def close(self) -> None:
        self._closing = True
        if self._thread.is_alive():
            self._thread.join(SILENCE_S)
        # A driver that ignores its timeout is still inside the stream; freeing it would crash.
        if not self._thread.is_alive():
            self._device.close()
