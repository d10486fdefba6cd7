"""Reads the logs of LimeMon and LimeScan: date, time, two frequencies, a step, bins and levels.

LimeScan's first bin is centred on its low frequency. LimeMon's two frequencies are not its band's
edges: they are the tuned frequency plus half the rate, and plus the whole rate. So `232.000,
240.000` is the band from 216 to 232 MHz.
"""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np

from receiver.frontends.surveys.rows import Row, filled, records
from receiver.frontends.surveys.rtl_power import LABELS, fields
from receiver.frontends.surveys.sweeps import Hop, Survey, join
from receiver.notices import notice


def _time(row: Row) -> datetime | None:
    """Both count months from 0, and write no leading zeros."""
    try:
        year, month, day, h, m, s = map(int, re.split("[-:]", "-".join(row.labels()[:2])))
        return datetime(year, month + 1, day, h, m, s) if 1900 < year < 2200 else None
    except (ValueError, OverflowError):
        return None


def _low_hz(row: Row, bins: float, slack: int = 0) -> float | None:
    low, high, step, stated = fields(row)
    fits = 0 < low < high < 1e5 and 0 <= step < 1e9 and stated > 1 and abs(stated - bins) <= slack
    return low * 1e6 if fits and stated.is_integer() and ":" in row.text else None


def read(sample: list[Row], rows: Iterator[Row]) -> Survey | None:
    found = [row for row in sample[-5:] if _low_hz(row, filled(row.cells) - LABELS, slack=2)]
    if 2 * len(found) <= sum(any(fields(row)) and not row.open_ended for row in sample[-5:]):
        return None
    low, high, step, bins = fields(found[-1])
    # LimeScan writes a hop's edges in MHz, and its bins' width in Hz. LimeMon writes the centre
    # plus half the rate and plus the rate, and the row's length in milliseconds.
    scans = abs(step * bins / 1e6 / (high - low) - 1) < 0.01
    span_hz, length = (high - low) * 1e6 * (2 - scans), timedelta(milliseconds=0 if scans else step)
    offsets_hz = np.arange(bins) * span_hz / bins - (0 if scans else span_hz)
    if _time(found[-1]) is None:
        notice("the log's dates were rewritten, so its slots are spaced evenly")
    due = datetime.min

    def hop(row: Row) -> Hop | None:
        nonlocal due
        if not (low_hz := _low_hz(row, bins)):
            return None
        stamp = None
        if time := _time(row):
            # The clock counts whole seconds, and LimeMon's rows follow each other without a pause.
            time = max(time, due)
            stamp, due = (str(time.date()), str(time.time())), time + length
        return Hop(row.line, stamp, low_hz, low_hz + offsets_hz, row.levels(LABELS, int(bins)))

    return join(records(rows, hop, "a row of LimeMon or LimeScan"), span_hz / bins)
