"""Ends a run cleanly on Ctrl-C, SIGTERM and a hang-up; accepts a raised floor on SIGUSR1."""

import atexit
import os
import select
import signal
import sys
from collections.abc import Callable

_POSIX = os.name == "posix"
_OUTPUT_PATIENCE_S = 1.0


def discard_output() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _give_up_blocked_output(_number: int, _frame: object) -> None:
    """A pager that has stopped reading must not keep the summary from the log and the bus."""
    if not select.select([], [sys.stdout], [], 0)[1]:
        discard_output()


def stop_on_signals(stop: Callable[[], None]) -> None:
    """The first signal calls `stop`. A second Ctrl-C kills the program."""

    def handle(number: int, _frame: object) -> None:
        stop()
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)
        if _POSIX:
            signal.signal(signal.SIGALRM, _give_up_blocked_output)
            signal.setitimer(signal.ITIMER_REAL, _OUTPUT_PATIENCE_S, _OUTPUT_PATIENCE_S)
            # Python drops its handlers as it exits, and an unhandled alarm would kill it.
            atexit.register(signal.setitimer, signal.ITIMER_REAL, 0)

    signal.signal(signal.SIGINT, handle)
    signal.signal(signal.SIGTERM, handle)
    # nohup asks for hang-ups to be ignored.
    if _POSIX and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, handle)


def accept_floor_on_signal(accept: Callable[[], None]) -> None:
    if _POSIX:
        signal.signal(signal.SIGUSR1, lambda _number, _frame: accept())
