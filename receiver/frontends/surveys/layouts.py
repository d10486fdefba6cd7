"""Finds the reader for a survey's layout."""

from typing import TextIO

from receiver.frontends.surveys import lime, rf_explorer, rtl_power, tables, traces
from receiver.frontends.surveys.rows import read_rows
from receiver.frontends.surveys.sweeps import Survey

# Each is given the first rows and all rows, and returns None unless the first are in its layout.
_READERS = (rf_explorer.read, lime.read, rtl_power.read, traces.read, tables.read)


def read_survey(file: TextIO) -> Survey:
    sample, rows = read_rows(file)
    return next(filter(None, (read(sample, rows) for read in _READERS)))
