"""Reads RF Explorer's cumulative export: a heading of frequencies in MHz, then a sweep a row."""

from collections.abc import Iterator

import numpy as np

from receiver.frontends.surveys.rows import Row, SurveyError, filled, records
from receiver.frontends.surveys.sweeps import Hop, Survey, join

_LABELS = ["sweep", "date", "time", "milliseconds"]


def read(sample: list[Row], rows: Iterator[Row]) -> Survey | None:
    headings = (r for r in sample if [cell.strip().lower() for cell in r.labels()[:4]] == _LABELS)
    if (heading := next(headings, None)) is None:
        return None
    named = heading.levels(4, filled(heading.cells) - 4)
    if named is None or len(named) < 2 or not np.diff([0, *named.clip(0, 1e6), 1e6]).min() > 0:
        raise SurveyError(f"line {heading.line} lacks rising frequencies; use decimal points")
    # The heading rounds them to 1 kHz.
    centers_hz, bin_hz = np.linspace(1e6 * named[0], 1e6 * named[-1], len(named), retstep=True)

    def hop(row: Row) -> Hop | None:
        if len(cells := row.labels()) < 5 or not cells[0].strip().isdigit():
            return None
        fraction = cells[3].replace(",", ".").partition(".")[2].strip() or "0"
        stamp = cells[1], f"{cells[2].strip()}.{fraction}"
        return Hop(row.line, stamp, 0, centers_hz, row.levels(4, len(named)))

    below = (row for row in rows if row.line > heading.line)
    return join(records(below, hop, "a sweep of RF Explorer"), float(bin_hz))
