"""Channel plans as people type them: ranges cut into channels, presets, and an ignore list."""

import itertools
import math
import re
from typing import NamedTuple

from receiver.errors import suggestion
from receiver.settings import parsing

MOST_CHANNELS = 1 << 16
PRESETS = {
    "fm": "87.45M:108.05M:100k",
    "fm-us": "88M:108M:200k",
    "airband": "117.9875M:136.9875M:25k",
    "2m": "143.99375M:146.00625M:12.5k",
    "ism433": "433.05M:434.79M:60k",
    "pmr446": "446M:446.2M:12.5k",
    "srd868": "863M:870M:100k",
    "ism915": "902M:928M:200k",
    "ble": "2401M:2481M:2M",
    "zigbee": "2402.5M:2482.5M:5M",
}
#: Edges this close are the same; decimal fractions of a megahertz are not exact in binary.
ROUNDING_HZ = 1e-2
_hertz = parsing.frequency(0)


class Range(NamedTuple):
    low_hz: float
    high_hz: float
    width_hz: float

    @property
    def channels(self) -> int:
        """The last one may reach past `high_hz`, so that the whole range is watched."""
        return max(1, math.ceil((self.high_hz - self.low_hz - ROUNDING_HZ) / self.width_hz))

    @property
    def end_hz(self) -> float:
        return self.low_hz + self.channels * self.width_hz


def _items(value: object) -> list[str]:
    """Those of a list, of repeated flags, or of text with commas."""
    joined = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    items = [item.strip() for item in joined.split(",") if item.strip()]
    if not items:
        raise ValueError("must not be empty")
    return items


def _edges(low: str, high: str) -> tuple[float, float]:
    low_hz, high_hz = _hertz(low), _hertz(high)
    if low_hz >= high_hz:
        raise ValueError("must give the lower frequency first")
    if 0 < low_hz < 1e4 <= high_hz / 1e3 and not re.search("[a-z]", low.lower()):
        raise ValueError("needs a unit on each frequency, like 863M:870M")
    return low_hz, high_hz


def _range(item: str) -> Range:
    parts = PRESETS.get(item.lower(), item).split(":")
    if len(parts) != 3:
        raise ValueError(
            f"must be LO:HI:WIDTH like 863M:870M:100k{suggestion(item, PRESETS)}, "
            f"or one of {', '.join(PRESETS)}"
        )
    low_hz, high_hz = _edges(*parts[:2])
    width_hz = parsing.frequency(1)(parts[2])
    if width_hz > high_hz - low_hz + ROUNDING_HZ:
        raise ValueError("has channels wider than their range; give LO:HI:WIDTH, each with a unit")
    return Range(low_hz, high_hz, width_hz)


def ranges(band: str) -> list[Range]:
    """In rising frequency."""
    return sorted(map(_range, _items(band)))


def parse_band(value: object) -> str:
    band = ",".join(_items(value))
    parts = ranges(band)
    if (channels := sum(part.channels for part in parts)) > MOST_CHANNELS:
        raise ValueError(f"has {channels:,} channels, over the limit of {MOST_CHANNELS:,}")
    for lower, upper in itertools.pairwise(parts):
        if lower.end_hz > upper.low_hz + ROUNDING_HZ:
            raise ValueError(f"has ranges that overlap at {upper.low_hz / 1e6:.10g} MHz")
    return band


def ignored_spans(ignore: str) -> list[tuple[float, float]]:
    """A lone frequency is a span of no width."""
    spans = []
    for item in _items(ignore):
        low, colon, high = item.partition(":")
        spans.append(_edges(low, high) if colon else (_hertz(low), _hertz(low)))
    return spans


def parse_ignore(value: object) -> str:
    ignore = ",".join(_items(value))
    ignored_spans(ignore)
    return ignore
