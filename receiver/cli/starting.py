"""The start of a command that loads the numerical libraries."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import click


@contextmanager
def announce_slow_start() -> Iterator[None]:
    message = "Starting. The first run compiles its kernels, which takes up to a minute."
    timer = threading.Timer(3, click.echo, [message], {"err": True})
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def without_collecting() -> Iterator[None]:
    """What start-up makes is kept for good. Scanning it slows the start, then stalls slots."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
