"""Tells the user what was assumed about their input, or left out of it."""

import logging

LOGGER = logging.getLogger("mabcss")


def notice(text: str) -> None:
    LOGGER.warning(text)
