"""Finds the reader for a survey's layout."""

from typing import TextIO

from receiver.frontends.surveys import lime, rf_explorer, rtl_power, tables, traces
from receiver.frontends.surveys.rows import read_rows
from receiver.frontends.surveys.sweeps import Survey


def read_survey(file: TextIO) -> Survey:
    """A reader is given the first rows and all rows, and returns None for another's layout."""
    readers = (rf_explorer.read, lime.read, rtl_power.read, traces.read, tables.read)
    sample, rows = read_rows(file)
    return next(filter(None, (read(sample, rows) for read in readers)))
