"""Predicts the share of idle channels that a dwell clears, and corrects itself by the outcomes."""

import math

import numpy as np
from numba import njit

from policy.interfaces import Floats
from policy.planner import busy_counts
from receiver.frontends.interfaces import Band
from receiver.recovery.decision import LEAST_EVIDENCE
from receiver.recovery.levels import LevelPrior
from receiver.recovery.mixed import LEAST_SWEEP_BUDGET, MixedFit, dense_margin, spare_s, sweep_s

# Folding more channels than this into a branch, or a covariance, buries a weak signal in noise.
_MOST_FOLDING, _MOST_CHANNELS_AN_ENTRY = 16, 4
_MOST_MIXED_CHANNELS = 512
_GAINS = np.geomspace(0.002, 1.0, 28)
_SIGMAS = np.linspace(-3.0, 3.0, 7)
_REFRESH_DWELLS = 64
_LEARNING_RATE, _FASTEST_RATE = 1 / 32, 0.5
# While nothing is mixed, corrections fade over this many dwells, so that mixing is tried again.
_FADING_DWELLS = 400
# Mixing must promise a little more than K separate looks, which also teach more.
_KEPT_DWELLS, _MOST_KEPT = 64, 0.96
# A fault that needs no signal, such as a wrong floor, counts as this many signals.
_STANDING_FAULTS = 0.25


@njit("UniTuple(f8[:, ::1], 2)(f8[::1], f8[::1], f8)", cache=True, fastmath=True)
def _detector_curves(levels: Floats, prior: Floats, snapshots: float) -> tuple[Floats, Floats]:
    """By gain: the evidence for idle at each of `_SIGMAS`; the dimensions that a signal takes."""
    evidence, taken = np.zeros((len(_GAINS), len(_SIGMAS))), np.zeros((1, len(_GAINS)))
    readings = 1 + _SIGMAS / math.sqrt(snapshots)
    for g, gain in enumerate(_GAINS):
        for j in range(len(levels)):
            scale = 1 + levels[j] * gain
            taken[0, g] += prior[j] * gain * (1 + levels[j]) / scale
            cost = snapshots * math.log(scale)
            for z in range(len(readings)):
                fit = snapshots * readings[z] * (1 - 1 / scale) - cost
                evidence[g, z] += prior[j] * math.exp(fit) if fit > -30 else 0.0
    return -np.log(evidence + 1e-15), taken


@njit(cache=True)
def _needed(size: float, busy: float, most_busy: float) -> float:
    """The evidence that an idle call takes when this many are busy."""
    return max(LEAST_EVIDENCE, math.log((busy + 0.5) / (size - busy + 0.5) / most_busy))


@njit("f8[:, ::1](f8[:, ::1], f8[::1], i8, i8, i8, f8, f8)", cache=True, error_model="numpy")
def _cleared(
    evidence: Floats,
    taken: Floats,
    branches: int,
    largest: int,
    counts: int,
    efficiency: float,
    most_busy: float,
) -> Floats:
    """Entry [L, k]: the share of idle channels cleared in a dwell that decodes.

    All gains add up to the K dimensions: (L - k) gain + k taken(gain) = K.
    """
    table = np.zeros((largest + 1, counts))
    step = math.log(_GAINS[1] / _GAINS[0])
    for k in range(counts):
        g = len(_GAINS) - 2
        for size in range(max(branches, k + 1), largest + 1):
            while g and (size - k) * _GAINS[g] + k * taken[g] > branches:
                g -= 1
            low = (size - k) * _GAINS[g] + k * taken[g]
            high = (size - k) * _GAINS[g + 1] + k * taken[g + 1]
            place = g + (branches - low) / (high - low)
            if size > branches:
                # Theory is exact for an empty band, so the correction grows with the signals.
                correction = efficiency ** ((k + 0.5) / (k / 2 + 0.5 + branches / 4))
                place += math.log(correction * max(1 - k / branches**2, 1e-3) ** 0.5) / step
            place = min(max(place, 0.0), len(_GAINS) - 1.0001)
            row, part = int(place), place % 1
            needed, before = _needed(size, k, most_busy), np.inf
            share = 1.0
            for z in range(len(_SIGMAS)):
                now = (1 - part) * evidence[row, z] + part * evidence[row + 1, z]
                if now < needed:
                    sigmas = _SIGMAS[z] - (needed - now) / (before - now)
                    share = 0.5 * math.erfc(-sigmas / 2**0.5) if z else 0.0
                    break
                before = now
            # With more channels than covariances, other sets of this many explain the data too.
            ambiguous = size > branches**2 and 2 * k > branches**2
            table[size, k] = 0.0 if ambiguous else share
    return table


@njit("UniTuple(f8, 3)(f8[::1], f8[::1], f8[::1], f8[::1])", cache=True)
def _forecast(
    belief: Floats, counts: Floats, decodes: Floats, cleared: Floats
) -> tuple[float, float, float]:
    """The chance that a dwell decodes, the idle channels that it promises, and its signals.

    `counts`, `decodes` and `cleared` are by the number of busy channels.
    """
    expected = promised = 0.0
    for k in range(len(counts)):
        expected += counts[k] * decodes[k]
        promised += counts[k] * decodes[k] * cleared[k] * (len(belief) - k)
    return expected, promised, len(belief) - belief.sum()


@njit("i8(f8[::1], i8, f8)", cache=True)
def _count_cleared(log_ratio: Floats, busy: int, most_busy: float) -> int:
    needed, found = _needed(len(log_ratio), busy, most_busy), 0
    for evidence in log_ratio:
        found += evidence < -needed
    return found


class YieldModel:
    def __init__(
        self, band: Band, branches: int, levels: LevelPrior, max_false_idle: float
    ) -> None:
        self._branches, self._levels, self._most_busy = branches, levels, max_false_idle
        self._snapshots = snapshots = band.dwell_snapshots
        folding = min(_MOST_FOLDING, _MOST_CHANNELS_AN_ENTRY * branches)
        largest = min(band.channels, folding * branches, _MOST_MIXED_CHANNELS)
        while largest > 2 * branches and (
            2 * LEAST_SWEEP_BUDGET * sweep_s(largest, largest / 8) > spare_s(band)
        ):
            largest -= 1
        self._mixes = branches < largest and snapshots >= 2 * branches
        self._largest = largest if self._mixes else branches
        # The signals that a fit can hold. Each costs its prior odds and the precision of its SNR.
        sizes = range(1, self._largest + 2) if self._mixes else [branches]
        margins = np.array([dense_margin(branches, size, snapshots) for size in sizes])
        self._capacity = (margins + math.log(max_false_idle)).clip(1) / (
            1.2 + math.log(snapshots) / 2
        )
        counts = min(self._largest, int(1.3 * self._capacity[-1]) + 3) if self._mixes else 1
        self._counts = np.arange(counts)
        room = (self._capacity[:, None] - self._counts) / (0.3 + 0.05 * self._capacity[:, None])
        self._within_capacity = 1 / (1 + np.exp(-room.clip(-30, 30)))
        self._efficiency, self._hazard, self._rate = 1.0, 0.0, _LEARNING_RATE
        # Whatever the model misses, the share of promises kept decides whether to mix.
        self._kept = 1.0
        self._dwells = self._next_refresh = 0
        self.load = np.ones(band.channels)
        self.refresh()

    def most_busy(self, size: int) -> int:
        """A dwell of this size that is overloaded had more busy channels than this."""
        return int(0.8 * self._capacity[min(size, len(self._capacity) - 1)])

    def learn_unmixed(self) -> None:
        self._hazard *= 1 - 1 / _FADING_DWELLS
        self._kept += (1 - self._kept) / (4 * _FADING_DWELLS)
        self._efficiency += (1 - self._efficiency) / _FADING_DWELLS
        self._tick()

    def learn(self, belief: Floats, fit: MixedFit | None) -> None:
        """`fit` is None for a dwell that failed."""
        size = len(belief)
        if not self._branches < size <= self._largest:
            return
        counts = busy_counts(belief, len(self._counts) - 1)[size]
        expected, promised, signals = _forecast(
            belief, counts, self._decodes[size], self._cleared[size]
        )
        found, faults = 0, signals + _STANDING_FAULTS
        self._hazard = max(0.0, self._hazard + self._rate * (expected - (fit is not None)) / faults)
        if fit is None:
            self._rate = min(2 * self._rate, _FASTEST_RATE)
            if self._rate > 2 * _LEARNING_RATE:
                self._next_refresh = 0
        else:
            self._rate = _LEARNING_RATE
            busy = min(round(fit.busy_count), size - 1, len(self._counts) - 1)
            found = _count_cleared(fit.log_ratio, busy, self._most_busy)
            surplus = found / (size - busy) - self._cleared.item(size, busy)
            self._efficiency = min(
                max(
                    self._efficiency * math.exp(1.5 * _LEARNING_RATE * surplus * (1 - busy / size)),
                    0.1,
                ),
                1.5,
            )
        self._kept += (found - self._kept * promised) / (promised + 1) / _KEPT_DWELLS
        self._tick()

    def _tick(self) -> None:
        self._dwells += 1
        if self._mixes and self._dwells >= self._next_refresh:
            self.refresh()

    def refresh(self) -> None:
        self._next_refresh = self._dwells + min(4 + self._dwells // 4, _REFRESH_DWELLS)
        snrs, branches = self._levels.snrs, self._branches
        evidence, taken = _detector_curves(snrs, self._levels.shared(), self._snapshots)
        self._cleared = _cleared(
            evidence,
            taken[0],
            branches,
            self._largest,
            len(self._counts),
            self._efficiency,
            self._most_busy,
        )
        self._decodes = self._within_capacity * np.exp(
            -self._hazard * (self._counts + _STANDING_FAULTS)
        )
        self.table: Floats = self._cleared * self._decodes * min(self._kept, _MOST_KEPT)
        self.table[branches] = self._cleared[branches, 0]
        # A signal of any level takes up capacity, and a loud one a whole dimension as well.
        self.load = self._levels.relative(1 + snrs / (snrs + 2 * self._largest / branches))
