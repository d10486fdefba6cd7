"""Tells a receiver that left a lagging subscriber behind from one that died.

The first sent messages that never arrived, and its summary among them. It leaves a subscriber
that has been silent for half a second or more, or is still catching up after some seconds.
"""

import math
import time

_BEHIND_S = 0.4
# What had reached this machine is read within this time of waking up.
_DRAINING_S = 2.0
# A connection that was only broken is back within this time.
_RECONNECTING_S = 1.0


class Lag:
    def __init__(self) -> None:
        self._drained_s = time.monotonic()
        self._behind_s = -math.inf
        self._connected = True
        self._left_s: float | None = None

    def note(self, drained: bool) -> None:
        """`drained` is whether no message is waiting."""
        now_s = time.monotonic()
        if now_s - self._drained_s > _BEHIND_S:
            self._behind_s = now_s
        if drained:
            self._drained_s = now_s

    def note_connection(self, connected: bool) -> None:
        now_s = time.monotonic()
        if self._connected and not connected and now_s - self._behind_s < _DRAINING_S:
            self._left_s = now_s
        self._connected = connected

    def note_message(self) -> None:
        """Of the run that is followed, which therefore goes on."""
        self._connected, self._left_s = True, None

    @property
    def may_have_missed_the_end(self) -> bool:
        return self._left_s is not None or time.monotonic() - self._behind_s < _DRAINING_S

    @property
    def was_left(self) -> bool:
        return self._left_s is not None and time.monotonic() - self._left_s > _RECONNECTING_S
