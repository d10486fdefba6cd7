"""Brings a lost radio back, and lets the run say so meanwhile."""

import time
from collections.abc import Callable
from contextvars import ContextVar

from receiver.errors import ReceiverError, RunError
from receiver.notices import notice

_RETRY_S, _NAP_S = 0.5, 0.05
_WATCHER: ContextVar[Callable[[str], None]] = ContextVar("watcher", default=lambda state: None)


class StoppedError(Exception):
    """The run was told to stop during a read."""


class Watcher:
    """While entered, `report` hears "reconnecting" at each attempt, then "streaming" or "lost"."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self._report = report

    def __enter__(self) -> None:
        self._token = _WATCHER.set(self._report)

    def __exit__(self, *_: object) -> None:
        _WATCHER.reset(self._token)


class Reconnector:
    """Call it on the loop's thread. The patience is renewed only by `delivered`.

    So a radio that opens every time but never sends anything still ends the run.
    """

    def __init__(self, patience_s: float, stopping: Callable[[], bool]) -> None:
        self._patience_s, self._stopping = patience_s, stopping
        self._deadline_s: float | None = None

    def recover(self, failure: ReceiverError, restart: Callable[[], None]) -> bool:
        """Call `restart` until it raises nothing. False if the run is stopped first."""
        report = _WATCHER.get()
        if self._deadline_s is None:
            self._deadline_s = time.monotonic() + self._patience_s
            if self._patience_s:
                notice(f"{failure}. Retrying for {self._patience_s:g} s")
        while time.monotonic() < self._deadline_s:
            report("reconnecting")
            retry_s = min(time.monotonic() + _RETRY_S, self._deadline_s)
            while time.monotonic() < retry_s:
                if self._stopping():
                    return False
                time.sleep(_NAP_S)
            try:
                restart()
            except ReceiverError:
                continue
            return True
        report("lost")
        waited = f" (gave up after --reconnect {self._patience_s:g})" if self._patience_s else ""
        raise RunError(f"{failure}{waited}")

    def delivered(self) -> None:
        """Samples have arrived."""
        if self._deadline_s is not None:
            self._deadline_s = None
            _WATCHER.get()("streaming")
