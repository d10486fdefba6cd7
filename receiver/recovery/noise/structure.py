"""Tests what would pass for noise for a cyclic prefix or a comb of pilots. It needs no floor.

Either repeats the signal after a fixed delay, which puts a ripple on its fine spectrum, even where
only a slice of it is received. The ripple shows as a peak in the autocorrelation.

A single carrier has neither, but its envelope is steadier than noise's, so that I is small where Q
is large. Those of noise are independent, however coarse the converter, and also where it clips.
"""

import math

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from policy.interfaces import Floats, Indices
from receiver.recovery.noise.quiet import SIGMAS, STEP

# A frame is at least twice the longest symbol in use, the 3.6 ms of DVB-T2, if it can be.
_FRAME_S, _LONGEST_FRAME = 0.008, 1 << 17
#: A verdict rests on this many samples of the whole band.
BATCH = 1 << 20
# The next follows after this many times as long.
_REST, _REST_IF_FOUND = 63, 3
# A delay is judged against the mean over this many half samples on each side, but for the nearest.
# A comb of spurs has many peaks among those, and so does not stand out.
_NEIGHBOURS = 128
# White noise peaks at about 12 times that mean, and a real tuner's, with its spurs, at up to 55.
_PEAK = 80.0
# The parts of the band in which a ripple is looked for.
_REGIONS = 16
# E[I²Q²] / (E[I²] E[Q²]) is 1 for noise, about 0.75 for QPSK and 0.5 for FM. A tuner's own gain
# control and compression may lower it by this much.
_STEADIER = 0.05


def frame_samples(rate_hz: float, longest: float) -> int:
    """A power of two; or 0 where `longest` is too short to show any delay."""
    size = 1 << min(
        math.ceil(math.log2(max(_FRAME_S * rate_hz, 4096))),
        int(math.log2(min(longest, _LONGEST_FRAME))),
    )
    return size if size >= 2 * _NEIGHBOURS else 0


class StructureWatch:
    """Tests at the start and now and then after it, since a frame costs more than a slot."""

    def __init__(self, frame: int, cells: int, bins: int) -> None:
        self._test, self._resting, self._judged = StructureTest(frame, cells, bins), 0, 0
        self._lowest = math.inf
        #: The cells whose floor may be a signal, if there are any.
        self.found: NDArray[np.bool_] | None = None

    def outgrown(self, level: float) -> bool:
        """Whether the floor has risen over what was tested. If so, the test starts afresh."""
        if outgrown := level > self._lowest + STEP:
            self._test.clear()
            self._lowest, self._resting, self._judged = level, 0, 0
        self._lowest = min(self._lowest, level)
        return outgrown

    def add(
        self, samples: NDArray[np.complex64], follows: bool, cells: Indices, floor: Floats
    ) -> None:
        """`floor` is the logarithm of each cell's noise in a bin; `cells` are those observed."""
        if self._resting > 0:
            self._resting -= len(samples)
            return
        observed = np.zeros(len(floor))
        observed[cells] = np.exp(floor[cells])
        self._test.add(samples, follows and self._resting == 0, observed)
        self._resting = 0
        # A part of the band must be observed for longer to show as much.
        share = len(cells) / len(floor)
        if self._test.samples * share >= BATCH:
            self.found = None
            self.judge(floor)
            self._test.clear()
            self._resting = BATCH * (_REST if self.found is None else _REST_IF_FOUND) - 1
        elif 0 < (1 + 3 * share) * self._judged <= self._test.samples:
            self.judge(floor)

    def judge(self, floor: Floats) -> None:
        """By the samples so far, which can only add to what has been found."""
        self._judged = self._test.samples
        if (found := self._test.verdict(np.exp(floor))).any():
            self.found = found if self.found is None else found | self.found


class StructureTest:
    """Sums the spectra of frames of `size` samples, in the cells that stand at the floor.

    The floor is on the scale of a spectrogram of `bins`.
    """

    def __init__(self, size: int, cells: int, bins: int) -> None:
        self._size, self._cells = size, cells
        # Each bin's cell, in the order of the FFT.
        self._cell = (
            np.rint(scipy.fft.fftfreq(size) * cells).astype(np.int64) + cells // 2
        ) % cells
        self._bins = np.maximum(np.bincount(self._cell, minlength=cells), 1)
        window = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2
        self._window = (window / np.sqrt(bins * window @ window)).astype(np.float32)
        self._frame, self._filled = np.empty(size, np.complex64), 0
        self._sum, self._frames = np.zeros(size), np.zeros(cells)
        # Like clipping, the envelope is the converter's, and so of the whole band.
        self._steadiness, self._power = 0.0, np.zeros(cells)
        #: The samples summed since the last verdict.
        self.samples = 0

    def add(self, samples: NDArray[np.complex64], follows: bool, floor: Floats) -> None:
        """`floor` is each cell's noise power, zero where it is not observed."""
        self._filled *= follows
        while len(samples):
            part, samples = np.split(samples, [self._size - self._filled])
            self._frame[self._filled : self._filled + len(part)] = part
            self._filled = (self._filled + len(part)) % self._size
            if not self._filled:
                spectrum = scipy.fft.fft(self._frame * self._window, overwrite_x=True)
                power = spectrum.real**2 + spectrum.imag**2
                by_cell = self._by_cell(power)
                self._steadiness += _steadiness(self._frame)
                self._power += by_cell
                quiet = by_cell < floor * self._edge(1)
                # The flanks of signals on a raster of channels would make a ripple of their own.
                loud = ~quiet & (floor > 0)
                quiet &= ~(np.roll(loud, 1) | np.roll(loud, -1))
                self._sum += power * quiet[self._cell]
                self._frames += quiet
                self.samples += self._size

    def _by_cell(self, power: Floats) -> Floats:
        return np.bincount(self._cell, power, self._cells) / self._bins

    def _edge(self, frames: Floats | int) -> Floats:
        """How far above the floor a cell's mean may be and pass for noise."""
        return np.asarray(np.exp(STEP / 2) + SIGMAS / np.sqrt(frames * self._bins))

    def _is_steady(self, floor: Floats) -> bool:
        if not (self._power.any() and floor.max() < np.inf):
            return False
        power = self._power / (frames := self.samples / self._size)
        # Signals above the floor account for at most the square of their share of the power.
        explained = (1 - np.minimum(power, floor).sum() / power.sum()) ** 2
        # One sample's term has a standard deviation of 2, and more behind a narrow filter.
        chance = 4 * SIGMAS / self.samples**0.5
        return bool(self._steadiness / frames > _STEADIER + explained + chance)

    def verdict(self, floor: Floats) -> NDArray[np.bool_]:
        """The cells whose floor may be a signal. The sums are kept."""
        if self._is_steady(floor):
            return np.ones(self._cells, np.bool_)
        frames = np.maximum(self._frames, 1)
        mean = self._by_cell(self._sum) / frames
        passes = (mean > 0) & (mean < floor * self._edge(frames))
        if not passes.any():
            return passes
        weight = (self._frames * passes)[self._cell]
        # Steps from cell to cell would be a ripple themselves, so the means are interpolated.
        centers = (np.arange(self._cells) - self._cells // 2)[passes] / self._cells
        frequencies = scipy.fft.fftfreq(self._size)
        smooth = np.exp(np.interp(frequencies, centers, np.log(mean[passes]), period=1))
        # Each bin over that mean, clipped so that spurs count for no more than other bins.
        ripple = self._sum / (smooth * frames[self._cell]) - 1
        reach = 1 / np.sqrt(np.maximum(weight, 1))
        ripple = ripple.clip(-reach, reach) * weight
        region = self._cell * _REGIONS // self._cells
        found = np.zeros(_REGIONS, np.bool_)
        while (delay := _peak(ripple * ~found[region])) is not None:
            remaining = np.where(found, 0.0, np.bincount(region, weight, _REGIONS))
            turned = ripple * np.exp(2j * np.pi * delay * frequencies)
            sums = np.bincount(region, turned.real, _REGIONS) + 1j * np.bincount(
                region, turned.imag, _REGIONS
            )
            found |= _rippled(sums * ~found, remaining) & (remaining > 0)
        # A signal may end anywhere in the region beside the last that shows it.
        found |= np.roll(found, 1) | np.roll(found, -1)
        return found[np.arange(self._cells) * _REGIONS // self._cells]

    def clear(self) -> None:
        self._sum[:], self._frames[:], self.samples = 0, 0, 0
        self._steadiness, self._power[:] = 0.0, 0


def _steadiness(samples: NDArray[np.complex64]) -> float:
    """1 - E[I²Q²] / (E[I²] E[Q²]), about the mean. A burst counts as no less than -1."""
    centered = samples - samples.mean()
    i, q = (np.square(part, dtype=np.float64) for part in (centered.real, centered.imag))
    independent = float(i.mean() * q.mean())
    return max(1 - float(i @ q) / len(i) / independent, -1.0) if independent else 0.0


def _peak(ripple: Floats) -> float | None:
    """The delay in samples of the autocorrelation's peak, if it has one."""
    # Twice as many delays as samples, since a symbol is no whole number of them.
    power = np.abs(scipy.fft.rfft(scipy.fft.fftshift(ripple), 2 * len(ripple))) ** 2
    if not power.any():
        return None
    below, last = np.cumsum(np.append(0, power)), len(power)
    delays = np.arange(_NEIGHBOURS // 2, last)
    far, near = (
        (np.maximum(delays - reach, _NEIGHBOURS // 4), np.minimum(delays + reach + 1, last))
        for reach in (_NEIGHBOURS, _NEIGHBOURS // 8)
    )
    around = below[far[1]] - below[far[0]] - below[near[1]] + below[near[0]]
    ratios = power[delays] * (far[1] - far[0] - near[1] + near[0]) / around
    return float(delays[ratios.argmax()] / 2) if ratios.max() > _PEAK else None


def _rippled(sums: NDArray[np.complexfloating], weights: Floats) -> NDArray[np.bool_]:
    """The regions that do not plainly lack the ripple of the strongest run of them."""
    below, counts = np.cumsum(np.append(0, sums)), np.cumsum(np.append(0, weights))
    runs, sizes = np.abs(below - below[:, None]), np.maximum(counts - counts[:, None], 0)
    best = np.argmax(runs**2 / np.where(sizes > 0, sizes, np.inf))
    amplitude = runs.flat[best] / sizes.flat[best]
    weights = np.maximum(weights, 1)
    # The window correlates neighbouring bins, which doubles the variance.
    lacking = np.minimum(amplitude / 2, amplitude - SIGMAS / np.sqrt(weights))
    return np.asarray(np.abs(sums) / weights >= lacking)
