"""Holds the loop to the clock, and measures how far behind it runs."""

import time
from collections.abc import Callable

from receiver.frontends.interfaces import CHUNK_S, Band, Dwell

_LONGEST_NAP_S = 0.05


class SlotClock:
    """Latency runs from a slot's last sample to its decision; from its start when unpaced."""

    def __init__(self, band: Band, paced: bool, stopping: Callable[[], bool]) -> None:
        self._band, self._stopping = band, stopping
        live = band.stream.batch_s is not None
        self._paced = paced and not live
        # A radio hands over several slots at once, so the last of them waits for the others.
        batch_s = max(band.stream.batch_s or 0, CHUNK_S * live)
        self._late_after_s = max(band.slot_s, batch_s) if paced or live else None
        self._started_s = self._ready_s = time.monotonic()
        self._latency_sum_s = self._latency_max_s = 0.0
        self._timed_slots = 0
        self.late_slots = 0

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._started_s

    def start(self) -> None:
        self._started_s = time.monotonic()

    def begin_slot(self) -> None:
        self._ready_s = time.monotonic()

    def wait_for(self, dwell: Dwell) -> bool:
        """Wait until the dwell has ended; False if told to stop first."""
        if dwell.arrived_s is not None:
            self._ready_s = dwell.arrived_s
        elif self._paced:
            end_sample = dwell.first_sample + self._band.dwell_samples
            self._ready_s = self._started_s + end_sample / self._band.stream.rate_hz
            while (remaining_s := self._ready_s - time.monotonic()) > 0:
                if self._stopping():
                    return False
                time.sleep(min(remaining_s, _LONGEST_NAP_S))
        return True

    def end_slot(self) -> None:
        latency_s = time.monotonic() - self._ready_s
        self._latency_sum_s += latency_s
        self._latency_max_s = max(self._latency_max_s, latency_s)
        self._timed_slots += 1
        self.late_slots += self._late_after_s is not None and latency_s > self._late_after_s

    def take_latency_ms(self) -> tuple[float, float]:
        """The mean and the worst since the last call."""
        mean_s, worst_s = self._latency_sum_s / max(self._timed_slots, 1), self._latency_max_s
        self._latency_sum_s, self._latency_max_s, self._timed_slots = 0.0, 0.0, 0
        return round(mean_s * 1e3, 3), round(worst_s * 1e3, 3)
