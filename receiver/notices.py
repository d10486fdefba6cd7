"""Tells the user what was assumed about their input, or left out of it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_SILENCED = ContextVar("silenced", default=False)


def notice(text: str) -> None:
    """Goes to standard error, unless the program has set up logging of its own."""
    if not _SILENCED.get():
        logging.getLogger("mabcss").warning("mabcss: %s", text)


@contextmanager
def silenced() -> Iterator[None]:
    """For opening a source again, once its notices have been given."""
    token = _SILENCED.set(True)
    try:
        yield
    finally:
        _SILENCED.reset(token)
