"""Measures how long a retune takes, from when the spectrum changes to the new tuning's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from policy.interfaces import Floats

# A mean of 64 transforms has a standard deviation of 0.54 dB.
_BINS, _TRANSFORMS = 32, 64
BLOCK_SAMPLES = _BINS * _TRANSFORMS
# Two tunings differ in a bin if nearly all of one's blocks stand this far above the other's.
_QUANTILES, _GAP_DB = (0.1, 0.9), 1.0
# A change is clean if this share of the blocks lie on their proper side of it.
_CLEAN_SHARE = 0.9
_WATCHES_S, _REST_S = (0.1, 0.7), 0.4
_MOST_TUNINGS = 8


def block_levels_db(samples: NDArray[np.complex64]) -> Floats:
    spectra = np.fft.fft(samples[:BLOCK_SAMPLES].reshape(_TRANSFORMS, _BINS))
    power = np.nan_to_num(np.mean(np.abs(spectra) ** 2, axis=0, dtype=np.float64))
    return np.asarray(10 * np.log10(power + 1e-30))


@dataclass(frozen=True, slots=True)
class Trace:
    """The spectra of the blocks after a retune, and the latest that each can have been taken."""

    times_s: Floats
    levels_db: Floats

    @property
    def _end_db(self) -> Floats:
        return self.levels_db[-max(1, len(self.levels_db) // 4) :]

    def above(self, other: Self) -> NDArray[np.bool_]:
        """The bins in which this ends steadily above the other."""
        least_db = np.quantile(self._end_db, _QUANTILES[0], axis=0)
        return np.asarray(least_db > np.quantile(other._end_db, _QUANTILES[1], axis=0) + _GAP_DB)

    def differs(self, other: Self) -> bool:
        return bool(self.above(other).any() or other.above(self).any())

    def settled_s(self, before: Self) -> float | None:
        """When the old signals are gone and the new ones are there; None if that is unclear."""
        if not self.differs(before):
            return None
        old_db, new_db = np.median(before._end_db, axis=0), np.median(self._end_db, axis=0)
        unsettled = np.zeros(len(self.times_s), np.bool_)
        for bins in (self.above(before), before.above(self)):
            if bins.any():
                left = (self.levels_db[:, bins] - new_db[bins]) / (old_db - new_db)[bins]
                unsettled |= left.clip(0, 1).mean(axis=1) > 0.5
        # The change point that leaves the fewest blocks on the wrong side.
        change = int(np.concatenate(([0], np.cumsum(2 * unsettled - 1)))[:-1].argmax())
        wrong = np.count_nonzero(~unsettled[:change]) + np.count_nonzero(unsettled[change:])
        return float(self.times_s[change]) if wrong <= (1 - _CLEAN_SHARE) * len(unsettled) else None


#: Tunes to a centre and watches for a time. None if the radio refuses.
Watch = Callable[[float, float], Trace | None]


def settling_s(watch: Watch, centers_hz: Sequence[float]) -> float | None:
    """None if no two tunings differ steadily enough to tell."""
    for watch_s in _WATCHES_S:
        if (pair := _unlike_pair(watch, centers_hz, watch_s)) is None:
            return None
        if (time_s := _time_hops(watch, *pair, watch_s)) is not None:
            return time_s
    return None


def _unlike_pair(
    watch: Watch, centers_hz: Sequence[float], watch_s: float
) -> tuple[float, float] | None:
    """Long hops, the slowest, come first. Few tunings repeat, so that a late one shows."""
    count = min(len(centers_hz), _MOST_TUNINGS)
    spread = [centers_hz[i] for i in np.linspace(0, len(centers_hz) - 1, count).round().astype(int)]
    before, before_hz = None, 0.0
    for step in range(_MOST_TUNINGS):
        turn = step % count
        center_hz = spread[-1 - turn // 2 if turn % 2 else turn // 2]
        # With equal watches, a late change could fall at the end of every one.
        if trace := watch(center_hz, watch_s * (1 + step / 4)):
            if before and trace.differs(before):
                return center_hz, before_hz
            before, before_hz = trace, center_hz
    return None


def _time_hops(watch: Watch, here_hz: float, there_hz: float, watch_s: float) -> float | None:
    """The longest of four hops, but for one that a transmitter may have lengthened by keying."""
    # Without a rest, the late effect of one retune could pass for the prompt effect of the next.
    before = watch(here_hz, watch_s + _REST_S)
    hops_hz, times_s = (there_hz, here_hz) * 2, []
    for center_hz in hops_hz:
        trace = watch(center_hz, watch_s)
        if before and trace and (time_s := trace.settled_s(before)) is not None:
            times_s.append(time_s)
        elif not times_s:
            return None
        before = trace
    # What fewer hops show may all be the keying of transmitters.
    if len(times_s) < len(hops_hz) - 1:
        return None
    return sorted(times_s)[len(hops_hz) - 2]
