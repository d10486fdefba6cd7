"""Estimates each channel's noise floor from unmixed looks.

A floor that is too high hides signals and one that is too low only wastes channels, so every
doubt resolves downwards. Each channel keeps the mean of its quietest cluster of looks. A channel
that is never idle has no such cluster, so it is held to the trend of its neighbours.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.special import gammaincinv

from policy.interfaces import Floats, Indices
from receiver.frontends.interfaces import Band
from receiver.recovery.floor_shape import envelope, mirror_skirts, shelf_level, skirt_channels

_MOST_LOOKS, _SETTLED_LOOKS = 64, 8
# A look is a dip when noise alone would be that low this seldom.
_DIP_CHANCE = 1e-6
# Standard errors by which a level must be clear of the weakest signal to pass for a floor.
_SURE_SIGMAS = 3.0
# A settled level may drift up by 0.05 dB a second; anything faster is a signal fading in.
_DRIFT_A_SECOND = 0.005 * math.log(10)
# Quiet looks that must agree before the floor supports an idle call.
_TRUSTED_LOOKS = 12
# Where most looks disagree, the band is crowded, and may show an idle channel only after this many.
_CROWDED_LOOKS = 128
_REMEMBERED_LOOKS = 4096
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


@njit("void(f8[:, ::1], i8[::1], f8[::1], f8, f8, f8, f8)", cache=True)
def _absorb(
    state: Floats,
    channels: Indices,
    power: Floats,
    sigma: float,
    dip: float,
    step: float,
    drift: float,
) -> None:
    """Fold looks into each channel's quiet level. `drift` is all that is allowed since the start.

    The rows of `state`: the level; its count of looks; its log, or that of a dip; that plus a
    standard error; and the lowest that it has settled at, less the drift allowed until then.
    """
    level, looks, lowest, ceiling, anchor = state[0], state[1], state[2], state[3], state[4]
    for i in range(len(channels)):
        c = channels[i]
        rise = math.log(power[i] / level[c]) if looks[c] else -np.inf
        dipped = rise < dip
        if dipped and (looks[c] < _SETTLED_LOOKS or rise < dip - step):
            level[c], looks[c] = power[i], 1
        elif dipped:
            # It counts for now, but a settled level gives way only if the next look agrees.
            looks[c] = _SETTLED_LOOKS - 1
        elif rise < step / 2:
            looks[c] = min(looks[c] + 1, _MOST_LOOKS)
            level[c] += (power[i] - level[c]) / looks[c]
        error = sigma / math.sqrt(looks[c])
        lowest[c] = math.log(power[i] if dipped else level[c])
        if looks[c] >= _SETTLED_LOOKS:
            anchor[c] = min(anchor[c], lowest[c] + 2 * error - drift)
        if lowest[c] > anchor[c] + drift + step / 6:
            lowest[c] = anchor[c] + drift + step / 6
            level[c] = math.exp(lowest[c])
        # The lowest of many noisy levels is too low; a standard error on each makes up for it.
        ceiling[c] = lowest[c] + error


@njit("void(f8[::1], f8[::1], f8[::1], f8, f8[::1])", cache=True)
def _settle(lowest: Floats, ceiling: Floats, trend: Floats, step: float, floor: Floats) -> None:
    """A channel's own level counts in full near the trend, and not at all a signal above it."""
    for c in range(len(floor)):
        highest = lowest[c] + _SURE_SIGMAS * (ceiling[c] - lowest[c])
        allowance = step - (highest - trend[c]) if highest < trend[c] + step else 0.0
        floor[c] = math.exp(min(lowest[c], trend[c] + allowance))


@njit("UniTuple(i8, 3)(i8[::1], f8[::1], f8[::1], i8, f8, f8)", cache=True)
def _count_looks(
    channels: Indices,
    power: Floats,
    trend: Floats,
    skirt: int,
    quiet_below: float,
    gap_below: float,
) -> tuple[int, int, int]:
    """Looks in the passband: all, the quiet, and those between quiet and the weakest signal."""
    looks = quiet = between = 0
    for i in range(len(channels)):
        if skirt <= channels[i] < len(trend) - skirt:
            rise = math.log(power[i]) - trend[channels[i]]
            looks += 1
            quiet += rise < quiet_below
            between += quiet_below <= rise < gap_below
    return looks, quiet, between


class _Estimate:
    def __init__(self, band: Band, step: float, given: float | None) -> None:
        self._step, self._given = step, given
        self._skirt = skirt_channels(band.channels, band.tuned)
        snapshots = band.dwell_snapshots
        self._sigma = snapshots**-0.5
        self._dip = min(math.log(gammaincinv(snapshots, _DIP_CHANCE) / snapshots), -step / 3)
        self._state = np.full((5, band.channels), np.inf)
        self._state[:2] = 0
        _, self._looks, self._lowest, self._ceiling, _ = self._state
        self._seen = self._quiet = self._between = 0.0
        self.levels = np.full(band.channels, np.inf)
        self.complete = self.trusted = False

    def absorb(self, channels: Indices, power: Floats, now_s: float) -> float:
        """Returns the share of the looks that were quiet."""
        ceiling, skirt, step = self._ceiling, self._skirt, self._step
        _absorb(self._state, channels, power, self._sigma, self._dip, step, _DRIFT_A_SECOND * now_s)
        self.complete = self.complete or bool(self._looks.all())
        if self._given is None:
            trend = envelope(ceiling, skirt, step)
            shelf = shelf_level(ceiling, trend, skirt)
            convincing = self._weigh_looks(channels, power, trend)
            self.trusted = self.complete and (convincing or shelf < np.inf)
        else:
            trend, self.trusted = np.full(len(ceiling), math.log(self._given)), True
            shelf = np.inf
        mirror_skirts(ceiling, trend, skirt, step)
        _settle(self._lowest, ceiling, np.minimum(trend, shelf), step, self.levels)
        return np.count_nonzero(power < self.levels[channels] * math.exp(step / 2)) / len(power)

    def _weigh_looks(self, channels: Indices, power: Floats, trend: Floats) -> bool:
        """Whether the quiet looks are a floor, rather than the weakest of many signals.

        Either most looks are quiet, or a gap lies above them: signals' levels run on without one.
        """
        step = self._step
        gap = max(0.0, step / 2 - _SURE_SIGMAS * self._sigma)
        seen, quiet, between = _count_looks(
            channels, power, trend, self._skirt, step / 2, step / 2 + gap
        )
        keep = 1 - min(seen / _REMEMBERED_LOOKS, 0.25)
        self._seen = keep * self._seen + seen
        self._quiet = keep * self._quiet + quiet
        self._between = keep * self._between + between
        has_gap = self._seen >= _CROWDED_LOOKS and self._between <= self._quiet * gap / (1.5 * step)
        return self._quiet >= _TRUSTED_LOOKS and (self._quiet >= self._seen / 2 or has_gap)

    def floor(self, channels: Indices) -> Floor:
        variance = self._sigma**2 / np.maximum(self._looks[channels], 1) + _LEAST_ERROR**2
        return Floor(self.levels[channels], variance)


class NoiseFloor:
    """Follows a fall at once and a slow drift as it goes; a step up only after `RISE_S`.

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

    def follow_gain(self, rise: float) -> None:
        pass

    def glance(self, channels: Indices, power: Floats) -> Floor:
        """The floor for looks that must not be learned from, as clipping lowers the noise."""
        if self.trusted:
            return self.floor(channels)
        passing = self._start_afresh()
        passing.absorb(channels, power, 0.0)
        return passing.floor(channels)

    def learn(self, channels: Indices, power: Floats, now_s: float) -> None:
        if self._estimate.absorb(channels, power, now_s) >= _FAILING_SHARE:
            self._rival = None
            return
        if self._rival is None:
            self._rival, self._rival_since_s, self._rival_share = self._start_afresh(), now_s, 0.0
        self._rival_share += (self._rival.absorb(channels, power, now_s) - self._rival_share) / 16
        if now_s - self._rival_since_s >= RISE_S and self._rival.complete:
            # A change of gain lifts every channel; a signal leaves some behind.
            rise = np.log(self._rival.levels / self._estimate.levels)
            if self._rival_share >= _FITTING_SHARE and rise.min() >= np.median(rise) / 2:
                self._estimate = self._rival
            self._rival = None

    def _start_afresh(self) -> _Estimate:
        return _Estimate(self._band, self._step, self._given)
