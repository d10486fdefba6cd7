"""Errors meant for people: each message names the cause and the remedy."""


class ReceiverError(Exception):
    exit_status = 1


class InputError(ReceiverError, ValueError):
    """Bad settings or input, found before the first slot."""

    exit_status = 2


class RunError(ReceiverError):
    """A failure while running."""
