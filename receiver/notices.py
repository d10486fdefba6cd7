"""Tells the user what was assumed about their input, or left out of it."""

import logging


def notice(text: str) -> None:
    """Goes to standard error, unless the program has set up logging of its own."""
    logging.getLogger("mabcss").warning("mabcss: %s", text)
