"""Reads a table with a sweep in each row: zeros and ones, or levels in dB."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import multimode

import numpy as np

from receiver.frontends.surveys.rows import Row, SurveyError, filled, number, numbers
from receiver.frontends.surveys.sweeps import HEAD_CELLS, ROW_CELLS, Survey, Sweep
from receiver.notices import notice

_LABEL_NAME = re.compile(
    r"(index|idx|id|row|slot|sweep|step|t|time|timestamp|date|datetime|epoch|unnamed)(?![a-z0-9]).*"
)
_FREQUENCY_NAME = re.compile(r"freq\D*|\D*hz[)\]]?")
_STAMP = re.compile(r"(\d{4}-\d\d-\d\d)(?:T| +)(\d\d:\d\d:\d\d\S*(?: [AP]M)?)")
# Numbers above this are no levels.
_LEAST_HZ = 1000
_LEAST_RISING_ROWS = 10


def _count_numbers(row: Row) -> int:
    return sum(bool(cell.strip(" -")) and number(cell) is not None for cell in row.cells[:1000])


def _is_sparse_sweep(row: Row, below: Row) -> bool:
    """Whether a row with few numbers is a sweep with empty cells, rather than a title."""
    worded = any(number(cell) is None and not cell.strip()[:1].isdigit() for cell in row.cells)
    return len(row.cells) == len(below.cells) and not worded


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


@dataclass(frozen=True, slots=True)
class _Columns:
    """The values lie from `first` to before `end`; the other columns label the rows."""

    first: int
    end: int
    width: int
    dated: bool = False

    def stamp(self, row: Row) -> tuple[str, str] | None:
        found = _STAMP.search(" ".join(row.cells[: self.first] + row.cells[self.end :]))
        return (found[1], found[2]) if found else None

    def sweep(self, row: Row) -> Sweep:
        cells = row.cells
        if filled(cells) > self.width or (len(cells) < self.end and not row.open_ended):
            raise SurveyError(
                f"line {row.line} has {filled(cells)} cells where the table has {self.width}; "
                "correct or remove it"
            )
        if cells[0].strip().lower() in ("total", "sum", "mean", "average"):
            raise SurveyError(f"line {row.line} sums up the table and is no sweep; remove it")
        values = numbers(row, self.first, self.end - self.first)
        return Sweep(row.line, values, self.stamp(row) if self.dated else None)


def _names(above: list[Row], width: int) -> list[str]:
    """The columns' names, from the fullest of the rows above the data."""
    heading = max((row.cells for row in above), key=lambda cells: len(set(cells)), default=[])
    if heading and len(heading) == width - 1:
        # R leaves out the name of the column of row names.
        heading = ["", *heading] if heading[-1].strip() else [*heading, ""]
    return [name.strip().lower() for name in heading] if len(heading) == width else [""] * width


def _find_columns(above: list[Row], body: list[Row]) -> _Columns:
    names = _names(above, max(multimode(len(row.cells) for row in body)))
    width = min(len(names), max(filled(names), *(filled(row.cells) for row in body)))
    # The first row may yet turn out to be a heading, of a label and then numbers.
    if _LABEL_NAME.fullmatch(corner := body[0].cells[0].strip().lower()):
        names[0] = corner

    def is_label(column: int) -> bool:
        rows = [row for row in body[1:] or body if len(row.cells) > column]
        return _is_label(names[column], [row.cells[column] for row in rows])

    first = next((column for column in range(width) if not is_label(column)), width)
    if first == width or _lists_bins(names, body, first, width):
        raise SurveyError(
            f"line {body[0].line} is neither a sweep nor a row of date, time, Hz low, Hz high, "
            "Hz step, samples and levels; save the survey in rtl_power's format"
        )
    end = width
    while names[end - 1] and is_label(end - 1):
        end -= 1
        notice(f"the survey's column {names[end]!r:.40} is not taken as a channel")
    columns = _Columns(first, end, width)
    dated = any(map(columns.stamp, body[:2]))
    timed = any(re.match("time|date|epoch", name) for name in names[:first])
    if not dated and (timed or ":" in "".join(body[-1].cells[:first])):
        notice("the table's times are not like 2024-01-31 18:30:00, so its slots are spaced evenly")
    return replace(columns, dated=dated)


def read_table(sample: list[Row], others: Iterator[Row]) -> Survey:
    counts = list(map(_count_numbers, sample))
    if not any(counts):
        like = f", only ones like {','.join(sample[-1].cells[:9])!r:.60}" if sample else ""
        raise SurveyError(f"holds no rows of plain numbers{like}; give a survey log or a table")
    usual = max(multimode(count for count in counts if count))
    start = next(i for i, count in enumerate(counts) if 2 * count > usual)
    while start and counts[start - 1] and _is_sparse_sweep(sample[start - 1], sample[start]):
        start -= 1
    body = sample[start:]
    columns = _find_columns(sample[:start], body)

    centers_hz = bin_hz = None
    if len(body) > 1 and (named := _numbered_heading(body[0], columns.first, columns.end)):
        notice(f"line {body.pop(0).line} of the survey is taken as the heading of its columns")
        if named[0] > _LEAST_HZ and len(named) > 1:
            centers_hz = np.array(named)
            bin_hz = float(np.median(np.diff(centers_hz)))
    rows = itertools.chain(body, others)
    # A last row that is cut off within its labels is no sweep.
    sweeps = (columns.sweep(r) for r in rows if len(r.cells) > columns.first or not r.open_ended)
    ahead = HEAD_CELLS // (columns.width + ROW_CELLS) + 1
    head = list(itertools.islice(sweeps, ahead))
    if not head:
        raise SurveyError("holds a heading and no sweeps; give a survey log or a table")
    return Survey(head, sweeps if len(head) == ahead else None, centers_hz, bin_hz)


def _lists_bins(names: list[str], body: list[Row], labels: int, width: int) -> bool:
    """Whether rows are frequencies rather than sweeps, or belong to a log that has lost columns."""
    if any(map(_FREQUENCY_NAME.fullmatch, names)):
        return True
    if not labels:
        return False
    large = [(number(cell) or 0) > _LEAST_HZ for cell in body[-1].cells[:5]]
    undated = large[0] and width == 2 and not _LABEL_NAME.fullmatch(names[0])
    return undated or sum(large) > 1
