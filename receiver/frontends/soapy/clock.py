"""Holds a radio's samples against the host's clock.

Sample n cannot arrive before it is taken, so each arrival bounds the time of sample 0 from above:
origin <= arrival - n / rate. The least such bound comes from a read that was waiting for its
samples. A late reader, a stalled driver and a queue of any depth only loosen the other bounds.
"""

import math
import time
from collections.abc import Callable

import numpy as np

from receiver.frontends.interfaces import TUNING_TOLERANCE

# Lost samples and drift move the origin, so a bound lasts for once or twice this much waiting.
_MEMORY_S = 0.25
# The edge of the band is half the rate from the centre.
_RATE_TOLERANCE = 2 * TUNING_TOLERANCE
# A short trial is likelier to lose no samples, and a long one suffers less from jitter.
_TRIALS_S = (0.2, 0.4, 0.2, 1.0, 0.4)
# A busy host loses samples unevenly, and at most this share; a slow converter is steady.
_MOST_LOSS, _STEADY_TRIALS, _STEADY_SPREAD = 0.3, 3, 0.005


class SampleClock:
    """Lost samples make it count too many as unread, never too few."""

    def __init__(self, rate_hz: float, started_s: float) -> None:
        self._rate_hz, self._waited_s = rate_hz, 0.0
        #: The samples that have arrived.
        self.count = 0
        self._older_origin_s, self._origin_s = started_s, math.inf

    def note(self, count: int, asked_s: float, arrived_s: float) -> None:
        self.count += count
        self._origin_s = min(self._origin_s, arrived_s - self.count / self._rate_hz)
        # One long read may be the process being suspended.
        self._waited_s += min(arrived_s - asked_s, _MEMORY_S / 4)
        if self._waited_s > _MEMORY_S:
            self._older_origin_s, self._origin_s, self._waited_s = self._origin_s, math.inf, 0.0

    def unread_before(self, time_s: float) -> int:
        origin_s = min(self._origin_s, self._older_origin_s)
        return math.ceil((time_s - origin_s) * self._rate_hz) - self.count


def wrong_rate_hz(rate_hz: float, read: Callable[[], int]) -> float | None:
    """The rate of arrival, unless that may be `rate_hz`.

    `read` waits for more samples, and returns how many have arrived in all.
    """
    measured_hz = []
    for duration_s in _TRIALS_S:
        measured_hz.append(_measure_rate_hz(rate_hz, read, duration_s))
        if abs(measured_hz[-1] / rate_hz - 1) <= _RATE_TOLERANCE:
            return None
    fastest_hz = sorted(measured_hz)[-_STEADY_TRIALS:]
    is_steady = fastest_hz[-1] - fastest_hz[0] <= _STEADY_SPREAD * fastest_hz[-1]
    may_be_loss = (1 - _MOST_LOSS) * rate_hz < fastest_hz[1] < rate_hz and not is_steady
    return None if may_be_loss else fastest_hz[1]


def _measure_rate_hz(rate_hz: float, read: Callable[[], int], duration_s: float) -> float:
    """The slope between the promptest arrival of the first third and that of the last."""
    counts, arrivals_s, longest_gap_s = [read()], [time.monotonic()], 0.0
    while arrivals_s[-1] - arrivals_s[0] < max(duration_s, 3 * longest_gap_s):
        counts.append(read())
        arrivals_s.append(time.monotonic())
        longest_gap_s = max(longest_gap_s, arrivals_s[-1] - arrivals_s[-2])
    times_s = np.array(arrivals_s) - arrivals_s[0]
    origins_s = times_s - np.array(counts) / rate_hz
    first = int(np.where(times_s <= times_s[-1] / 3, origins_s, np.inf).argmin())
    last = int(np.where(times_s >= times_s[-1] * 2 / 3, origins_s, np.inf).argmin())
    return (counts[last] - counts[first]) / (arrivals_s[last] - arrivals_s[first])
