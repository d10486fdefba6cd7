"""What every kind of survey is read into."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from policy.interfaces import Floats

# The layout, the threshold and the pace come from this many cells, which are read ahead.
HEAD_CELLS = 1 << 21
# What a row costs beyond its cells, so that narrow files do not read further ahead.
ROW_CELLS = 32


class Sweep(NamedTuple):
    line: int
    values: Floats
    #: The date and the time, as written.
    stamp: tuple[str, str] | None = None


@dataclass(frozen=True, slots=True)
class Survey:
    head: list[Sweep]
    #: None where the head is the whole file.
    rest: Iterator[Sweep] | None
    #: Each value's centre, in any order, and a bin's width.
    centers_hz: Floats | None = None
    bin_hz: float | None = None
    #: Whether it is a log, whose values are always levels, rather than a table.
    logged: bool = False
