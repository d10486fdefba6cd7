"""Cuts a survey's text into rows of cells, and reads cells as numbers."""

import csv
import functools
import math
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, starmap
from typing import TextIO, TypeVar

import msgspec
import numpy as np

from policy.interfaces import Floats
from receiver.errors import InputError
from receiver.notices import notice

MOST_BINS = 1 << 22
_LONGEST_LINE = 1 << 25
# The separator and the layout are judged on the first rows: this many, or fewer if they are long.
_SAMPLE_ROWS = 200
# A row's labels lie within this many characters.
_GLANCE = 200
# By separator, in order of preference.
_DIALECTS = {s: csv.reader((), delimiter=s, skipinitialspace=True).dialect for s in ";\t|, "}
_MARKS = "\n\0\x1a\N{ZERO WIDTH NO-BREAK SPACE}"
_PADDING = _MARKS + ' \t,;|"\N{NO-BREAK SPACE}'
# What C libraries, data frames and spreadsheets write where there is no number.
_SHEET_ERROR = re.compile(r"(?i)#[a-z/0]+[!?]|#n/a\b|#nv\b|err:\d+")
_NO_NUMBER = re.compile(r"|-+|\?|n/?a|null|none|[-+]?nan\(\w*\)|[-+]?1\.#\w*|=-?(inf|nan)")
_SPLIT_DECIMALS = re.compile(r"(-\d+,\d+, *|^[\d,e+ ]*)-\d+,\d+[, ]*$")
_decode = msgspec.json.Decoder(list[float]).decode
_T = TypeVar("_T")


class SurveyError(InputError):
    """Its message continues from the file's name."""


@functools.lru_cache(maxsize=1 << 14)
def number(cell: str) -> float | None:
    """NaN for a cell that marks a missing number, None for any other text."""
    try:
        return float(text := cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        text = text.strip().lower()
    missing = _NO_NUMBER.fullmatch(text) or _SHEET_ERROR.fullmatch(text)
    return math.nan if missing else {"true": 1.0, "false": 0.0}.get(text)


def count_numbers(cells: list[str]) -> int:
    return sum(bool(cell.strip(" -")) and number(cell) is not None for cell in cells[:1000])


def filled(cells: list[str]) -> int:
    """How many cells there are, without the empty ones that a spreadsheet pads a row with."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1].strip()), 0)


def _lost_digits(cells: list[str]) -> bool:
    *others, last = (len(cell.strip().replace(",", ".").partition(".")[2]) for cell in cells[-20:])
    # Cut to 4, a level of 45 would pass for idle. A negative level that is cut can only rise.
    widths = [len(cell.strip()) for cell in cells[-20:] if cell.strip().isdigit()]
    narrow = cells[-1].strip().isdigit() and widths[-1] < max(widths)
    return narrow or number(cells[-1]) is None or last < min(others, default=0)


@dataclass
class Row:
    line: int
    text: str
    separator: str
    #: Whether the file ends in this row without a line break, so that it may have been cut.
    open_ended: bool
    #: The comment lines just above it.
    comments: str

    @functools.cached_property
    def cells(self) -> list[str]:
        return self.labels(None)

    def labels(self, end: int | None = _GLANCE) -> list[str]:
        """The cells at the row's start."""
        try:
            return next(csv.reader((self.text[:end],), _DIALECTS[self.separator]))
        except csv.Error as error:
            raise SurveyError(f"line {self.line}: {error}; correct or remove it") from None

    def levels(self, first: int, count: int, spare: int = 0) -> Floats | None:
        """`count` cells from `first` on, before at most `spare` others. None for a short row."""
        text, mark = self.text, self.separator
        if '"' in text:
            text, mark = "\n".join(self.labels(None)).replace(",", "."), "\n"
        try:
            # Plain numbers are JSON, which msgspec reads much faster than csv and float do.
            tail = text.rstrip(_PADDING).split(mark, first)[first].replace(mark, ",")
            if count <= len(plain := _decode(f"[{tail}]")) <= count + spare and not self.open_ended:
                return np.fromiter(plain, np.float64, count)
        except (msgspec.DecodeError, IndexError):
            pass
        if filled(self.cells) > first + count + spare:
            raise self.misfit(first + count + spare)
        cells = self.cells[first : first + count]
        if len(cells) < count and not self.open_ended:
            return None
        ends_here = self.open_ended and first < len(self.cells) <= first + count
        if ends_here and (len(cells) < count or _lost_digits(cells)):
            cells.pop()
            notice(f"the survey seems cut off in line {self.line:,}, so that line's end is unknown")
        if None in (values := list(map(number, cells))):
            column = first + values.index(None)
            found = f"line {self.line}, column {column + 1}: {self.cells[column].strip()!r:.40}"
            raise SurveyError(f"{found} is not a number; correct it, or write nan")
        return np.array(values + [math.nan] * (count - len(values)), np.float64)

    def misfit(self, width: int) -> SurveyError:
        found = f"line {self.line} has {filled(self.cells):,} cells where {width:,} belong"
        return SurveyError(f"{found}; correct it, and keep decimal commas apart from separators")


def records(rows: Iterable[Row], parse: Callable[[Row], _T | None], form: str) -> Iterator[_T]:
    """What `parse` makes of each row below the titles, which files that were joined repeat."""
    titles, started = set(), False
    for row in rows:
        if (record := parse(row)) is not None:
            started = True
            yield record
        elif not started and 2 * count_numbers(row.labels()) <= max(2, filled(row.labels())):
            titles.add(row.text)
        elif row.text not in titles and not row.open_ended:
            raise SurveyError(f"line {row.line} is not {form}; correct or remove it")
    if not started:
        raise SurveyError(f"has no line that is {form}; export it again")


def _lines(file: TextIO) -> Iterator[tuple[int, str, str]]:
    """The number, the text and the comments of each line that is neither empty nor a comment."""
    line, comments = 0, ""
    try:
        for line, text in enumerate(iter(functools.partial(file.readline, _LONGEST_LINE), ""), 1):
            wide = len(text) > MOST_BINS and max(map(text.count, _DIALECTS)) > MOST_BINS + 8
            if wide or len(text) == _LONGEST_LINE:
                raise SurveyError(f"line {line} is over the limit of {MOST_BINS:,} cells or 32 MB")
            if "\0" in (content := text.strip(_PADDING)):
                raise SurveyError(f"line {line} is not UTF-8 text; save the file as CSV in UTF-8")
            if content[:1] == "#" and not _SHEET_ERROR.match(content):
                comments = f"{comments}\n{content}"[-1000:]
            elif content:
                yield line, text, comments
                comments = ""
    except EOFError:
        notice(f"the compressed survey is cut off after line {line:,}; it is replayed up to there")
    except (OSError, zlib.error) as error:
        raise SurveyError(f"cannot be read after line {line}: {error}") from None


def _row(separator: str, line: int, text: str, comments: str) -> Row:
    content = text if separator == "," else text.replace(",", ".")
    if separator == " " and (text[0] == " " or "  " in text or "\t" in text):
        content = " ".join(content.split())
    return Row(line, content.strip(_MARKS), separator, text[-1] != "\n", comments)


def read_rows(file: TextIO) -> tuple[list[Row], Iterator[Row]]:
    """The first rows, and all rows. The separator is the one that yields the most numbers."""
    lines, first, size = _lines(file), [], 0
    for line in islice(lines, _SAMPLE_ROWS):
        first.append(line)
        if len(first) * (size := size + len(line[1])) > _LONGEST_LINE:
            break

    def fit(separator: str) -> int:
        rows = [_row(separator, 0, text[:_GLANCE], "").cells for _, text, _ in first[-20:]]
        counts = zip(map(count_numbers, rows), map(filled, rows), strict=True)
        return sum(max(found, 4 * found - cells) for found, cells in counts)

    rows = starmap(functools.partial(_row, max(_DIALECTS, key=fit)), chain(first, lines))
    sample = list(islice(rows, len(first)))
    if not any(count_numbers(row.cells) for row in sample):
        like = f", only ones like {sample[-1].text!r:.60}" if sample else ""
        raise SurveyError(f"holds no rows of plain numbers{like}; give a survey log or a table")
    if 2 * sum(bool(_SPLIT_DECIMALS.search(row.text[-50:])) for row in sample) > len(sample):
        raise SurveyError("has commas both within and between its numbers; use decimal points")
    return sample, chain(sample, rows)
