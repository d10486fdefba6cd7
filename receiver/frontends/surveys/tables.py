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
    return min(found, default=0) > _LEAST_HZ or _counts(cells)


def _counts(cells: list[str]) -> bool:
    """Whether a column goes up in ones, or keeps rising. A clock may tick slower than the rows."""
    found = [value for value in map(number, cells) if value is not None and math.isfinite(value)]
    if len(set(found)) < 3 or found[0] < 0:
        return False
    steps = {later - earlier for earlier, later in itertools.pairwise(found)}
    rising = min(steps) > 0 or steps == {0, 1}
    return steps == {1} or (rising and len(found) >= _LEAST_RISING_ROWS)


def _numbered_heading(body: list[Row], labels: int, width: int) -> list[float] | None:
    """The first row's numbers, if they name the columns: channel numbers or frequencies."""
    row, *below = body
    values = [number(cell) for cell in row.cells[labels:width]]
    found = [value for value in values if value is not None and abs(value) < 1e12]
    steps = np.diff(found)
    if not found or len(found) < width - labels:
        return None
    rising, falling = (steps > 0).all(), (steps < 0).all()
    even = len(found) > 2 and rising and steps.max() < 1.1 * steps.min()
    if rising and found[0] >= 0:
        unlabelled = labels and not "".join(row.cells[:labels]).strip() and found == [0, 1]
        if even or unlabelled or found[0] > _LEAST_HZ:
            return found
    # Any other names show by their order, and by standing over levels that are nearly all negative.
    offsets = even and found[0] < 0 < found[-1] and abs(found[0] + found[-1]) < 1.1 * steps[0]
    if len(found) > 1 and (((rising or falling) and min(found) >= 0) or offsets):
        levels = [number(cell) or 0 for other in below for cell in other.cells[labels:width][:1000]]
        if 10 * sum(level < 0 for level in levels) > 9 * sum(map(math.isfinite, levels)):
            return found
    return None


def _splits_decimals(head: list[Sweep]) -> bool:
    """Whether cells are the halves of levels: -90,5 written between commas."""
    halves = head[0].values.size >= 4 and head[0].values.size % 2 == 0
    return halves and all(
        (v == v.round()).all() and (v[::2] < 0).all() and (v[1::2] >= 0).all()
        for v in (sweep.values for sweep in head[:-1] or head)
    )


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

    def cells_in(column: int, rows: list[Row]) -> list[str]:
        return [row.cells[column] for row in rows if len(row.cells) > column]

    def is_label(column: int) -> bool:
        below = cells_in(column, body[1:] or body)
        return _is_label(names[column], below) or _counts(cells_in(column, body))

    first = next((column for column in range(width) if not is_label(column)), width)
    if first == width or _lists_bins(names, body, first, width):
        raise SurveyError(
            f"line {body[0].line} is neither a sweep nor a row of date, time, Hz low, Hz high, "
            "Hz step, samples and levels; save the survey in rtl_power's format"
        )
    end = width
    while (names[end - 1] or _counts(cells_in(end - 1, body[1:]))) and is_label(end - 1):
        end -= 1
    for column in (*range(first), *range(end, width)):
        if not _LABEL_NAME.fullmatch(names[column]):
            name = f"{names[column]!r:.40}" if names[column] else column + 1
            notice(f"the survey's column {name} is not taken as a channel")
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
    if lines := [row.line for row, count in zip(sample[:start], counts, strict=False) if count]:
        notice(f"the numbers up to line {lines[-1]} of the survey are taken as part of its title")
    columns = _find_columns(sample[:start], body)

    centers_hz = bin_hz = None
    if len(body) > 1 and (named := _numbered_heading(body, columns.first, columns.end)):
        notice(f"line {body.pop(0).line} of the survey is taken as the heading of its columns")
        if min(named) > _LEAST_HZ and len(named) > 1:
            centers_hz = np.array(named)
            bin_hz = float(np.median(np.abs(np.diff(centers_hz))))
    rows = itertools.chain(body, others)
    # A last row that is cut off within its labels is no sweep.
    sweeps = (columns.sweep(r) for r in rows if len(r.cells) > columns.first or not r.open_ended)
    ahead = HEAD_CELLS // (columns.width + ROW_CELLS) + 1
    head = list(itertools.islice(sweeps, ahead))
    if not head:
        raise SurveyError("holds a heading and no sweeps; give a survey log or a table")
    if _splits_decimals(head):
        raise SurveyError(
            "seems to have commas both within and between its numbers; "
            "save it with decimal points, or with semicolons between cells"
        )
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
