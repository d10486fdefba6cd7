"""Dates a stream's samples by the system clock, which may be set and which no radio keeps to."""

import math
import time

from receiver.frontends.interfaces import Band, Dwell

# The system clock has been set once it has moved this far against the monotonic one.
_STEP_NS = 1_000_000
# The earliest arrival in this much of the stream shows how far the radio's crystal has drifted.
_WINDOW_S = 10.0
_TOLERANCE_S = 0.01
# Ten times a poor crystal's error, and too little to put slots out of order.
_FASTEST_SLEW = 5e-4


def _boot_time_ns() -> tuple[int, int]:
    """The bounds on the system clock's time for 0 on the monotonic clock."""
    before, now, after = time.monotonic_ns(), time.time_ns(), time.monotonic_ns()
    return now - after, now - before


class StreamDate:
    """`zero_ns` is the UTC time of offset 0. A dated or unpaced file keeps its own."""

    def __init__(self, band: Band, paced: bool) -> None:
        stream, self._band = band.stream, band
        self._follows = stream.start_time_ns is None and (paced or stream.batch_s is not None)
        self._boot_ns = _boot_time_ns()[1]
        self.zero_ns = time.time_ns() if stream.start_time_ns is None else stream.start_time_ns
        self._tolerance_s = _TOLERANCE_S + (stream.batch_s or 0)
        self._least_delay_s = math.inf
        self._slew = self._offset_s = self._window_start_s = 0.0

    def follow(self, dwell: Dwell) -> bool:
        """Whether the system clock was set since the last dwell."""
        if not self._follows:
            return False
        earliest, latest = _boot_time_ns()
        # Being preempted between the readings widens the bounds, and is no step.
        is_off = not earliest - _STEP_NS < self._boot_ns < latest + _STEP_NS
        if stepped := is_off and latest - earliest < _STEP_NS:
            self.zero_ns += latest - self._boot_ns
            self._boot_ns = latest
        if dwell.arrived_s is not None:
            self._follow_arrival(dwell, self._boot_ns + round(dwell.arrived_s * 1e9))
        return stepped

    def _follow_arrival(self, dwell: Dwell, arrived_ns: int) -> None:
        rate_hz = self._band.stream.rate_hz
        end_s = (dwell.first_sample + self._band.dwell_samples) / rate_hz
        if not dwell.first_sample:
            # A flowgraph may send its first sample long after the run has started.
            taken_ns = round((end_s + dwell.lost_samples / rate_hz) * 1e9)
            self.zero_ns = max(self.zero_ns, arrived_ns - taken_ns)
        self.zero_ns += round(self._slew * min(end_s - self._offset_s, _WINDOW_S) * 1e9)
        self._offset_s = end_s
        self._least_delay_s = min(self._least_delay_s, (arrived_ns - self.zero_ns) / 1e9 - end_s)
        if end_s - self._window_start_s >= _WINDOW_S:
            excess_s = max(abs(self._least_delay_s) - self._tolerance_s, 0)
            slew = min(excess_s / (end_s - self._window_start_s) / 2, _FASTEST_SLEW)
            self._slew = math.copysign(slew, self._least_delay_s)
            self._least_delay_s, self._window_start_s = math.inf, end_s
