"""The start of a command that loads the numerical libraries."""

import gc
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import click

_SLOW_S = 3


@contextmanager
def _if_slow(action: Callable[[], None]) -> Iterator[None]:
    """By the time spent computing: waiting for a radio or a busy machine is not compiling."""
    ended, due_s = threading.Event(), time.process_time() + _SLOW_S

    def watch() -> None:
        while (left_s := due_s - time.process_time()) > 0:
            if ended.wait(left_s):
                return
        action()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def announce_slow_start() -> AbstractContextManager[None]:
    message = "Starting. The first run compiles its kernels, which takes up to a minute."
    return _if_slow(lambda: click.echo(message, err=True))


@contextmanager
def without_collecting() -> Iterator[None]:
    """What start-up makes is kept for good. Scanning it slows the start, then stalls slots.

    A slow start is compiling, though, and that leaves hundreds of megabytes to collect.
    """
    gc.disable()
    try:
        with _if_slow(gc.enable):
            yield
    finally:
        gc.freeze()
        gc.enable()
