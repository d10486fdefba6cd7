"""Cuts a slot's busy channels into signals, and measures each as finely as its samples allow."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from receiver.bus.messages import Decision
from receiver.emissions.channels import adjoins_last, channel_edges
from receiver.frontends.interfaces import Band, Capabilities, Measurement, Powers
from receiver.status import Status

# Two peaks are two signals if the level between them lies this far under both.
_VALLEY_DB = 6.0
# A burst of up to this share of a slot is brief.
_BRIEF_SHARE = 0.25
#: Keying leaves gaps of some symbols. One of more than this many over the bandwidth is an end.
KEYING_SYMBOLS = 200.0
# Hard limiting puts its strongest product 9.5 dB under the signal that causes it.
_CLIPPING_PRODUCT = 1 / 8


class Sighting(NamedTuple):
    """A signal within one slot. Powers are linear, and NaN where the source has none."""

    start_s: float
    end_s: float
    low_hz: float
    high_hz: float
    power: float
    noise: float


def _linear(db: float) -> float:
    return 10 ** (db / 10)


def above_products(power_db: NDArray[Any], noise_db: NDArray[Any]) -> NDArray[np.bool_]:
    """Which channels of a clipped slot hold more than its strongest signal could have put there."""
    signal = 10 ** (power_db.astype(np.float64) / 10) - 10 ** (noise_db.astype(np.float64) / 10)
    return np.asarray(signal >= _CLIPPING_PRODUCT * np.fmax.reduce(signal, axis=-1, keepdims=True))


def signals_among(
    busy: list[int], levels_db: list[float], adjoins: list[bool]
) -> Iterator[tuple[int, int]]:
    """The first and the end of each signal, as places in `busy`."""
    first = valley = 0
    peak = -math.inf
    for i, level in enumerate(levels_db):
        if i and not (busy[i] == busy[i - 1] + 1 and adjoins[busy[i]]):
            yield first, i
            first, valley, peak = i, i, level
        elif min(peak, level) > levels_db[valley] + _VALLEY_DB and valley > first:
            yield first, valley + 1
            first, valley, peak = valley + 1, i, level
        elif level >= peak:
            valley, peak = i, level
        elif level < levels_db[valley]:
            valley = i
    if busy:
        yield first, len(busy)


def _joined(sightings: list[Sighting], brief_s: float) -> list[Sighting]:
    """A brief burst has a ragged spectrum. Its parts show by coinciding, and by lying close."""
    joined = [each for each in sightings if each.end_s - each.start_s > brief_s]
    first_brief = len(joined)
    for part in (each for each in sightings if each.end_s - each.start_s <= brief_s):
        for i, other in enumerate(joined[first_brief:], first_brief):
            widest_hz = max(other.high_hz - other.low_hz, part.high_hz - part.low_hz)
            coincide = max(other.start_s, part.start_s) < min(other.end_s, part.end_s)
            if coincide and part.low_hz - other.high_hz < widest_hz:
                start_s, end_s = min(other.start_s, part.start_s), max(other.end_s, part.end_s)
                energy = sum(each.power * (each.end_s - each.start_s) for each in (other, part))
                power, noise = energy / (end_s - start_s), other.noise + part.noise
                joined[i] = Sighting(start_s, end_s, other.low_hz, part.high_hz, power, noise)
                break
        else:
            joined.append(part)
    return joined


class Sighter:
    """`gain` is what the level offset has multiplied the decisions' levels by."""

    def __init__(self, band: Band, capabilities: Capabilities, gain: float, ordered: bool) -> None:
        low, high = channel_edges(
            band.frequencies_hz, band.stream.rate_hz / band.channels, band.widths_hz
        )
        self.low_hz: list[float] = low.tolist()
        self.high_hz: list[float] = high.tolist()
        self._adjoins = adjoins_last(low, high) if ordered else [False] * band.channels
        self._grid, self._gain, self._channels = capabilities.grid, gain, band.channels
        self.is_fine = bool(self._grid and self._grid.margin and band.dwells == 1)
        if self.is_fine:
            # Compiled now, and only for a source that has samples.
            from receiver.emissions.extent import bursts

            self._bursts = bursts

    def sight(self, decision: Decision, measurement: Measurement | None) -> list[Sighting]:
        if not (busy := decision.busy):
            return []
        places = busy
        if len(decision.sensed) < self._channels:
            places = [bisect_left(decision.sensed, channel) for channel in busy]
        levels, floors = (
            [math.nan if (db := source[place]) is None else db for place in places]
            for source in (decision.power_db, decision.noise_db)
        )
        if decision.status is Status.CLIPPED:
            sure = above_products(np.array(levels), np.array(floors)).tolist()
            busy = list(compress(busy, sure))
            levels, floors = list(compress(levels, sure)), list(compress(floors, sure))
        data = measurement.data if measurement and self.is_fine else None
        spectra = data if isinstance(data, tuple) else ()
        found: list[Sighting] = []
        for first, end in signals_among(busy, levels, self._adjoins):
            channels, its_levels, its_floors = busy[first:end], levels[first:end], floors[first:end]
            for seen in spectra:
                if (
                    seen.whole
                    and seen.channels[0] <= channels[0] <= channels[-1] <= seen.channels[-1]
                ):
                    found += self._from_samples(decision, seen, channels, its_floors)
                    break
            else:
                found.append(self._from_levels(decision, channels, its_levels, its_floors))
        return _joined(found, _BRIEF_SHARE * decision.duration_s) if spectra else found

    def _from_levels(
        self,
        decision: Decision,
        channels: list[int],
        levels_db: list[float],
        floors_db: list[float],
    ) -> Sighting:
        if self._grid is None:
            # An analyser's bins may overlap or leave gaps, so their levels do not add up.
            top = levels_db.index(max(levels_db))
            levels_db, floors_db = levels_db[top : top + 1], floors_db[top : top + 1]
        noise = sum(map(_linear, floors_db))
        return Sighting(
            decision.offset_s,
            decision.offset_s + decision.duration_s,
            self.low_hz[channels[0]],
            self.high_hz[channels[-1]],
            sum(map(_linear, levels_db)) - noise,
            noise,
        )

    def _from_samples(
        self,
        decision: Decision,
        seen: Powers,
        channels: list[int],
        floors_db: list[float],
    ) -> Iterator[Sighting]:
        grid, gain = self._grid, self._gain
        assert grid is not None
        bin_hz, rows = grid.bin_hz, len(seen.power)
        # Column j begins j bins above this.
        origin_hz = seen.center_hz - (grid.center_column + 0.5) * bin_hz
        first = end = max(int((self.low_hz[channels[0]] - origin_hz) / bin_hz), 0)
        floor: list[float] = []
        for channel, floor_db in zip(channels, floors_db, strict=True):
            low_hz, high_hz = self.low_hz[channel], self.high_hz[channel]
            done, end = end, min(math.ceil((high_hz - origin_hz) / bin_hz), grid.columns)
            floor += [_linear(floor_db) / gain * bin_hz / (high_hz - low_hz)] * (end - done)
        row_s, slot_end_s = 1 / bin_hz, decision.offset_s + decision.duration_s
        zero_s = decision.offset_s + seen.first_row / grid.rate_hz
        found = self._bursts(seen.power, first, np.array(floor), grid.error, KEYING_SYMBOLS)
        for start, stop, low, high, power, noise in found.tolist():
            start_s = max(zero_s + start * row_s, decision.offset_s) if start else decision.offset_s
            end_s = min(zero_s + stop * row_s, slot_end_s) if stop < rows else slot_end_s
            if end_s > start_s:
                low_hz, high_hz = origin_hz + low * bin_hz, origin_hz + high * bin_hz
                yield Sighting(start_s, end_s, low_hz, high_hz, power * gain, noise * gain)
