"""Errors meant for people: each message names the cause and the remedy."""

import difflib
from collections.abc import Collection


def suggestion(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word[:100].lower(), known, n=1)
    return f" (did you mean {close[0]}?)" if close else ""


class ReceiverError(Exception):
    exit_status = 1


class InputError(ReceiverError, ValueError):
    """Bad settings or input, found before the first slot."""

    exit_status = 2


class RunError(ReceiverError):
    """A failure while running."""
