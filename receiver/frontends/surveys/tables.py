"""Reads a table with a sweep in each row: zeros and ones, or levels in dB."""

import itertools
import math
import re
from collections.abc import Iterator
from statistics import multimode

import numpy as np

from policy.interfaces import Floats
from receiver.frontends.surveys.rows import Row, SurveyError, count_numbers, filled, number
from receiver.frontends.surveys.stamps import find_stamp
from receiver.frontends.surveys.sweeps import Survey, Sweep, read_ahead
from receiver.notices import notice

LABEL_NAME = re.compile(
    r"(idx?|index|row|slot|sweep|step|t|time(stamp)?|date(time)?|epoch|unnamed)([\W_].*)?"
)
FREQUENCY_NAME = re.compile(r"freq\D*|\D*hz[)\]]?")
_TOTAL = re.compile(r"(?i)\W*(total|sum|mean|average)\b")
# Numbers above this are no levels.
_LEAST_HZ = 1000


def _counts(cells: list[str]) -> bool:
    """Whether a column goes up in ones, or keeps rising. A clock may tick slower than the rows."""
    found = [value for value in map(number, cells) if value is not None and math.isfinite(value)]
    steps = {later - earlier for earlier, later in itertools.pairwise(found)}
    rising = len(found) >= 10 and (min(steps) > 0 or steps == {0, 1})
    return len(set(found)) >= 3 and found[0] >= 0 and (steps == {1} or rising)


def _is_label(name: str, body: list[Row], column: int, leading: bool = True) -> bool:
    """Whether a column counts, dates or remarks on the rows. The first may yet be a heading."""
    cells = [row.cells[column] for row in body if len(row.cells) > column]
    below = cells[1:] or cells
    found = [value for value in map(number, below) if value is not None]
    odd = 2 * len(found) < len(below) or min(filter(math.isfinite, found), default=0) > _LEAST_HZ
    odd = odd if name else leading and (odd or not filled(below))
    return bool(LABEL_NAME.fullmatch(name) or odd or _counts(below) or _counts(cells))


def _numbered_heading(body: list[Row], first: int, end: int) -> Floats | None:
    """The first row's numbers, if they name the columns: channel numbers or frequencies."""
    named = np.array(list(map(number, body[0].cells[first:end])), np.float64)
    if len(body) < 2 or len(named) < end - first or not (np.abs(named) < 1e12).all():
        return None
    steps = np.diff(named)
    even = len(steps) > 1 and 0 < steps.max() < 1.1 * steps.min()
    unlabelled = first and not filled(body[0].cells[:first]) and named.tolist() == [0, 1]
    # Any other names show by their order, and by standing over levels that are nearly all negative.
    below = [number(cell) or 0 for row in body[1:20] for cell in row.cells[first:end][:1000]]
    apart = len(steps) and 10 * sum(v < 0 for v in below) > 9 * sum(map(math.isfinite, below))
    offsets = even and apart and abs(named[0] + named[-1]) < 1.1 * steps[0]
    numbers = named.min() > _LEAST_HZ or (named.min() >= 0 and (even or unlabelled or apart))
    return named if (offsets or numbers) and ((steps > 0).all() or (steps < 0).all()) else None


def _find_columns(above: list[Row], body: list[Row]) -> tuple[int, int, int]:
    """Where the values begin and end, and the table's width."""
    width = max(multimode(len(row.cells) for row in body))
    heading = max((row.cells for row in above), key=lambda cells: len(set(cells)), default=[])
    if heading and len(heading) == width - 1:
        # R leaves out the name of the column of row names.
        heading = ["", *heading] if heading[-1].strip() else [*heading, ""]
    names = [name.strip().lower() for name in heading] if len(heading) == width else [""] * width
    end = width = min(width, max(filled(names), *(filled(row.cells) for row in body)))
    if LABEL_NAME.fullmatch(corner := body[0].cells[0].strip().lower()):
        names[0] = corner
    first = next((i for i in range(width) if not _is_label(names[i], body, i)), width)
    # Rows that hold frequencies are no sweeps, or belong to a log that has lost columns.
    large = sum((number(cell) or 0) > _LEAST_HZ for cell in body[-1].cells[:5])
    if first == width or (first and large > 1) or any(map(FREQUENCY_NAME.fullmatch, names)):
        raise SurveyError(
            f"line {body[0].line} is no sweep, no frequency with one level, and no row of date, "
            "time, Hz low, Hz high, Hz step, samples and levels; save it in rtl_power's format"
        )
    while _is_label(names[end - 1], body, end - 1, leading=False):
        end -= 1
    for i in (*range(first), *range(end, width)):
        if not LABEL_NAME.fullmatch(names[i]):
            notice(f"the survey's column {names[i] or i + 1!r:.40} is not taken as a channel")
    timed = re.search(r"\b(time|date|epoch)|:", " ".join(names[:first] + body[-1].cells[:first]))
    if timed and not any(find_stamp(row.text) for row in body[:2]):
        notice("the table's times are not like 2024-01-31 18:30:00, so its slots are spaced evenly")
    return first, end, width


def read(sample: list[Row], rows: Iterator[Row]) -> Survey:
    counts = [count_numbers(row.cells) for row in sample]
    usual = max(multimode(filter(None, counts)))
    start = next(i for i, count in enumerate(counts) if 2 * count > usual)
    # A row with few numbers and no words is a sweep with empty cells, rather than a title.
    while start and counts[start - 1] and len(sample[start - 1].cells) == len(sample[start].cells):
        if any(number(c) is None and not c.strip()[:1].isdigit() for c in sample[start - 1].cells):
            break
        start -= 1
    if lines := [row.line for row in itertools.compress(sample[:start], counts)]:
        notice(f"the numbers up to line {lines[-1]} of the survey are taken as part of its title")
    first, end, width = _find_columns(sample[:start], body := sample[start:])
    centers_hz = bin_hz = None
    if (named := _numbered_heading(body, first, end)) is not None:
        notice(f"line {body.pop(0).line} of the survey is taken as the heading of its columns")
        if named.min() > _LEAST_HZ and len(named) > 1:
            centers_hz, bin_hz = named, float(np.median(np.abs(np.diff(named))))
    dated = any(find_stamp(row.text) for row in body[:2])

    def sweep(row: Row) -> Sweep:
        if first and _TOTAL.match(row.text):
            raise SurveyError(f"line {row.line} sums up the table and is no sweep; remove it")
        if (values := row.levels(first, end - first, width - end)) is None:
            raise row.misfit(width)
        return Sweep(row.line, values, find_stamp(row.text) if dated else None)

    rows = itertools.islice(rows, len(sample) - len(body), None)
    # A last row that is cut off within its labels is no sweep.
    head, rest = read_ahead((sweep(r) for r in rows if not r.open_ended or r.cells[first:]), width)
    if not head:
        raise SurveyError("holds a heading and no sweeps; give a survey log or a table")
    return Survey(head, rest, centers_hz, bin_hz)
