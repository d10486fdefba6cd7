"""Reads a radio on a thread of its own, and accounts for every sample that goes missing."""

import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from receiver.errors import RunError
from receiver.frontends.interfaces import CHUNK_S, Reading, Stream
from receiver.frontends.soapy.reconnect import Reconnector

# Samples that have waited this long, beyond a batch and two reads, are stale and dropped.
_STALE_S = 0.25
# How long a radio may send nothing, beyond its own batch time, before it counts as gone.
SILENCE_S = 3.0
_POLL_S = 0.05
_STAMP_ROUNDING_SAMPLES = 2


class Device(Protocol):
    name: str
    stream: Stream

    def start(self) -> None: ...

    def read(self, out: NDArray[np.complex64]) -> tuple[int | None, int | None]: ...

    def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class _Chunk:
    position: int
    samples: NDArray[np.complex64]
    arrived_s: float


class GapMeter:
    """Sizes the gap before each read: by timestamps where they hold, else by the clock.

    Timestamps count only once two batches have lined up. Those of SoapyRTLSDR 0.3.3 never do:
    they run at twice the sample rate.
    """

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self._stamp_ns: int | None = None
        self._since_stamp = 0
        self._stamps_hold = False
        self.last_arrival_s = time.monotonic()
        self.overflowed = False

    def missing_before(self, count: int, time_ns: int | None) -> int:
        now_s, missing = time.monotonic(), 0
        if time_ns is not None:
            if self._stamp_ns is not None:
                ahead = round((time_ns - self._stamp_ns) * self._rate_hz / 1e9) - self._since_stamp
                if abs(ahead) <= _STAMP_ROUNDING_SAMPLES:
                    self._stamps_hold = True
                elif self._stamps_hold:
                    missing = max(1, ahead)
            self._stamp_ns, self._since_stamp = time_ns, 0
        if self.overflowed and not missing:
            missing = max(1, round((now_s - self.last_arrival_s) * self._rate_hz) - count)
        self._since_stamp += count
        self.last_arrival_s, self.overflowed = now_s, False
        return missing


class Radio:
    """An IQ source over a device. Streaming starts at the first read, and ends at `stopping`.

    With `reopen`, a radio that fails is retried for `patience_s`. A device that is not `paced`
    waits for the loop, and so loses nothing.
    """

    def __init__(
        self,
        device: Device,
        stopping: Callable[[], bool],
        reopen: Callable[[], None] | None = None,
        patience_s: float = 0.0,
        paced: bool = True,
    ) -> None:
        self._reopen, self._paced = reopen, paced
        self._reconnector = Reconnector(patience_s if reopen else 0.0, stopping)
        self.stream = device.stream
        self._device = device
        self._stopping = stopping
        self._chunks: queue.SimpleQueue[_Chunk] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._pump, args=(0,), name="radio", daemon=True)
        self._closing = False
        self._failure: RunError | None = None
        self._current = _Chunk(0, np.empty(0, np.complex64), 0.0)
        self._position = 0
        self._stale_s = _STALE_S

    def _pump(self, position: int) -> None:
        chunk_samples = max(256, round(CHUNK_S * self.stream.rate_hz))
        batch_s = self.stream.batch_s or 0.0
        most_chunks = self._stale_s * self.stream.rate_hz / chunk_samples
        meter = GapMeter(self.stream.rate_hz)
        buffer, filled = np.empty(chunk_samples, np.complex64), 0
        try:
            while not self._closing:
                count, time_ns = self._device.read(buffer[filled:])
                if not count:
                    meter.overflowed |= count is None
                    if time.monotonic() - meter.last_arrival_s > SILENCE_S + batch_s:
                        raise RunError(
                            f"{self._device.name} stopped sending samples; check its connection"
                        )
                    continue
                if missing := meter.missing_before(count, time_ns):
                    # A chunk never spans a gap, so the few samples just before it go too.
                    position += filled + missing
                    buffer[:count], filled = buffer[filled : filled + count], 0
                filled += count
                if filled == chunk_samples:
                    while not (self._paced or self._closing) and self._chunks.qsize() > most_chunks:
                        time.sleep(CHUNK_S)
                    if self._chunks.qsize() > most_chunks:
                        self._drop_backlog()
                    self._chunks.put(_Chunk(position, buffer, meter.last_arrival_s))
                    buffer, filled, position = np.empty_like(buffer), 0, position + filled
        except RunError as failure:
            self._failure = failure

    def _drop_backlog(self) -> None:
        """One long gap leaves whole, fresh slots after it; many short ones would leave none."""
        try:
            while True:
                self._chunks.get_nowait()
        except queue.Empty:
            pass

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
        assert self._reopen is not None
        self._reopen()
        self._device.start()
        missing = max(1, round((time.monotonic() - self._last_arrival_s) * self.stream.rate_hz))
        self._thread = threading.Thread(
            target=self._pump, args=(self._position + missing,), name="radio", daemon=True
        )
        self._thread.start()

    def read(self, out: NDArray[np.complex64]) -> Reading:
        if self._thread.ident is None:
            self._stale_s = (
                _STALE_S + (self.stream.batch_s or 0) + 2 * len(out) / self.stream.rate_hz
            )
            self._device.start()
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
