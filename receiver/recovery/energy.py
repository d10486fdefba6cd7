"""The energy detector: a likelihood ratio for each channel, over tiles of every size within it.

A tile is some rows of some bins. Under noise its mean power is Gamma-distributed about the floor.
The alternative is the weakest signal that fills the tile and can be detected reliably there. Each
channel's evidence is that of its best tile, less the logarithm of how many were tried.
"""

import math

import numpy as np
from numba import njit
from numba.extending import register_jitable

from policy.belief import CERTAIN
from policy.interfaces import Floats, Indices
from receiver.recovery.decision import LEAST_EVIDENCE
from receiver.recovery.noise.quiet import LEAST_ERROR
from receiver.recovery.spans import Spans
from receiver.recovery.tiles import Plane, accumulate, peaks, running_sums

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


@register_jitable(error_model="numpy")
def weakest_snr(samples: float) -> float:
    """The weakest signal that this many independent samples detect reliably."""
    return max(_ENERGY / samples, _DEFLECTION / math.sqrt(samples))


@register_jitable(error_model="numpy")
def _log_ratio(reading: float, samples: float, snr: float, ignored: float) -> float:
    """Of a signal of `snr` against noise, with any signal of up to `ignored` that fits better."""
    null = min(max(reading, 1.0), 1 + ignored)
    return samples * (reading * (1 / null - 1 / (1 + snr)) - math.log((1 + snr) / null))


@register_jitable(error_model="numpy")
def _weigh_tile(total: float, size: float, error: float, floor: float, least: float) -> float:
    """`size` ratios add up to `total`. `error` is the variance of one, and `floor` the floor's."""
    samples = 1 / (error / size + floor)
    return _log_ratio(total / size, samples, max(weakest_snr(samples), least), least / 2)


@njit(
    "void(f4[:, :, ::1], i8, i8[::1], f8[::1], f8[::1], f8, f8, f8[::1], f8[::1], i8[::1])",
    cache=True,
    error_model="numpy",
)
def _weigh_wide(
    whole: Plane,
    rows: int,
    bins: Indices,
    widths: Floats,
    floor: Floats,
    error: float,
    min_snr: float,
    best: Floats,
    bound: Floats,
    brief: Indices,
) -> None:
    """The best of each channel's tiles that are as wide as it; and whether its burst is brief.

    A burst is brief if a small tile holds most of the channel's excess power. `bound` is the most
    evidence for idle that there is against a steady signal of `min_snr`, or else of 0 dB.
    """
    for i in range(len(bins)):
        least, size = min_snr * widths[i] / bins[i], rows * bins[i]
        samples = 1 / (error / size + floor[i])
        # However few the samples, an idle call must rule out a signal of 0 dB.
        snr = least or min(weakest_snr(samples), widths[i] / bins[i])
        best[i], brief[i] = _log_ratio(whole[-1, 0, i] / size, samples, snr, least / 2), 0
        protected = least or widths[i] / bins[i]
        bound[i] = min(_log_ratio(whole[-1, 0, i] / size, samples, protected, least / 2), 0.0)
    for d in range(len(whole) - 1):
        tried = math.log(2 * rows / (1 << d) - 1)
        for i in range(len(bins)):
            least, size = min_snr * widths[i] / bins[i], bins[i] << d
            tile = _weigh_tile(whole[d, 0, i], size, error, floor[i], least) - tried
            if tile > _CONTINUITY and widths[i] * (1 << d) <= min(
                _SMALLEST_TILE, rows * widths[i] / 4
            ):
                brief[i] |= 2 * (whole[d, 0, i] - size) > whole[-1, 0, i] - rows * bins[i]
            best[i] = max(best[i], tile)


@njit(
    "void(f4[:, :, ::1], i8, i8[::1], i8[::1], f8[::1], f8[::1], f8, f8, f8[::1])",
    cache=True,
    error_model="numpy",
    fastmath={"reassoc", "nnan"},
)
def _weigh_narrow(
    parts: Plane,
    rows: int,
    first: Indices,
    bins: Indices,
    widths: Floats,
    floor: Floats,
    error: float,
    min_snr: float,
    best: Floats,
) -> None:
    """Adds each channel's tiles that are narrower than it, and allows for all the sizes tried."""
    for i in range(len(bins)):
        sizes = len(parts)
        for d in range(len(parts)):
            length = min(1 << d, rows)
            for w in range(parts.shape[1]):
                if length << w >= min(_SMALLEST_TILE, rows) and 2 << w <= bins[i]:
                    peak = np.float32(0)
                    for j in range(
                        np.uint64(first[i]), np.uint64(first[i] + bins[i] - (1 << w) + 1)
                    ):
                        peak = max(peak, parts[d, w, j])
                    least = min_snr * widths[i] / (1 << w)
                    tile = _weigh_tile(float(peak), length << w, error, floor[i], least)
                    if tile > best[i]:
                        tried = math.log((2 * rows / length - 1) * bins[i] / (1 << w))
                        best[i] = max(best[i], tile - tried)
                    sizes += 1
        best[i] = min(max(best[i] - math.log(sizes), -CERTAIN), CERTAIN)


@njit(
    "void(f4[:, ::1], f4[::1], f4[:, ::1], i8[::1], i8[::1], f8[::1], i8[::1], f4[:, ::1])",
    cache=True,
    error_model="numpy",
)
def _set_found_aside(
    power: Plane,
    inverse_floor: Plane,
    sums: Plane,
    first: Indices,
    bins: Indices,
    log_ratio: Floats,
    leans: Indices,
    rest: Plane,
) -> None:
    """`rest` gets the running sums of the channels' means, without the signals already found.

    A strong signal must not light up the run around it. Brief bursts may be parts of one wide
    pulse, and count up to a limit. Their `leans` become -1 or 1: the side of the channel on which
    its strongest row has its centroid.
    """
    for i in range(len(bins)):
        leans[i] *= log_ratio[i] > _CONTINUITY
        found, strongest, total = log_ratio[i] > 2 * _CONTINUITY, 0, 0.0
        least = 1.0 if found and not leans[i] else 0.0
        most, share = least or (_PULSE_RATIO if found else np.inf), 1 / bins[i]
        for r in range(len(sums)):
            total += max(min(sums[r, i] * share, most), least)
            rest[r + 1, i] = total
        if leans[i]:
            for r in range(len(sums)):
                strongest = r if sums[r, i] > sums[strongest, i] else strongest
            moment = 0.0
            for j in range(bins[i]):
                ratio = power[strongest, first[i] + j] * inverse_floor[first[i] + j]
                moment += ratio * (2 * j + 1 - bins[i])
            leans[i] = 1 if moment > 0 else -1


@njit("void(f4[:, :, ::1], i8, f8, f8, f8, f8[:, ::1], f8[::1])", cache=True, error_model="numpy")
def _add_runs(
    runs: Plane,
    rows: int,
    error: float,
    floor: float,
    least: float,
    scratch: Floats,
    log_ratio: Floats,
) -> None:
    """Raises the evidence of channels that are each too weak, but show a signal together."""
    (lengths, widths, channels), explained, best = runs.shape, scratch[0], scratch[1]
    for i in range(channels):
        explained[i] = 0 if log_ratio[i] > 2 * _CONTINUITY else max(log_ratio[i], 0)
    for w in range(1, widths):
        width = 1 << w
        for i in range(channels):
            best[i] = 0
        for d in range(lengths):
            length = min(1 << d, rows)
            tried, size = math.log(lengths * widths * 2 * rows / length * width), length * width
            # The ratio is linear in the sum, so it is worked out only where it can count.
            enough = size * (1 + weakest_snr(1 / (error / size + floor)) / 2)
            for i in range(channels - width + 1):
                if runs[d, w, i] > enough:
                    ratio = _weigh_tile(float(runs[d, w, i]), size, error, floor, least)
                    best[i] = max(best[i], ratio - tried)
        # A run counts only if it explains more than any narrower one within it.
        for i in range(channels):
            for j in range(i, i + width * (best[i] > 0)):
                best[i] *= best[i] > explained[j]
        for i in range(channels):
            for j in range(i, i + width * (best[i] > 0)):
                explained[j] = max(explained[j], best[i])
    for i in range(channels):
        if explained[i]:
            log_ratio[i] = min(max(log_ratio[i], explained[i]), CERTAIN)


@njit("void(f8[::1], i8[::1], i8[::1], i8[::1], f8[::1])", cache=True)
def _add_neighbours(
    alone: Floats, leans: Indices, first: Indices, last: Indices, log_ratio: Floats
) -> None:
    """A signal next door is likely the same one, where a channel shows some of its own.

    A brief burst has sent too few symbols to show its width. It is taken to be a channel wide, and
    so to reach into the neighbour that it `leans` towards. The other is in doubt.
    """
    for i in range(len(alone) - 1):
        if first[i + 1] <= last[i] + 1:
            for side in range(2):
                source, target = i + side, i + 1 - side
                if alone[source] > _CONTINUITY and alone[target] > -LEAST_EVIDENCE:
                    support = min(alone[target] + LEAST_EVIDENCE, _CONTINUITY)
                    log_ratio[target] = min(log_ratio[target] + support, CERTAIN)
                if leans[source]:
                    reached = alone[source] * (leans[source] == target - source)
                    log_ratio[target] = max(log_ratio[target], reached)


def weigh(
    power: Plane,
    inverse_floor: Plane,
    spans: Spans,
    floor_variance: Floats,
    error: float,
    dispersion: float,
    min_snr: float,
) -> Floats:
    """Each channel's log-likelihood ratio for busy.

    `error` is the relative variance that one bin of one row brings to a mean, and impulsive noise
    raises that of a whole channel by `dispersion`. Signals well under `min_snr` count as noise,
    unless that is 0.
    """
    first, last, bins, widths = spans.first, spans.last, spans.bins, spans.widths
    rows, channels, floor = len(power), len(first), floor_variance + LEAST_ERROR**2
    largest = _LARGEST_RATIO * (1 + min_snr * spans.most_bins)
    by_bin, sums, by_channel = accumulate(power, inverse_floor, first, last, largest)
    log_ratio, bound, leans = np.empty(channels), np.empty(channels), np.empty(channels, np.int64)
    wide_error, narrower = error * dispersion, spans.most_bins.bit_length() - 1
    whole, parts = peaks(by_channel, 1), peaks(by_bin, narrower, min(_SMALLEST_TILE, rows))
    _weigh_wide(whole, rows, bins, widths, floor, wide_error, min_snr, log_ratio, bound, leans)
    _weigh_narrow(parts, rows, first, bins, widths, floor, error, min_snr, log_ratio)
    # That many tiles were tried is no evidence against a signal too weak to show in any.
    np.maximum(log_ratio, bound, out=log_ratio)
    if narrower and channels > 1:
        rest, scratch = running_sums(rows, channels), np.empty((2, channels))
        _set_found_aside(power, inverse_floor, sums, first, bins, log_ratio, leans, rest)
        runs = peaks(rest, channels.bit_length())
        # Impulses reach across a run of channels too, and so disperse it once more.
        run_error = wide_error * dispersion / spans.least_bins
        _add_runs(
            runs, rows, run_error, np.add.reduce(floor) / channels, min_snr, scratch, log_ratio
        )
        _add_neighbours(log_ratio.copy(), leans, first, last, log_ratio)
    return log_ratio
