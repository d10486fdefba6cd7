"""The start of a command that loads the numerical libraries."""

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import click

_SLOW_S = 3


@contextmanager
def _if_slow(action: Callable[[], None]) -> Iterator[None]:
    timer = threading.Timer(_SLOW_S, action)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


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
