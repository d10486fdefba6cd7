"""Cuts a survey's text into rows of cells, and reads cells as numbers."""

import csv
import functools
import itertools
import math
import re
import zlib
from collections.abc import Iterator
from typing import NamedTuple, TextIO

import msgspec
import numpy as np

from policy.interfaces import Floats
from receiver.errors import InputError
from receiver.notices import notice

MOST_BINS = 1 << 22
_LONGEST_LINE = 1 << 25
# The separator and the table's shape are judged on the first rows.
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 1 << 19
_GLANCE_CHARACTERS = 400
# In order of preference; None is any white space.
_SEPARATORS = (";", "\t", "|", ",", None)
_BLANK = " \t\n\0\x1a\N{NO-BREAK SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"
# What C libraries, data frames and spreadsheets write where there is no number.
_NO_NUMBER = re.compile(
    r"|-+|\?|n/?a|null|none|[-+]?nan\(\w*\)|[-+]?1\.#\w*|=-?(inf|nan)|#[a-z/0]+[!?]|#n/a|#nv|err:\d+"
)
_decode_plain = msgspec.json.Decoder(list[float]).decode
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


class SurveyError(InputError):
    """Its message continues from the file's name."""


class Row(NamedTuple):
    line: int
    cells: list[str]
    #: Whether the file ends in this row without a line break, so that it may have been cut.
    open_ended: bool


def number(cell: str) -> float | None:
    """NaN for a cell that marks a missing number, None for any other text."""
    try:
        return float(cell)
    except ValueError:
        return _odd_number(cell)


@functools.lru_cache(maxsize=1024)
def _odd_number(cell: str) -> float | None:
    text = cell.strip(_BLANK).lower().replace(",", ".").replace("\N{MINUS SIGN}", "-")
    if _NO_NUMBER.fullmatch(text):
        return math.nan
    try:
        return float(text)
    except ValueError:
        return _TRUTH_VALUES.get(text)


def filled(cells: list[str]) -> int:
    """How many cells there are, without the empty ones that a spreadsheet pads a row with."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def numbers(row: Row, first: int, count: int) -> Floats:
    """`count` cells from `first` on. What is cut off at the end of the file is NaN."""
    cells = row.cells[first : first + count]
    ends_here = row.open_ended and first < len(row.cells) <= first + count
    if ends_here and (len(cells) < count or _lost_digits(cells)):
        cells.pop()
        notice(f"the survey seems cut off in line {row.line:,}, so that line's end is unknown")
    cells += ["nan"] * (count - len(cells))
    try:
        # Plain numbers are JSON, which msgspec reads four times as fast as float does.
        if len(plain := _decode_plain(f"[{','.join(cells)}]")) == count:
            return np.fromiter(plain, np.float64, count)
    except msgspec.DecodeError:
        pass
    values = list(map(number, cells))
    if None in values:
        column = values.index(None)
        raise SurveyError(
            f"line {row.line}, column {first + column + 1}: {cells[column].strip()!r:.40} "
            "is not a number; correct it, or write nan"
        )
    return np.array(values, np.float64)


def _lost_digits(cells: list[str]) -> bool:
    *others, last = (len(cell.strip().replace(",", ".").partition(".")[2]) for cell in cells[-20:])
    if number(cells[-1]) is None or last < min(others, default=0):
        return True
    # Cut to 4, a level of 45 would pass for idle. A negative level that is cut can only rise.
    widths = [len(cell.strip()) for cell in cells[-20:] if cell.strip().isdigit()]
    return cells[-1].strip().isdigit() and widths[-1] < max(widths)


def _split(text: str, separator: str | None) -> list[str]:
    if '"' in text:
        text = text if separator else " ".join(text.split())
        return next(csv.reader([text], delimiter=separator or " ", skipinitialspace=True))
    if separator == ",":
        return text.split(",")
    return text.replace(",", ".").split(separator)


def _lines(file: TextIO) -> Iterator[tuple[int, str]]:
    for line in itertools.count(1):
        try:
            text = file.readline(_LONGEST_LINE + 1)
        except EOFError:
            notice(f"the compressed survey is cut off in line {line:,}; it is replayed up to there")
            return
        except (OSError, zlib.error) as error:
            raise SurveyError(f"cannot be read at line {line}: {error}") from None
        if not text:
            return
        if len(text) > _LONGEST_LINE or (len(text) > MOST_BINS and _cells_in(text) > MOST_BINS + 8):
            raise SurveyError(
                f"line {line} is over the limit of {_LONGEST_LINE:,} characters "
                f"or {MOST_BINS:,} cells; survey with wider bins"
            )
        content = text.strip(_BLANK + ',;|"')
        if "\0" in content:
            raise SurveyError(f"line {line} is not UTF-8 text; save the file as CSV in UTF-8")
        if content and (content[0] != "#" or _NO_NUMBER.fullmatch(_first_word(content))):
            yield line, text


def _cells_in(text: str) -> int:
    return max(text.count(separator or " ") for separator in _SEPARATORS)


def _first_word(text: str) -> str:
    return re.split(r'[\s,;|"]', text, maxsplit=1)[0].lower()


def _fit(texts: list[str], separator: str | None) -> int:
    """Rises with the cells that are numbers, and falls with the others in their lines."""
    fit = 0
    for text in texts:
        cells = [cell for cell in _split(text[:_GLANCE_CHARACTERS], separator) if cell.strip()]
        found = sum(number(cell) is not None for cell in cells)
        fit += max(found, 4 * found - len(cells))
    return fit


def read_rows(file: TextIO) -> tuple[list[Row], Iterator[Row]]:
    """The first rows, and the others. Empty rows and comments are left out."""
    lines, sample, size = _lines(file), [], 0
    for line, text in lines:
        sample.append((line, text))
        size += len(text)
        enough = (size > _SAMPLE_CHARACTERS and len(sample) > 8) or size > _LONGEST_LINE // 2
        if enough or len(sample) == _SAMPLE_ROWS:
            break
    fits = {s: _fit([text for _, text in sample[-20:]], s) for s in _SEPARATORS}
    separator = max(fits, key=fits.__getitem__) if any(fits.values()) else ","

    def row(line: int, text: str) -> Row:
        try:
            cells = _split(text.strip("\n\0\x1a\N{ZERO WIDTH NO-BREAK SPACE}"), separator)
        except csv.Error:
            raise SurveyError(f"line {line} has a quote that is never closed; remove it") from None
        return Row(line, cells, text[-1] != "\n")

    return list(itertools.starmap(row, sample)), itertools.starmap(row, lines)
