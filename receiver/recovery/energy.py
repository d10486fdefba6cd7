"""The energy detector: a likelihood ratio for each channel, over tiles of every size within it.

A tile is some rows of some bins. Under noise its mean power is Gamma-distributed about the floor.
The alternative is the weakest signal that fills the tile and can be detected reliably there. Each
channel's evidence is that of its best tile, less the logarithm of how many were tried.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from policy.belief import CERTAIN
from policy.interfaces import Floats, Indices
from receiver.recovery.decision import LEAST_EVIDENCE
from receiver.recovery.noise.quiet import LEAST_ERROR

# A signal is reliably detected once SNR · n and SNR · √n, over n samples, both reach these.
_ENERGY, _DEFLECTION = 60.0, 8.0
# A signal of that energy is found in a tile of this many bins and rows, so none need be smaller.
_SMALLEST_TILE = 32
# The log odds that a signal reaches into the next channel, over those of a new one there.
_CONTINUITY = 5.0
# A channel adds at most this ratio to a run, so that it takes several to make a wide pulse.
_PULSE_RATIO = 3.0
# Ratios are held to this over the weakest signal that counts, so that sums in single precision
# keep the noise beside a strong one.
_LARGEST_RATIO = 1e4

_Plane = NDArray[np.float32]


@njit("f8(f8)", cache=True)
def weakest_snr(samples: float) -> float:
    """The weakest signal that this many independent samples detect reliably."""
    return max(_ENERGY / samples, _DEFLECTION / math.sqrt(samples))


@njit(cache=True, error_model="numpy")
def _log_ratio(reading: float, samples: float, snr: float, ignored: float) -> float:
    """Of a signal of `snr` against noise, with any signal of up to `ignored` that fits better."""
    null = min(max(reading, 1.0), 1 + ignored)
    return samples * (reading * (1 / null - 1 / (1 + snr)) - math.log((1 + snr) / null))


@njit(cache=True, error_model="numpy")
def _weigh_tile(total: float, size: float, error: float, floor: float, least: float) -> float:
    """`size` ratios add up to `total`. `error` is the variance of one, and `floor` the floor's."""
    samples = 1 / (error / size + floor)
    return _log_ratio(total / size, samples, max(weakest_snr(samples), least), least / 2)


@njit(cache=True)
def _doublings(size: int) -> int:
    """How many of 1, 2, 4, ... it takes to reach `size`."""
    return math.ceil(math.log2(size)) + 1


@njit(cache=True, fastmath=True)
def _peaks(ratio: _Plane, widths: int, smallest: int) -> _Plane:
    """Entry [d, w, j]: the largest sum over 2^d rows, or all, and the 2^w columns from j.

    Spans of rows overlap by half, and the last ends with the dwell.
    """
    rows, columns = ratio.shape
    if not widths:
        return np.zeros((0, 0, 0), np.float32)
    below = np.empty((rows + 1, columns), np.float32)
    below[0] = 0
    for r in range(rows):
        for j in range(columns):
            below[r + 1, j] = below[r, j] + ratio[r, j]
    peaks = np.zeros((_doublings(rows), widths, columns), np.float32)
    sums, wider = np.empty(columns, np.float32), np.empty(columns, np.float32)
    for d in range(len(peaks)):
        length = min(1 << d, rows)
        if length << (widths - 1) < smallest:
            continue
        for start in range(0, rows - length + max(length // 2, 1), max(length // 2, 1)):
            top = min(start, rows - length)
            for j in range(columns):
                sums[j] = below[top + length, j] - below[top, j]
            for w in range(widths):
                peak, shifted = peaks[d, w], sums[1 << w :]
                if length << w >= smallest:
                    for j in range(columns - (1 << w) + 1):
                        peak[j] = max(peak[j], sums[j])
                for j in range(len(shifted) if w + 1 < widths else 0):
                    wider[j] = sums[j] + shifted[j]
                sums, wider = wider, sums
    return peaks


@njit(cache=True, fastmath=True)
def _normalise(
    power: _Plane, inverse_floor: _Plane, first: Indices, last: Indices, largest: float
) -> tuple[_Plane, _Plane]:
    """The power over the floor, and its sum over each channel's bins in each row."""
    ratio = np.empty_like(power)
    sums = np.empty((len(power), len(first)), np.float32)
    for r in range(len(power)):
        for j in range(power.shape[1]):
            ratio[r, j] = min(power[r, j] * inverse_floor[j], np.float32(largest))
        for i in range(len(first)):
            total = np.float32(0)
            for j in range(np.uint64(first[i]), np.uint64(last[i] + 1)):
                total += ratio[r, j]
            sums[r, i] = total
    return ratio, sums


@njit(cache=True, error_model="numpy")
def _add_runs(
    sums: _Plane,
    bins: Indices,
    leans: Indices,
    error: float,
    floor: float,
    least: float,
    log_ratio: Floats,
) -> None:
    """Raises the evidence of channels that are each too weak, but show a signal together.

    A strong signal must not light up the run around it, so it is left out. Brief bursts, which have
    `leans`, may be parts of one wide pulse, and count up to a limit.
    """
    rows, channels = sums.shape
    found = log_ratio > 2 * _CONTINUITY
    means = np.empty_like(sums)
    for r in range(rows):
        for i in range(channels):
            means[r, i] = sums[r, i] / bins[i]
            if found[i]:
                means[r, i] = min(means[r, i], _PULSE_RATIO) if leans[i] else 1.0
    peaks = _peaks(means, int(math.log2(channels)) + 1, 1)
    explained, error = np.where(found, 0, np.maximum(log_ratio, 0)), error / bins.min()
    for w in range(1, peaks.shape[1]):
        width, best = 1 << w, np.full(channels, -CERTAIN)
        for d in range(len(peaks)):
            length = min(1 << d, rows)
            tried = math.log(len(peaks) * peaks.shape[1] * 2 * rows / length * width)
            size = length * width
            # The ratio is linear in the sum, so it is worked out only where it can count.
            enough = size * (1 + weakest_snr(1 / (error / size + floor)) / 2)
            for i in range(channels - width + 1):
                if peaks[d, w, i] > enough:
                    ratio = _weigh_tile(peaks[d, w, i], size, error, floor, least)
                    best[i] = max(best[i], ratio - tried)
        # A run counts only if it explains more than any narrower one within it.
        before = explained.copy()
        for i in range(channels - width + 1):
            if best[i] > 0 and best[i] > before[i : i + width].max():
                explained[i : i + width] = np.maximum(explained[i : i + width], best[i])
    for i in range(channels):
        if explained[i]:
            log_ratio[i] = min(max(log_ratio[i], explained[i]), CERTAIN)


@njit(cache=True)
def _leans(ratio: _Plane, sums: _Plane, first: int, last: int) -> int:
    """-1 or 1: the side of a channel on which its strongest row has its centroid."""
    row, moment = ratio[sums.argmax()], 0.0
    for j in range(first, last + 1):
        moment += row[j] * (2 * j - first - last)
    return 1 if moment > 0 else -1


@njit(cache=True)
def _add_neighbours(log_ratio: Floats, leans: Indices, first: Indices, last: Indices) -> None:
    """A signal next door is likely the same one, where a channel shows some of its own.

    A brief burst has sent too few symbols to show its width. It is taken to be a channel wide, and
    so to reach into the neighbour that it `leans` towards. The other is in doubt.
    """
    alone = log_ratio.copy()
    for i in range(len(alone) - 1):
        if first[i + 1] <= last[i] + 1:
            for source, target in ((i, i + 1), (i + 1, i)):
                if alone[source] > _CONTINUITY and alone[target] > -LEAST_EVIDENCE:
                    support = min(alone[target] + LEAST_EVIDENCE, _CONTINUITY)
                    log_ratio[target] = min(log_ratio[target] + support, CERTAIN)
                if leans[source]:
                    reached = alone[source] * (leans[source] == target - source)
                    log_ratio[target] = max(log_ratio[target], reached)


@njit(cache=True, error_model="numpy")
def _weigh_bursts(
    peaks: _Plane, rows: int, bins: int, width: float, error: float, floor: float, least: float
) -> tuple[float, bool]:
    """The best of a channel's tiles that are as wide as it, but shorter; and whether it is brief.

    A burst is brief if a small tile holds most of the channel's excess power.
    """
    best, brief = -np.inf, False
    for d in range(len(peaks) - 1):
        size = bins << d
        tile = _weigh_tile(peaks[d], size, error, floor, least) - math.log(2 * rows / (1 << d) - 1)
        if tile > _CONTINUITY and width * (1 << d) <= min(_SMALLEST_TILE, rows * width / 4):
            brief |= 2 * (peaks[d] - size) > peaks[-1] - rows * bins
        best = max(best, tile)
    return best, brief


@njit(cache=True, error_model="numpy", fastmath={"reassoc", "nnan"})
def _weigh_narrow(
    peaks: _Plane, rows: int, first: int, last: int, error: float, floor: float, least: float
) -> tuple[float, int]:
    """The best of a channel's tiles that are narrower than it, and how many sizes they have."""
    best, sizes, bins = -np.inf, 0, last + 1 - first
    for d in range(len(peaks)):
        length = min(1 << d, rows)
        for w in range(peaks.shape[1]):
            if length << w >= min(_SMALLEST_TILE, rows) and 2 << w <= bins:
                peak, places = np.float32(0), peaks[d, w, first : last + 2 - (1 << w)]
                for j in range(len(places)):
                    peak = max(peak, places[j])
                tile = _weigh_tile(float(peak), length << w, error, floor, least / (1 << w))
                if tile > best:
                    best = max(best, tile - math.log((2 * rows / length - 1) * bins / (1 << w)))
                sizes += 1
    return best, sizes


@njit(
    "f8[::1](f4[:, ::1], f4[::1], i8[::1], i8[::1], f8[::1], f8[::1], f8, f8, f8)",
    cache=True,
    error_model="numpy",
)
def weigh(
    power: _Plane,
    inverse_floor: _Plane,
    first: Indices,
    last: Indices,
    widths: Floats,
    floor_variance: Floats,
    error: float,
    dispersion: float,
    min_snr: float,
) -> Floats:
    """Each channel's log-likelihood ratio for busy. It has the columns from `first` to `last`.

    `widths` are the channels' own, in bins. `error` is the relative variance that one bin of one
    row brings to a mean, and impulsive noise raises that of a whole channel by `dispersion`.
    Signals well under `min_snr` count as noise, unless that is 0.
    """
    rows, bins = len(power), last + 1 - first
    largest = _LARGEST_RATIO * (1 + min_snr * widths.max())
    ratio, sums = _normalise(power, inverse_floor, first, last, largest)
    whole, wide_error = _peaks(sums, 1, 1)[:, 0], error * dispersion
    narrower = int(math.log2(bins.max()))
    parts = _peaks(ratio, narrower, min(_SMALLEST_TILE, rows))
    log_ratio, leans = np.empty(len(first)), np.zeros(len(first), np.int64)
    for i in range(len(first)):
        floor, least = floor_variance[i] + LEAST_ERROR**2, min_snr * widths[i] / bins[i]
        samples = 1 / (wide_error / (rows * bins[i]) + floor)
        # However few the samples, an idle call must rule out a signal of 0 dB.
        snr = least or min(weakest_snr(samples), widths[i] / bins[i])
        steady = _log_ratio(whole[-1, i] / (rows * bins[i]), samples, snr, least / 2)
        burst, brief = _weigh_bursts(
            whole[:, i], rows, bins[i], widths[i], wide_error, floor, least
        )
        narrow, sizes = _weigh_narrow(parts, rows, first[i], last[i], error, floor, least * bins[i])
        best = max(steady, burst, narrow) - math.log(len(whole) + sizes)
        log_ratio[i] = min(max(best, -CERTAIN), CERTAIN)
        if brief and best > _CONTINUITY:
            leans[i] = _leans(ratio, sums[:, i], first[i], last[i])
    if narrower and len(first) > 1:
        floor = floor_variance.mean() + LEAST_ERROR**2
        # Impulses reach across a run of channels too, and so disperse it once more.
        _add_runs(sums, bins, leans, wide_error * dispersion, floor, min_snr, log_ratio)
        _add_neighbours(log_ratio, leans, first, last)
    return log_ratio
