"""The noise floor of each tuning, held down by what the tuner's other tunings show."""

import math

import numpy as np

from policy.interfaces import Floats
from receiver.dsp.bins import bin_levels, cell_means
from receiver.dsp.spike import SPIKE_WANDER
from receiver.frontends.interfaces import Band, Spectrum, Stream
from receiver.frontends.plans.channels import USABLE_SHARE
from receiver.frontends.plans.grid import Grid
from receiver.recovery.floor.estimate import NoiseFloor
from receiver.recovery.floor.shape import DECIBEL

# How much higher one tuning's floor may be than another's: at once, and for each octave between.
_ALLOWED_RISE, _RISE_AN_OCTAVE = 1 * DECIBEL, 3 * DECIBEL


class Tuning:
    """One tuner at one frequency. It learns from every bin, whether in a channel or not."""

    def __init__(self, grid: Grid, min_snr: float, given_a_bin: float | None, alone: bool) -> None:
        cells = Band(Stream(grid.rate_hz, 0), grid.cells, grid.rows * grid.bins_a_cell, tuned=True)
        # Skirts that level out may be the floor under a wide signal; other tunings tell better.
        self._noise = NoiseFloor(cells, min_snr, given_a_bin, wary=False, shelves=alone)
        self._grid, self._cells = grid, np.arange(grid.cells)
        edge = round(grid.cells * (1 - USABLE_SHARE) / 2)
        self._passband = slice(edge, -edge)
        self._least_spike = np.full(grid.spike.stop - grid.spike.start, np.inf)

    @property
    def trusted(self) -> bool:
        return self._noise.trusted

    def look(self, spectrum: Spectrum) -> None:
        """Sets each bin's `floor` and its relative `variance`, and the passband's `level`."""
        grid, spike, power = self._grid, self._grid.spike, spectrum.power
        self._least_spike = np.minimum(self._least_spike, power[spike])
        cell_power = cell_means(power, grid.cells, spike.start, spike.stop)
        if spectrum.clipped:
            floor = self._noise.glance(self._cells, cell_power)
        else:
            self._noise.learn(self._cells, cell_power, spectrum.time_s)
            floor = self._noise.floor(self._cells)
        self.floor = bin_levels(floor.level, grid.bins_a_cell)
        self.variance = bin_levels(floor.variance, grid.bins_a_cell)
        passband = np.sort(floor.level[self._passband])
        self.level = float(passband[len(passband) // 2])

    def own_power(self, power: Floats, floor: Floats) -> Floats:
        """How much of each bin's power over the floor may be the tuner's spike."""
        spike, own = self._grid.spike, np.zeros(len(power))
        own[spike] = np.minimum(power[spike] - floor[spike], SPIKE_WANDER * self._least_spike)
        return np.maximum(own, 0)


class TuningFloors:
    """A transmitter wider than a tuning has the shape of noise there, but not its level."""

    def __init__(
        self, grid: Grid, tuners: int, windows: int, min_snr: float, given_a_bin: float | None
    ) -> None:
        self._settings = grid, min_snr, given_a_bin, windows == 1
        self._measured = given_a_bin is not None
        self._tunings: dict[tuple[int, int], Tuning] = {}
        self._log_levels = np.full((tuners, windows), np.inf)
        self._octaves = np.zeros(windows)
        self._rate_hz = grid.rate_hz

    def look(self, spectrum: Spectrum) -> tuple[Tuning, float]:
        """The tuning, and the factor that brings its floor in line with the others."""
        place = spectrum.tuner, spectrum.window
        if place not in self._tunings:
            self._tunings[place] = Tuning(*self._settings)
        tuning = self._tunings[place]
        tuning.look(spectrum)
        if self._measured:
            return tuning, 1.0
        log_level = math.log(tuning.level)
        if not spectrum.clipped:
            self._log_levels[place] = log_level
        self._octaves[spectrum.window] = octave = math.log2(max(spectrum.center_hz, self._rate_hz))
        others = self._log_levels[spectrum.tuner] + _RISE_AN_OCTAVE * np.abs(self._octaves - octave)
        return tuning, math.exp(min(others.min() + _ALLOWED_RISE - log_level, 0))
