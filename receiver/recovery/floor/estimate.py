"""Estimates each channel's noise floor from unmixed looks.

A floor that is too high hides signals and one that is too low only wastes channels, so every
doubt resolves downwards. Each channel keeps the mean of its quietest cluster of looks. A channel
that is never idle has no such cluster, so it is held to the trend of its neighbours.
"""

import math

import numpy as np
from msgspec import Struct
from scipy.special import gammainc, gammaincinv

from policy.interfaces import Floats, Indices
from receiver.frontends.interfaces import Band
from receiver.recovery.floor import quiet_levels
from receiver.recovery.floor.shape import (
    fit_trend,
    mirror_skirts,
    skirt_channels,
)
from receiver.recovery.floor.trust import RIVAL_IDLE_SHARE, FloorTrust

# A look is a dip when noise alone would be that low this seldom.
_DIP_CHANCE = 1e-6
# A settled level may drift up by 0.05 dB a second; anything faster is a signal fading in.
_DRIFT_A_SECOND = 0.005 * math.log(10)
# The looks, and the mixed dwells, over which the whole band's gain is followed.
_GAIN_LOOKS, _GAIN_DWELLS = 16, 16
# Unless the weakest signal is this many standard errors clear of the quiet looks, a crowd of them
# would drag the gain up. It is then followed only while this share of the low looks is quiet.
_SHARP_SIGMAS, _CALM_SHARE = 4.0, 0.7
# Below this share, they would drag single channels up too, so levels are held, and to the trend.
_CROWDED_SHARE = 0.4
# Looks as short as this many snapshots need more of them.
_SHORT_SNAPSHOTS = 2048
# The share of the weakest signals that may pass for noise when short looks check the floor.
_CONTAMINATION = 0.02
# The levels of looks that short keep an error of this share of a step.
_BLURRED_ERROR = 0.09
# The relative error of a floor that averaging does not remove.
_LEAST_ERROR = 0.02
# How far below the passband a real tuner leaves the channel on its edges.
_EDGE_DROOP = np.log([1.4, 5.0])
# How long the whole band must stand evenly higher before that is taken for a change of gain.
RISE_S = 10.0
# Shares of looks that are quiet: below the first a floor is failing, above the second it fits.
_FAILING_SHARE, _FITTING_SHARE = 0.25, 0.5


class Floor(Struct, frozen=True):
    """Noise power for some channels, and its relative variance."""

    level: Floats
    variance: Floats


def _mean_below(edge: float, snapshots: int) -> float:
    """The mean of those looks at unit noise that are below `edge`."""
    return float(gammainc(snapshots + 1, snapshots * edge) / gammainc(snapshots, snapshots * edge))


class _Estimate:
    def __init__(
        self, band: Band, step: float, given: float | None, wary: bool | None, shelves: bool
    ) -> None:
        self._step, self._given, self._wary, self._shelves = step, given, wary, shelves
        self._skirt = skirt_channels(band.channels, band.tuned)
        snapshots = band.dwell_snapshots
        self._sigma = snapshots**-0.5
        self._dip = min(math.log(gammaincinv(snapshots, _DIP_CHANCE) / snapshots), -step / 3)
        self._state = np.full((5, band.channels), np.inf)
        self._state[:2] = 0
        _, self._looks, self._lowest, self._ceiling, _ = self._state
        self._memory = max(_GAIN_LOOKS, _SHORT_SNAPSHOTS / snapshots)
        self._headroom, self._shifted_s, self._quiet_share = step / 4, 0.0, 0.5
        self._sharp = step / 2 > _SHARP_SIGMAS * self._sigma
        # Weak signals pass for quiet in short looks, and lift the levels. The lowest looks, which
        # hold almost none of them, tell by how much.
        self._clean = math.exp(step) * float(gammaincinv(snapshots, _CONTAMINATION)) / snapshots
        self._blurred = self._clean < math.exp(step / 2)
        self._clean = max(self._clean, 1.0)
        self._clean_mean = _mean_below(self._clean, snapshots)
        # A level is the mean of its quiet looks only, which is a little below the noise's.
        self._quiet_mean = _mean_below(math.exp(step / 2), snapshots)
        self._shortfall = self._quiet_mean * (1 + RIVAL_IDLE_SHARE * math.expm1(-step))
        self._excess = 0.0
        self._least_error = max(_BLURRED_ERROR * step * self._blurred, _LEAST_ERROR)
        self._trust = FloorTrust(self._skirt, step, snapshots, self._blurred)
        self.levels, self._trend = np.full((2, band.channels), np.inf)
        self.complete = self.trusted = False

    def absorb(self, channels: Indices, power: Floats, now_s: float) -> float:
        """Returns the share of the looks that were quiet."""
        ceiling, skirt, step = self._ceiling, self._skirt, self._step
        before, own = np.empty(len(power)), np.empty(len(power))
        own_pull, floor_pull = quiet_levels.pulls(
            self._state,
            self.levels,
            channels,
            power,
            self._dip,
            step,
            self._clean,
            self._clean_mean,
            self._memory,
            before,
            own,
        )
        self.shift(own_pull, now_s)
        if self._blurred:
            self._excess = min(max(self._excess - floor_pull, 0.0), step)
            # The trend errs low in short looks, and would hide a floor that is lower still.
            before = np.where(own * (self._looks[channels] > 2), own / self._shortfall, np.inf)
        crowded = not self._sharp and self._quiet_share < _CROWDED_SHARE
        quiet_levels.absorb(
            self._state,
            channels,
            power,
            self._sigma,
            self._dip,
            step,
            _DRIFT_A_SECOND * now_s,
            crowded,
        )
        if not self.complete and self._looks.all():
            self.complete = True
            # A real tuner falls away at the band's edge; so may a crowd, but by any amount.
            droop = np.median(self._lowest) - self._lowest[0]
            off_air = skirt and _EDGE_DROOP[0] < droop < _EDGE_DROOP[1]
            if off_air if self._wary is None else not self._wary:
                self._trust.dismiss_rival()
        trend, shelf = self._trend, math.inf
        if self._given is None:
            edges = fit_trend(ceiling, skirt, step, self._blurred, crowded, trend)
            shelf = edges if self._shelves else shelf
            convincing = self._trust.weigh(channels, power, before, trend)
            self.trusted = self.complete and (convincing or shelf < math.inf)
        else:
            trend[:], self.trusted = math.log(self._given), True
        mirror_skirts(ceiling, trend, skirt, step)
        scale = math.exp(-self._excess) / self._quiet_mean if self._blurred else 1.0
        quiet, near = quiet_levels.settle(
            self._state, self.levels, channels, power, trend, shelf, step, crowded, scale
        )
        self._quiet_share += (quiet - near * self._quiet_share) / (near + _GAIN_LOOKS)
        return quiet / len(power)

    def shift(self, rise: float, now_s: float) -> None:
        """Move every level together. Beyond a little headroom, they rise only as a drift may."""
        drift = _DRIFT_A_SECOND * (now_s - self._shifted_s)
        headroom = min(self._headroom + drift, self._step / 4)
        rise = min(rise, headroom) if self._sharp or self._quiet_share > _CALM_SHARE else 0.0
        self._headroom, self._shifted_s = headroom - rise, now_s
        quiet_levels.shift(self._state, self.levels, rise)

    def floor(self, channels: Indices) -> Floor:
        level, variance = np.empty(len(channels)), np.empty(len(channels))
        quiet_levels.look_up(
            self._state,
            self.levels,
            channels,
            self._sigma,
            self._least_error,
            self._step,
            level,
            variance,
        )
        return Floor(level, variance)


class NoiseFloor:
    """Follows a fall at once and a slow drift as it goes; a step up only after `RISE_S`.

    `given` is a measured floor. It replaces the trend, so a band that is always full shows.
    `wary` waits until a crowd of equal signals is ruled out; None does, except on a real tuner.
    `shelves` lets skirts that level out count as the floor under a signal.
    """

    def __init__(
        self,
        band: Band,
        min_snr: float,
        given: float | None = None,
        wary: bool | None = True,
        shelves: bool = True,
    ) -> None:
        self._band, self._given, self._wary, self._shelves = band, given, wary, shelves
        # The rise in log power that makes a channel busy, but no more than a floor may ripple.
        self._step = math.log1p(min(min_snr, 1))
        self._estimate = self._start_afresh()
        self._rival: _Estimate | None = None
        self._rival_since_s = self._rival_share = self._mixed_rise = 0.0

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

    def follow_gain(self, rise: float, now_s: float) -> None:
        """A mixed dwell found all its floors higher by about this share."""
        self._mixed_rise += (rise - self._mixed_rise) / _GAIN_DWELLS
        # Signals that may or may not be there bias that reading a little, so only the rest counts.
        if (beyond := abs(self._mixed_rise) - _LEAST_ERROR) > 0:
            self._estimate.shift(math.copysign(beyond, self._mixed_rise) / 4, now_s)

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
        if now_s - self._rival_since_s >= RISE_S and self._rival.trusted:
            # A change of gain lifts every channel; a signal leaves some behind.
            rise = np.log(self._rival.levels / self._estimate.levels)
            if self._rival_share >= _FITTING_SHARE and rise.min() >= np.median(rise) / 2:
                self._estimate = self._rival
            self._rival = None

    def _start_afresh(self) -> _Estimate:
        return _Estimate(self._band, self._step, self._given, self._wary, self._shelves)
