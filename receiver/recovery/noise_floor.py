"""Estimates each channel's noise floor from unmixed looks.

A floor that is too high hides signals and one that is too low only wastes channels, so every
doubt resolves downwards. Each channel keeps the mean of its quietest cluster of looks. A channel
that is never idle has no such cluster, so it is held to the trend of its neighbours.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from policy.interfaces import Floats, Indices
from receiver.frontends.interfaces import Band

_MOST_LOOKS = 64
# Standard deviations below its level at which a look is a dip rather than chance.
_DIP_SIGMAS = 4.5
# Standard errors by which a level must be clear of the weakest signal to pass for a floor.
_SURE_SIGMAS = 3.0
# How far the trend may climb, in steps of the weakest signal: over the band, and over a channel.
_BAND_CLIMB, _CHANNEL_CLIMB = 4.0, 1 / 6
# The share of a tuner's band, around the centre, that is clear of its filter's skirts.
_PASSBAND = 0.75
_LEAST_TUNED_CHANNELS = 8
# Edges this flat and this far below the passband are not skirts but the floor, under a signal.
_SHELF_SPREAD, _SHELF_DEPTH = math.log(2), math.log(6)
# Quiet looks that must agree before the floor supports an idle call.
_TRUSTED_LOOKS = 12
# Where most looks disagree, the band is crowded, and may show an idle channel only after this many.
_CROWDED_LOOKS = 128
# The relative error of a floor that averaging does not remove.
_LEAST_ERROR = 0.02
# How long the whole band must stand evenly higher before that is taken for a change of gain.
RISE_S = 10.0
# Shares of looks that are quiet: below the first a floor is failing, above the second it fits.
_FAILING_SHARE, _FITTING_SHARE = 0.25, 0.5


@dataclass(frozen=True, slots=True)
class Floor:
    """Noise power for some channels, and its relative variance."""

    level: Floats
    variance: Floats


@njit("void(f8[::1], f8[::1], f8[::1], i8[::1], f8[::1], f8, f8)", cache=True)
def _absorb(
    level: Floats,
    looks: Floats,
    lowest: Floats,
    channels: Indices,
    power: Floats,
    sigma: float,
    step: float,
) -> None:
    """Fold looks into each channel's quiet `level`; `lowest` is its log, or that of a dip."""
    for i in range(len(channels)):
        c = channels[i]
        rise = math.log(power[i] / level[c]) if looks[c] else -np.inf
        dipped = rise < -max(_DIP_SIGMAS * sigma, step / 3)
        if dipped and rise < -step:
            level[c], looks[c] = power[i], 1
        elif dipped:
            # Too shallow for a transmitter switching off, so it may pass: meet it half way.
            level[c], looks[c] = (level[c] + power[i]) / 2, 1
        elif rise < step / 2:
            looks[c] = min(looks[c] + 1, _MOST_LOOKS)
            level[c] += (power[i] - level[c]) / looks[c]
        lowest[c] = math.log(power[i] if dipped else level[c])


@njit("void(f8[::1], i8, i8, i8, f8, f8[::1])", cache=True)
def _follow(
    ceiling: Floats, start: int, direction: int, spike: int, step: float, trend: Floats
) -> None:
    """Lower `trend` to an envelope that falls freely, but climbs only along a smooth floor."""
    climb = step * min(_BAND_CLIMB / len(ceiling), _CHANNEL_CLIMB)
    height = np.inf
    for c in range(start, len(ceiling) if direction > 0 else -1, direction):
        # DC removal digs a notch that says nothing about the neighbours.
        if c != spike and ceiling[c] < height + step / 2:
            height = min(ceiling[c], height + climb)
        trend[c] = min(trend[c], height)


@njit("i8(f8[::1], f8[::1], f8[::1], f8[::1], i8, f8, f8[::1])", cache=True)
def _settle(
    lowest: Floats,
    ceiling: Floats,
    looks: Floats,
    trend: Floats,
    skirt: int,
    step: float,
    floor: Floats,
) -> int:
    """Fill `floor`, and count the looks that agree with the trend in the passband."""
    channels = len(floor)
    agreeing = 0
    for c in range(channels):
        expected = trend[c]
        if skirt <= c < channels - skirt:
            agreeing += int(looks[c]) if lowest[c] < expected + step / 2 else 0
        else:
            # Skirts are symmetric, so the droop at one edge can speak for the other.
            mirror = (channels // 2 * 2 - c) % channels
            shoulders = trend[skirt + 1], trend[channels - 1 - skirt]
            droop = ceiling[mirror] - shoulders[int(mirror > channels // 2)]
            if droop < 0:
                expected = min(expected, shoulders[int(c > channels // 2)] + droop + step / 6)
        # A channel's own level counts in full near the trend, and not at all a signal above it.
        highest = lowest[c] + _SURE_SIGMAS * (ceiling[c] - lowest[c])
        allowance = max(0.0, step - (highest - expected))
        floor[c] = math.exp(min(lowest[c], expected + allowance))
    return agreeing


class _Estimate:
    def __init__(self, band: Band, step: float, given: float | None) -> None:
        channels = band.channels
        self._step, self._given = step, given
        tuned = band.tuned and channels >= _LEAST_TUNED_CHANNELS
        self._skirt = math.ceil(channels * (1 - _PASSBAND) / 2) if tuned else 0
        self._spike = channels // 2 if tuned else -1
        self._sigma = band.snapshots**-0.5
        self._level = np.zeros(channels)
        self._lowest = np.full(channels, np.inf)
        self._looks = np.zeros(channels)
        self._floor = np.full(channels, np.inf)
        self._passband_looks = 0.0
        self.complete = self.trusted = False

    def absorb(self, channels: Indices, power: Floats) -> float:
        """Returns the share of the looks that were quiet."""
        lowest, skirt, step = self._lowest, self._skirt, self._step
        _absorb(self._level, self._looks, lowest, channels, power, self._sigma, step)
        self.complete = self.complete or bool(self._looks.all())
        # The lowest of many noisy levels is too low; a standard error on each makes up for it.
        ceiling = lowest + self._sigma / np.sqrt(np.maximum(self._looks, 1))
        trend = np.full(len(lowest), np.inf)
        if self._given is None:
            _follow(ceiling, skirt + (skirt > 0), 1, self._spike, step, trend)
            _follow(ceiling, len(lowest) - 1 - skirt, -1, self._spike, step, trend)
            known = skirt > 0 and self._lower_to_shelf(trend)
        else:
            trend[:], known = math.log(self._given), True
        agreeing = _settle(lowest, ceiling, self._looks, trend, skirt, step, self._floor)
        self._passband_looks += len(channels) * (1 - 2 * skirt / len(lowest))
        seen_enough = self._passband_looks >= _CROWDED_LOOKS or agreeing >= self._passband_looks / 2
        self.trusted = known or (self.complete and seen_enough and agreeing >= _TRUSTED_LOOKS)
        return np.count_nonzero(power < self._floor[channels] * math.exp(step / 2)) / len(power)

    def _lower_to_shelf(self, trend: Floats) -> bool:
        skirt = self._skirt
        edges = np.sort(np.concatenate([self._lowest[:skirt], self._lowest[-skirt:]]))
        low, shelf, high = edges[skirt // 2], edges[skirt], edges[3 * skirt // 2]
        if high < low + _SHELF_SPREAD and trend[skirt:-skirt].min() > shelf + _SHELF_DEPTH:
            np.minimum(trend, shelf, out=trend)
            return self.complete
        return False

    def floor(self, channels: Indices) -> Floor:
        variance = self._sigma**2 / np.maximum(self._looks[channels], 1) + _LEAST_ERROR**2
        return Floor(self._floor[channels], variance)


class NoiseFloor:
    """Follows a fall at once and a drift as it goes; a step up only after `RISE_S`.

    `given` is a measured floor. It replaces the trend, so a band that is always full shows.
    """

    def __init__(self, band: Band, min_snr: float, given: float | None = None) -> None:
        self._band, self._given = band, given
        # The rise in log power that makes a channel busy, but no more than a floor may ripple.
        self._step = math.log1p(min(min_snr, 1))
        self._estimate = self._start_afresh()
        self._rival: _Estimate | None = None
        self._rival_since_s = self._rival_share = 0.0

    @property
    def complete(self) -> bool:
        """Whether every channel has been looked at."""
        return self._estimate.complete

    @property
    def trusted(self) -> bool:
        """Whether the floor may support an idle call."""
        return self._estimate.trusted

    def floor(self, channels: Indices) -> Floor:
        return self._estimate.floor(channels)

    def glance(self, channels: Indices, power: Floats) -> Floor:
        """The floor for looks that must not be learned from, as clipping lowers the noise."""
        if self.trusted:
            return self.floor(channels)
        passing = self._start_afresh()
        passing.absorb(channels, power)
        return passing.floor(channels)

    def learn(self, channels: Indices, power: Floats, now_s: float) -> None:
        if self._estimate.absorb(channels, power) >= _FAILING_SHARE:
            self._rival = None
            return
        if self._rival is None:
            self._rival, self._rival_since_s, self._rival_share = self._start_afresh(), now_s, 0.0
        self._rival_share += (self._rival.absorb(channels, power) - self._rival_share) / 16
        if now_s - self._rival_since_s >= RISE_S and self._rival.trusted:
            if self._rival_share >= _FITTING_SHARE:
                self._estimate = self._rival
            self._rival = None

    def _start_afresh(self) -> _Estimate:
        return _Estimate(self._band, self._step, self._given)
