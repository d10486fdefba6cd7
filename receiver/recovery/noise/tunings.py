"""The noise of each tuning of a front end, held down by what its other tunings show.

A transmitter wider than a tuning has the shape of noise there, but not its level.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from receiver.frontends.interfaces import WARM_UP_S, Band, Capabilities, Powers
from receiver.recovery.noise.floor import Cells
from receiver.recovery.noise.quiet import DECIBEL, STEP, spread_of
from receiver.recovery.noise.shape import layout_of
from receiver.recovery.noise.structure import BATCH, frame_samples
from receiver.recovery.noise.tuning import Tuning

# How much higher a tuner's floor may be an octave away.
_RISE_AN_OCTAVE = 3 * DECIBEL
# A stream is listened to for this long, or for this many samples, before anything is idle.
_LISTEN_S, _LISTEN_SAMPLES = 0.5, 1 << 23


class Known(NamedTuple):
    """What is known of the noise beforehand, on the scales of the options of the same names."""

    floor: float | None = None
    reference_floor: tuple[float, ...] | None = None


class Tunings:
    def __init__(
        self, band: Band, capabilities: Capabilities, min_snr: float | None, known: Known
    ) -> None:
        assert capabilities.grid is not None
        self._grid = grid = capabilities.grid
        has_iq, windows = grid.margin > 0, capabilities.windows
        #: Whether each window is a tuning of its own.
        self.hops = has_iq and windows is not None
        shape = (windows.tuners, len(windows.bounds)) if windows and self.hops else (1, 1)
        spike_cells = (grid.spike_bins + grid.cell_bins // 2) // grid.cell_bins
        self._cells = Cells(
            grid.cells,
            spread_of(grid.rows * grid.cell_bins / grid.error),
            layout_of(grid.cells, capabilities.tuned, spike_cells),
            min(math.log1p(min_snr or 1), STEP),
            alone=shape[1] == 1 and known == Known(),
            converted=has_iq,
            sweeps=self.hops,
        )
        narrowest = min(band.widths_hz) / grid.bin_hz if has_iq and band.widths_hz else None
        bins = narrowest or grid.bins / band.channels
        self._given = None if known.floor is None else known.floor * DECIBEL - math.log(bins)
        in_pieces = self.hops or capabilities.branches < band.channels
        length = (band.stream.rereadable and band.stream.samples) or math.inf
        longest = band.dwell_samples if in_pieces else length / 4
        self._frame = frame_samples(grid.rate_hz, longest) if has_iq else 0
        # Each part of the band is observed in only one of this many calibration dwells.
        pieces = band.channels / capabilities.branches
        # A file that is seen in pieces is not read ahead, and must not be spent on listening.
        most = min(max(_LISTEN_SAMPLES, pieces * BATCH), length / 8 if in_pieces else math.inf)
        #: How long it listens before anything is idle.
        self.listen_s = min(pieces * _LISTEN_S, most / grid.rate_hz) * (has_iq and not self.hops)
        self._warm_up_s = min(WARM_UP_S, length / grid.rate_hz / 10) if self.listen_s else 0.0
        self._tunings: dict[tuple[int, int], Tuning] = {}
        self._learned = np.full((*shape, grid.cells), np.inf)
        self._octaves = np.zeros(shape[1])
        self.only = self._tuning(0, 0)
        self._aside = np.full(grid.cells, np.inf)
        if known.reference_floor and known.floor is None:
            points = len(known.reference_floor)
            places = (np.arange(points) - points // 2) / points
            cells = (np.arange(grid.cells) - grid.cells // 2) / grid.cells
            reference_db = np.interp(cells, places, known.reference_floor, period=1)
            self._aside = reference_db * DECIBEL - math.log(grid.bins)
            if self.hops and band.centers_hz:
                # It was measured beyond either end of the band.
                low_hz, high_hz = (max(band.centers_hz[end], grid.rate_hz) for end in (0, -1))
                self._aside += _RISE_AN_OCTAVE * math.log2(high_hz / low_hz)
            self.only.model.refer_to(self._aside)

    def _tuning(self, tuner: int, window: int) -> Tuning:
        if (tuner, window) not in self._tunings:
            self._tunings[tuner, window] = Tuning(
                self._grid,
                replace(self._cells),
                self._given,
                self._frame,
                self._warm_up_s,
                self.listen_s,
            )
        return self._tunings[tuner, window]

    def observe(
        self, seen: Powers, spectrum: NDArray[np.float32], time_s: float, follows: bool
    ) -> Tuning:
        tuning = self._tuning(seen.tuner, seen.window)
        tuning.observe(seen, spectrum, time_s, follows and not self.hops)
        if self.hops and self._given is None:
            learned, octaves = self._learned[seen.tuner], self._octaves
            octaves[seen.window] = math.log2(max(seen.center_hz, self._grid.rate_hz))
            learned[seen.window] = np.inf
            allowance = _RISE_AN_OCTAVE * np.abs(octaves - octaves[seen.window])
            tuning.model.refer_to(np.fmin((learned + allowance[:, None]).min(axis=0), self._aside))
            if not seen.clipped:
                learned[seen.window] = tuning.model.learned
        return tuning

    def accept_floor(self) -> None:
        """Take whatever is quietest from now on for the floor, however high it is."""
        self._learned[:], self._aside[:], self._given = np.inf, np.inf, None
        for tuning in self._tunings.values():
            tuning.model.forget()
