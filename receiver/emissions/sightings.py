"""Cuts a slot's busy channels into signals. Powers are linear, and NaN where there are none."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from policy.compiling import kernel
from policy.interfaces import Floats, Indices
from receiver.emissions.clipping import STRONGEST_PRODUCT

Records = NDArray[Any]

#: A channel's edges, whether it adjoins the one below, and what the latest slot showed of it.
CHANNEL = np.dtype(
    [(name, "f8") for name in ("low_hz", "high_hz", "power", "noise")]
    + [("adjoins", "?"), ("measured", "?")],
    align=True,
)
#: A signal within one slot, and the first and last of its busy channels.
SIGHTING = np.dtype(
    [(name, "f8") for name in ("start_s", "end_s", "low_hz", "high_hz", "power", "noise")]
    + [("first", "i8"), ("last", "i8")]
)
#: Keying leaves gaps of some symbols. One of more than this many over the bandwidth is an end.
KEYING_SYMBOLS = 200.0
# Two peaks are two signals if the level between them lies more than 6 dB under both.
_VALLEY = 10**0.6005


@kernel
def find_signals(
    channels: Records,
    sensed: Indices,
    power: Floats,
    noise: Floats,
    idle: Indices,
    busy: Indices,
    clipped: bool,
    adds: bool,
    start_s: float,
    end_s: float,
    sightings: Records,
) -> int:
    """Note the slot's levels in `channels`, and list its signals. Returns their number.

    The levels of channels that `adds` make up a signal's. An analyser's bins may overlap or leave
    gaps, so there the strongest stands for all.
    """
    for c in range(len(channels)):
        channels[c].measured = False
    for i in range(len(sensed)):
        channel = channels[sensed[i]]
        channel.power = power[i] if power[i] > 0 else np.nan
        channel.noise = noise[i] if noise[i] > 0 else np.nan
        channel.measured = power[i] > 0
    for c in idle:
        channels[c].measured = True
    least = -np.inf
    for i in range(len(busy) * clipped):
        least = max(least, STRONGEST_PRODUCT * (channels[busy[i]].power - channels[busy[i]].noise))
    count, valley, peak = 0, 0, 0.0
    for c in busy:
        level = channels[c].power
        if clipped and not level - channels[c].noise >= least:
            continue
        latest = sightings[count - 1]
        if not (count and latest.last == c - 1 and channels[c].adjoins):
            sightings[count].first, count, valley, peak = c, count + 1, c, level
        elif min(peak, level) > _VALLEY * channels[valley].power and valley > latest.first:
            latest.last = valley
            sightings[count].first, count, valley, peak = valley + 1, count + 1, c, level
        elif level >= peak:
            valley, peak = c, level
        elif level < channels[valley].power:
            valley = c
        sightings[count - 1].last = c
    for i in range(count):
        found = sightings[i]
        total, floor = channels[found.first].power, channels[found.first].noise
        for c in range(found.first + 1, found.last + 1):
            if adds:
                total, floor = total + channels[c].power, floor + channels[c].noise
            elif channels[c].power > total:
                total, floor = channels[c].power, channels[c].noise
        found.start_s, found.end_s, found.power, found.noise = start_s, end_s, total - floor, floor
        found.low_hz, found.high_hz = channels[found.first].low_hz, channels[found.last].high_hz
    return count


def _compile() -> None:
    none, empty, channels = np.zeros(0, np.int64), np.zeros(0), np.zeros(0, CHANNEL)
    sightings = np.zeros(0, SIGHTING)
    find_signals(channels, none, empty, empty, none, none, False, False, 0.0, 0.0, sightings)


_compile()
