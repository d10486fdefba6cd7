"""Reads the names that rtl_433, gqrx, SDR#, URH and other programs give their recordings."""

import contextlib
import re
from dataclasses import dataclass
from datetime import datetime

from receiver.iq_files.description import utc_ns
from receiver.iq_files.formats import FORMATS, format_name

_OTHER_EXTENSIONS = {"cfile": "cf32", "fc32": "cf32", "sc16": "cs16", "sc8": "cs8"}
# URH counts the bits of I and Q together.
_OTHER_EXTENSIONS |= {"complex": "cf32", "complex16u": "cu8", "complex16s": "cs8"}
_OTHER_EXTENSIONS |= {"complex32u": "cu16", "complex32s": "cs16"}
# The centre and the rate, with _ for the point. A bandwidth may follow.
_URH = re.compile(r"[- ](\d{1,3}(?:_\d{1,3})?)([kmg])hz[- ](\d{1,3}(?:_\d{1,3})?)([kmg])sps")
_KIWI = re.compile(r"(\d{8})t(\d{6})z_(\d{1,12})_(?:.*_)?iq\.wav")
_GQRX = re.compile(r"gqrx_(\d{8}_\d{6})_(\d{1,12})_([1-9]\d{0,11})_fc\b")
_UTC_TIME = re.compile(r"(?<!\d)(\d{8}_\d{6})z")
# A number and its unit, between separators. In 2M4 the prefix stands for the point.
_QUANTITY = re.compile(
    r"(?<![a-z0-9])(?<!\d[.,])(\d{1,12}(?:[.,]\d{1,9})?)([kmg]?)(hz|sps|\d{1,3}|)(?![a-z0-9])"
)
_PREFIXES = {"": "e0", "k": "e3", "m": "e6", "g": "e9"}


@dataclass(frozen=True, slots=True)
class Named:
    format: str | None
    #: Every candidate; a name that offers several settles nothing.
    rates_hz: frozenset[float]
    centers_hz: frozenset[float]
    time_ns: int | None


def _time_ns(text: str) -> int | None:
    with contextlib.suppress(ValueError):
        return utc_ns(datetime.strptime(text, "%Y%m%d_%H%M%S"))
    return None


def read_name(name: str) -> Named:
    name = name.lower().removesuffix(".gz")
    extension = name.rpartition(".")[2]
    format = _OTHER_EXTENSIONS.get(extension, format_name(extension))
    stated = format if format in FORMATS else None
    if gqrx := _GQRX.search(name):
        rate_hz, center_hz = frozenset([float(gqrx[3])]), frozenset([float(gqrx[2])])
        return Named(stated or "cf32", rate_hz, center_hz, _time_ns(gqrx[1]))
    if kiwi := _KIWI.search(name):
        time_ns = _time_ns(f"{kiwi[1]}_{kiwi[2]}")
        return Named(None, frozenset(), frozenset([float(kiwi[3])]), time_ns)
    if urh := _URH.search(name):
        center, rate = (float(urh[i].replace("_", ".") + _PREFIXES[urh[i + 1]]) for i in (1, 3))
        return Named(stated, frozenset([rate]) - {0}, frozenset([center]), None)

    rates_hz, centers_hz, either_hz = set(), set(), set()
    for digits, prefix, unit in _QUANTITY.findall(name):
        digits = digits.replace(",", ".")
        if unit.isdigit() and prefix and "." not in digits:
            either_hz.add(float(f"{digits}.{unit}{_PREFIXES[prefix]}"))
        # rtl_433's rule: a bare k is a rate, and a bare M a frequency.
        elif unit == "sps" or (prefix, unit) == ("k", ""):
            rates_hz.add(float(digits + _PREFIXES[prefix]))
        elif unit == "hz" or (prefix, unit) == ("m", ""):
            centers_hz.add(float(digits + _PREFIXES[prefix]))
    if centers_hz and not rates_hz:
        rates_hz = either_hz
    elif rates_hz and not centers_hz:
        centers_hz = either_hz
    dated = _UTC_TIME.search(name)
    return Named(
        stated,
        frozenset(hz for hz in rates_hz if 1 <= hz <= 1e12),
        frozenset(hz for hz in centers_hz if hz <= 1e12),
        _time_ns(dated[1]) if dated else None,
    )
