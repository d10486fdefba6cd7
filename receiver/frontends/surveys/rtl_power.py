"""Reads the logs of rtl_power, soapy_power and hackrf_sweep, where a row is one hop."""

from collections.abc import Iterator
from statistics import multimode

import numpy as np

from policy.interfaces import Floats
from receiver.frontends.surveys.rows import Row, SurveyError, filled, number, records
from receiver.frontends.surveys.sweeps import Hop, Survey, join

LABELS = 6
_FORM = "date, time, Hz low, Hz high, Hz step, samples and levels, in full, without thousands marks"


def fields(row: Row) -> list[float]:
    """The four numbers between a row's time and its levels, or zeros."""
    cells = row.labels()
    # A table's heading may list frequencies, but gives no time before them.
    timed = len(cells) > LABELS and not (number(cells[1]) or 0) > 1000
    return [number(cell) or 0.0 for cell in cells[2:LABELS]] if timed else [0.0] * 4


def _bins(low_hz: float, high_hz: float, step_hz: float, _samples: float) -> float | None:
    # A table's levels never reach a thousand.
    plausible = -1e12 < low_hz < high_hz < 1e12 and high_hz >= 1000 and 1e-3 < step_hz < 1e12
    return (high_hz - low_hz) / step_hz if plausible else None


def _in_other_units(row: Row) -> bool:
    """Whether a row is a hop with its edges in MHz or GHz, and perhaps its step too."""
    low, high, step, samples = fields(row)
    if not (0 < low < high < 1e5 and step > 0 and samples % 1 == 0 and ":" in row.cells[1]):
        return False
    units = (1e6, 1e9) if high >= 1000 else (1e6, 1e9, 1)
    return any(abs(filled(row.cells) - LABELS - 0.5 - (high - low) * u / step) < 1 for u in units)


def _count(rows: list[Row], bins: float, step_hz: float) -> int:
    """How many bins the hops in `rows` have, when their frequencies give `bins`."""
    # Where the last bins are always blank, only the empty cells show that they exist.
    widths = [max(filled(row.cells), min(len(row.cells), round(bins) + LABELS)) for row in rows]
    values = max(multimode(widths)) - LABELS
    # The step is rounded to 0.01 Hz.
    if values < 1 or abs(values - bins - 1.5) > 2 + bins * 0.005 / step_hz:
        found = f"line {rows[0].line} has {values:,} levels where its frequencies give {bins:,.0f}"
        raise SurveyError(f"{found} bins; export the log with every digit and decimal points")
    # rtl_power writes its last bin twice. It has one bin or an even number of them, which with
    # --crop is up to two more than its range says.
    return values if values < bins + 0.5 else 1 if values <= 2 else values - values % 2


def _centers(count: int, low_hz: float, high_hz: float, step_hz: float, samples: float) -> Floats:
    """An FFT has a bin at the tuned frequency, so its first is centred on "Hz low"."""
    span_hz = high_hz - low_hz
    step_hz = span_hz / count if abs(span_hz / count - step_hz) <= 0.005 else step_hz
    # But a hop's only bin spans it, and so does the quarter of its FFT that hackrf_sweep keeps.
    fills = count == 1 or (span_hz == 5e6 and samples == 4 * count and count % 2 == 1)
    return np.arange(float(count)) * step_hz + (low_hz + high_hz - (count - fills) * step_hz) / 2


def read(sample: list[Row], rows: Iterator[Row]) -> Survey | None:
    if all(map(_in_other_units, sample[-3:])):
        raise SurveyError(f"line {sample[-1].line} gives its frequencies in another unit; use Hz")
    shapes = [(row, bins) for row in sample[-20:] if (bins := _bins(*fields(row)))]
    if not shapes or shapes[-1][0] not in sample[-3:]:
        return None
    counts, tunings = dict[int, int](), dict[tuple[str, ...], Floats]()

    def hop(row: Row) -> Hop | None:
        cells = row.labels()
        if len(cells) <= LABELS or (centers_hz := tunings.get(key := tuple(cells[2:5]))) is None:
            if not (bins := _bins(*(found := fields(row)))):
                return None
            if round(bins) not in counts:
                alike = [other for other, theirs in shapes if round(theirs) == round(bins)]
                counts[round(bins)] = _count([row, *alike], bins, found[2])
            centers_hz = tunings[key] = _centers(counts[round(bins)], *found)
        levels = row.levels(LABELS, len(centers_hz), spare=1) if number(cells[5]) != 0 else None
        return Hop(row.line, (cells[0], cells[1]), centers_hz.item(0), centers_hz, levels)

    return join(records(rows, hop, _FORM), fields(shapes[0][0])[2])
