"""Reads a table with a sweep in each row: zeros and ones, or levels in dB."""

import itertools
import math
import re
from collections.abc import Iterator
from statistics import multimode

import numpy as np

from receiver.frontends.surveys.rows import Row, SurveyError, filled, number, numbers
from receiver.frontends.surveys.sweeps import HEAD_CELLS, ROW_CELLS, Survey, Sweep
from receiver.notices import notice

_LABEL_NAME = re.compile(
    r"(index|idx|id|row|slot|sweep|step|t|time|timestamp|date|datetime|epoch|unnamed)(?![a-z0-9]).*"
)
_FREQUENCY_NAME = re.compile(r"freq(uency)?([ _(\[]+[kmg]?hz.?)?")
# Numbers above this are no levels.
_LEAST_HZ = 1000
_LEAST_RISING_ROWS = 10


def _count_numbers(row: Row) -> int:
    return sum(bool(cell.strip()) and number(cell) is not None for cell in row.cells[:1000])


def _is_label(name: str, cells: list[str]) -> bool:
    """Whether a column counts or dates the rows."""
    if _LABEL_NAME.fullmatch(name):
        return True
    if not any(cell.strip() for cell in cells):
        return not name
    found = [value for value in map(number, cells) if value is not None]
    if 2 * len(found) < len(cells):
        return True
    found = [value for value in found if math.isfinite(value)]
    if found and min(found) > _LEAST_HZ:
        return True
    if len(found) < 3 or found[0] < 0:
        return False
    steps = {later - earlier for earlier, later in itertools.pairwise(found)}
    rising = min(steps) > 0 and len(found) >= _LEAST_RISING_ROWS
    return steps == {1} or rising


def _numbered_heading(row: Row, labels: int, width: int) -> list[float] | None:
    """The row's numbers, if they name the columns: 0, 1, 2 and so on, or frequencies."""
    values = [number(cell) for cell in row.cells[labels:width]]
    found = [value for value in values if value is not None and 0 <= value < 1e12]
    steps = np.diff(found)
    if not found or len(found) < width - labels or (steps <= 0).any():
        return None
    even = len(found) > 2 and steps.max() < 1.1 * steps.min()
    unlabelled = labels and not "".join(row.cells[:labels]).strip() and found == [0, 1]
    return found if even or unlabelled or found[0] > _LEAST_HZ else None


def _sweep(row: Row, labels: int, width: int) -> Sweep:
    if filled(row.cells) > width or (len(row.cells) < width and not row.open_ended):
        raise SurveyError(
            f"line {row.line} has {filled(row.cells)} cells where the table has {width}; "
            "correct or remove it"
        )
    if labels and row.cells[0].strip().lower() in ("total", "sum", "mean", "average"):
        raise SurveyError(f"line {row.line} sums up the table and is no sweep; remove it")
    return Sweep(row.line, numbers(row, labels, width - labels))


def read_table(sample: list[Row], others: Iterator[Row]) -> Survey:
    counts = list(map(_count_numbers, sample))
    if not any(counts):
        raise SurveyError("holds no rows of numbers; give a survey log or a table")
    usual = max(multimode(count for count in counts if count))
    start = next(i for i, count in enumerate(counts) if 2 * count > usual)
    body = sample[start:]
    heading = sample[start - 1].cells if start else []
    width = max(multimode(len(row.cells) for row in body))
    if len(heading) == width - 1:
        # R leaves out the name of the column of row names.
        heading = ["", *heading] if heading and heading[-1].strip() else [*heading, ""]
    names = [name.strip().lower() for name in heading] if len(heading) == width else [""] * width
    width = min(width, max(filled(names), *(filled(row.cells) for row in body)))

    # The first row may yet turn out to be a heading, of a label and then numbers.
    if _LABEL_NAME.fullmatch(corner := body[0].cells[0].strip().lower()):
        names[0] = corner
    columns = itertools.zip_longest(*(row.cells for row in body[1:] or body), fillvalue="")
    labels = 0
    while labels < width and _is_label(names[labels], list(next(columns, ()))):
        labels += 1
    if labels == width:
        raise SurveyError(f"line {body[0].line} holds no levels; give a sweep in each row")
    if labels and _lists_bins(names[0], body, width):
        raise SurveyError(
            f"line {body[0].line} is neither a sweep nor a row of date, time, Hz low, Hz high, "
            "Hz step, samples and levels; save the survey in rtl_power's format"
        )

    centers_hz = bin_hz = None
    if len(body) > 1 and (named := _numbered_heading(body[0], labels, width)):
        notice(f"line {body.pop(0).line} of the survey is taken as the heading of its columns")
        if named[0] > _LEAST_HZ and len(named) > 1:
            centers_hz = np.array(named)
            bin_hz = float(np.median(np.diff(centers_hz)))
    sweeps = (_sweep(row, labels, width) for row in itertools.chain(body, others))
    ahead = HEAD_CELLS // (width + ROW_CELLS) + 1
    head = list(itertools.islice(sweeps, ahead))
    return Survey(head, sweeps if len(head) == ahead else None, centers_hz, bin_hz)


def _lists_bins(name: str, body: list[Row], width: int) -> bool:
    """Whether rows are frequencies rather than sweeps, or belong to a log that has lost columns."""
    large = [(number(cell) or 0) > _LEAST_HZ for cell in body[-1].cells[:5]]
    undated = large[0] and width == 2 and not _LABEL_NAME.fullmatch(name)
    return bool(_FREQUENCY_NAME.fullmatch(name)) or undated or sum(large) > 1
