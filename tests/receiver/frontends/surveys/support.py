"""Surveys whose occupancy is known."""

import gzip
import re
from contextlib import closing
from types import SimpleNamespace

import numpy as np

from receiver import Settings
from receiver.frontends.surveys.layouts import read_survey
from receiver.frontends.surveys.replay import Replay
from receiver.frontends.surveys.stamps import Calendar

NAN = np.nan

# Three sweeps of four hops of four bins.
BUSY = (np.arange(48).reshape(3, 16) % 5 == 0).astype(float)


def hop(time, number, cells, repeat=False):
    low_hz = 100_000_000 + number * 2_560_000
    cells = [
        f"{-10.25 if cell else -40.75}" if not isinstance(cell, str) else cell for cell in cells
    ]
    start = f"2001-09-09, 01:46:{time}, {low_hz}, {low_hz + 2_560_000}, 640000.00, 16"
    return ", ".join([start, *cells, *cells[-1:] * repeat]) + "\n"


def log(busy=BUSY, order=range(4), repeat=False, time=lambda sweep, place: 40 + sweep):
    return [
        hop(time(sweep, place), number, row[4 * number : 4 * number + 4], repeat)
        for sweep, row in enumerate(busy)
        for place, number in enumerate(order)
    ]


def table(busy=BUSY):
    lines = [",".join(["index", *(f"channel{i}" for i in range(busy.shape[1]))])]
    lines += [",".join(map(str, [i + 1, *row.astype(int)])) for i, row in enumerate(busy)]
    return "\n".join(lines) + "\n"


def occupancy(path, **options):
    with closing(Replay(Settings(source=path, **options))) as replay:
        return np.array(list(replay))


def assert_reads(path, expected, **options):
    np.testing.assert_array_equal(occupancy(path, **options), expected, strict=True)


def unknown(*cells):
    expected = BUSY.copy()
    for place in cells:
        expected[place] = NAN
    return expected


def quoted(text):
    return re.sub(r"[^,\n]+", lambda cell: f'"{cell[0].strip()}"', text)


RESAVED = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n  \n,,,\n"),
    "spaces": lambda text: text.replace(",", " ,  ").replace("\n", " \n "),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "blanks": lambda text: text.replace(",", " "),
    "semicolons": lambda text: "sep=;\n" + text.replace(",", ";").replace(".", ","),
    "quotes": quoted,
    "quoted decimal commas": lambda text: quoted(text).replace(".", ","),
    "title": lambda text: "Roof survey, 2001\nGain, 20\n# 1, 2, 3\n" + text,
    "padding": lambda text: text.replace("\n", ",,\n"),
    "no last line break": lambda text: text.rstrip(),
    "minus signs": lambda text: re.sub(r"(?<!\d)-", "\N{MINUS SIGN}", text),
}

MATRIX = "-90.5,-50.5,-90.5,-90.5\n-50.5,-90.5,-90.5,-90.5\n" * 6


def read(path):
    """What the readers make of a file, with its sweeps' values and times as arrays."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        survey = read_survey(file)
        sweeps = [*survey.head, *(survey.rest or ())]
    calendar = Calendar(survey.head)
    return SimpleNamespace(
        values=np.array([sweep.values for sweep in sweeps]),
        centers_hz=survey.centers_hz,
        bin_hz=survey.bin_hz,
        times_ns=[sweep.stamp and calendar.time_ns(sweep) for sweep in sweeps],
    )
