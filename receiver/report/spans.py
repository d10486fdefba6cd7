"""Ranks the places for a link of a given bandwidth."""

from typing import Any

import numpy as np

from receiver.emissions.channels import adjoins_last
from receiver.errors import InputError
from receiver.occupancy.calls import IDLE, Calls, Floats, Integers
from receiver.occupancy.kinds import ratio
from receiver.report.basis import Basis
from receiver.report.sums import Sums

_BEST = 10
# A busy neighbour spoils a link only at times, so its occupancy counts by this share.
_NEIGHBOUR_WEIGHT = 0.25
# Noise counts by the capacity that it takes from a link with this SNR over the band's usual floor.
_LINK_SNR = 100.0
# Scores this close are equal, and the span with more room around it wins.
_SCORE_STEP = 0.005


def _sums(values: Floats, first: Integers, end: Integers) -> Floats:
    below = np.append(0, np.cumsum(values))
    return np.asarray(below[end] - below[first])


class Spans:
    """A span is the fewest adjoining channels from `first` to `end` that hold the bandwidth."""

    def __init__(self, basis: Basis, bandwidth_hz: float | None) -> None:
        self._low, self._high = low, high = basis.edges
        self._max_false_idle = basis.max_false_idle
        if bandwidth_hz and not basis.frequencies_hz:
            raise InputError("the source states no frequencies; drop --bandwidth, or add --rate")
        #: Which stretch without a hole each channel is in.
        self._stretch = np.cumsum(np.logical_not(adjoins_last(low, high)))
        first = np.arange(basis.channels)
        last = np.maximum(high.searchsorted(low + (bandwidth_hz or 0) - (high - low) / 100), first)
        fits = self._stretch == np.append(self._stretch, -1)[last]
        self._first, self._end = first[fits], last[fits] + 1
        self._clear = np.zeros(len(self._first), np.int64)

    def add(self, calls: Calls) -> None:
        below = np.zeros((len(calls.states), calls.states.shape[1] + 1), np.int32)
        np.cumsum(calls.states != IDLE, axis=1, out=below[:, 1:])
        self._clear += (below[:, self._end] == below[:, self._first]).sum(axis=0)

    def add_sums(self, sums: Sums) -> None:
        """At worst, no two of a span's channels lacked an idle call in the same slot."""
        below = np.zeros((len(sums.slots), sums.idle.shape[1] + 1), np.int64)
        np.cumsum(sums.slots[:, None] - sums.idle, axis=1, out=below[:, 1:])
        lacking = below[:, self._end] - below[:, self._first]
        self._clear += (sums.slots[:, None] - lacking).clip(0).sum(axis=0)

    def _beside(self, at_most: Floats, reach: Integers) -> Floats:
        """The mean of so many channels on the worse side. What was not sensed may be busy."""
        stretch = self._stretch[self._first]
        low = np.maximum(self._first - reach, self._stretch.searchsorted(stretch))
        high = np.minimum(self._end + reach, self._stretch.searchsorted(stretch, "right"))
        free = np.minimum(_sums(1 - at_most, low, self._first), _sums(1 - at_most, self._end, high))
        return np.asarray((1 - free / reach).clip(0, 1))

    def best(self, at_most: Floats, floor_db: Floats, slots: int) -> list[dict[str, Any]]:
        """Best first, and none overlapping another."""
        first, end, size = self._first, self._end, self._end - self._first
        # Two bounds: none of its channels was busy, or all were called idle at once.
        free = np.maximum(
            1 - _sums(at_most, first, end), self._clear / slots * (1 - self._max_false_idle)
        ).clip(0, 1)
        neighbours = self._beside(at_most, -(-size // 2))
        known = ~np.isnan(floor_db)
        noise_db = ratio(_sums(np.nan_to_num(floor_db), first, end), _sums(known * 1.0, first, end))
        usual_db = np.median(floor_db[known]) if known.any() else 0.0
        # A floor under the usual one is more often a deaf receiver than a quiet place.
        excess = 10 ** (np.nan_to_num(noise_db - usual_db).clip(0) / 10)
        capacity = np.log1p(_LINK_SNR / excess) / np.log1p(_LINK_SNR)
        score = free * (1 - _NEIGHBOUR_WEIGHT * neighbours) * capacity
        order = np.lexsort((self._beside(at_most, 4 * size), -np.rint(score / _SCORE_STEP)))
        taken, best = np.zeros(len(at_most), np.bool_), list[dict[str, Any]]()
        for i in order[free[order] > 0].tolist():
            if len(best) < _BEST and not taken[first[i] : end[i]].any():
                taken[first[i] : end[i]] = True
                best.append(
                    {
                        "first_channel": int(first[i]),
                        "last_channel": int(end[i] - 1),
                        "low_hz": round(float(self._low[first[i]]), 3),
                        "high_hz": round(float(self._high[end[i] - 1]), 3),
                        "free": round(float(free[i]), 5),
                        "neighbours": round(float(neighbours[i]), 5),
                        "noise_db": None if np.isnan(noise_db[i]) else round(float(noise_db[i]), 2),
                        "score": round(float(score[i]), 3),
                    }
                )
        return best
