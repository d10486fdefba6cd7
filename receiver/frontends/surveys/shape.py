"""The shape of a survey's floor over frequency: a smooth curve under its bins' quiet levels, in dB.

A bin's quiet level is its floor, or a signal that never leaves it. The floor may tilt by any
amount, but it bends slowly, whereas a signal has edges. So the tilt is taken out, and the noise is
what parabolas can touch from below: a morphological opening. Straight lines bridge the rest.
"""

import math

import numpy as np

from policy.interfaces import Floats

# The parabola's fall at a distance of the whole span, or of an octave. It passes under a steady
# signal of 1.3 dB that takes up a quarter of the span, or of 4.3 dB that takes up half.
_BEND_DB = 64.0
# A cell that comes this near to the curve is noise.
_TOUCH_DB = 0.3
# A narrower survey may lie within one or two signals, so it bends no faster than one of this width.
_LEAST_BINS = 64
# A cell's level is the lower quartile of its bins, which passes over both a notch and a comb.
_LEAST_CELL_BINS, _MOST_CELLS = 4, 512
# A tuner's filter may fall by this much, over this share of the band at each end.
_SKIRT_DB, _SKIRT_SHARE = 10.0, 0.1
# It takes this many hops to tell their common response from signals.
_LEAST_HOPS = 4


def hop_response(quiet_db: Floats, hop_bins: int | None) -> Floats:
    """The skirts that nearly every hop has, for each bin. Bins are in the order of their hops."""
    if not hop_bins or hop_bins < 8 or len(quiet_db) < _LEAST_HOPS * hop_bins:
        return np.zeros(len(quiet_db))
    hops, quarter = quiet_db.reshape(-1, hop_bins), hop_bins // 4
    whole = hops[np.isfinite(hops).all(axis=1)]
    if len(whole) < _LEAST_HOPS:
        return np.zeros(len(quiet_db))
    relative = whole - np.median(whole[:, quarter:-quarter], axis=1, keepdims=True)
    response = np.quantile(relative, 0.75, axis=0).clip(-_SKIRT_DB, 0)
    response[quarter:-quarter] = 0
    return np.tile(response, len(hops))


def _places(count: int, centers_hz: Floats | None) -> Floats:
    """Antennas and tuners change by the octave, so a wide survey's floor has more room to bend."""
    places = np.arange(count) / max(count, _LEAST_BINS)
    if centers_hz is None or centers_hz[-1] <= 0:
        return places
    return np.asarray(places + np.log2(np.maximum(centers_hz, centers_hz[-1] / 32)))


def _tilt(places: Floats, levels_db: Floats) -> float:
    """The least slope that the middle half of all short stretches allow. Signals scatter them."""
    if not (lag := len(places) // 16):
        return 0.0
    slopes = (levels_db[lag:] - levels_db[:-lag]) / np.maximum(places[lag:] - places[:-lag], 1e-9)
    return float(np.clip(0, *np.quantile(slopes, [0.25, 0.75])))


def lower_envelope(
    quiet_db: Floats, centers_hz: Floats | None, hop_bins: int | None, averaged_bins: float
) -> Floats:
    """Bins rise in frequency, and some are known. Cells take in at least `averaged_bins`."""
    count, known = len(quiet_db), np.flatnonzero(np.isfinite(quiet_db))
    places = _places(count, centers_hz)
    size = math.ceil(max(_LEAST_CELL_BINS, averaged_bins, len(known) / _MOST_CELLS))
    cells = np.array_split(known, len(known) // max(1, min(size, len(known) // 16)))
    at = np.array([places[cell].mean() for cell in cells])
    levels = np.array([np.sort(quiet_db[cell])[len(cell) // 4] for cell in cells])
    tilt = _tilt(at, levels)
    levels -= tilt * at
    # A skirt must not draw down the passband beside it.
    tuned = hop_bins if hop_bins and hop_bins * _SKIRT_SHARE > 2 * size else count
    outward = np.abs([(cell.mean() + 0.5) / tuned % 1 - 0.5 for cell in cells])
    raised = levels + _SKIRT_DB * ((outward - 0.5) / _SKIRT_SHARE + 1).clip(0)
    falls = _BEND_DB * np.subtract.outer(at, at) ** 2
    opened = ((raised + falls).min(axis=1) - falls).max(axis=1)
    touched = raised - opened <= _TOUCH_DB
    bridged = np.interp(at, at[touched], opened[touched])
    return np.asarray(np.interp(places, at, np.minimum(bridged, levels)) + tilt * places)
