"""Whether a live receiver's decisions come in time, by a clock that agrees with this machine's."""

from receiver.bus.messages import Health, ReceiverState

# A finding stands until this many health messages have come, which is for one to two seconds.
_REPORTS = 2


class ClockCheck:
    """A decision's lag runs from its slot's end, by its own clock, to its arrival, by ours:

        lag = the receiver's latency + the link's delay + how far its clock is behind

    The receiver reports its latency, and the rest must now and then be within `max_skew_s`.
    """

    def __init__(self, max_delay_s: float, max_skew_s: float) -> None:
        self._max_delay_s, self._max_skew_s = max_delay_s, max_skew_s
        self._latency_s, self._reports = 0.0, 0
        self._agreed_at: int | None = None
        self._ahead_at = -_REPORTS

    @property
    def has_agreed(self) -> bool:
        return self._agreed_at is not None

    def note(self, health: Health) -> None:
        self._latency_s = health.latency_ms / 1e3
        self._reports += 1

    def doubt(self) -> None:
        """The receiver's clock has been set back."""
        self._agreed_at, self._reports, self._ahead_at = None, 0, -_REPORTS

    def judge(self, lag_s: float) -> ReceiverState:
        if lag_s < -self._max_skew_s:
            self._ahead_at = self._reports
        elif lag_s - self._latency_s <= self._max_skew_s:
            self._agreed_at = self._reports
        behind = self._reports - (self._agreed_at or 0) >= _REPORTS
        if behind or self._reports - self._ahead_at < _REPORTS:
            return "wrong-clock"
        return "late" if self._agreed_at is None or lag_s > self._max_delay_s else "ok"
