"""Any IQ stream as a front end: its spectrogram, or its channels mixed digitally."""

import numpy as np
from numpy.typing import NDArray

from policy.interfaces import Plan
from receiver.dsp.balance import Balance
from receiver.dsp.buffers import aligned_zeros
from receiver.dsp.channelizer import TAPS, Channelizer
from receiver.dsp.grid import ROW_TAPS, Grid
from receiver.dsp.mixer import DigitalMixer
from receiver.dsp.screening import HIDING_SHARE, screen
from receiver.dsp.spectrogram import Analyser
from receiver.frontends.adapters import Tapped
from receiver.frontends.interfaces import (
    Band,
    BranchSamples,
    Capabilities,
    Dwell,
    IqSource,
    Listener,
    Measurement,
    Powers,
)
from receiver.status import Status


class WidebandFrontEnd:
    """The filters are centred on the dwell, and so reach into the dwells on either side.

    Where the stream starts, ends or breaks, a dwell has fewer rows. Padding instead would switch
    strong signals on at once and splash them over the band.
    """

    def __init__(
        self, source: IqSource, band: Band, grid: Grid, branches: int, rng: np.random.Generator
    ) -> None:
        self._source, self.band, self._grid = source, band, grid
        self._analyser, self._balance = Analyser(grid), Balance()
        self._behind = (grid.window_samples - band.dwell_samples) // 2
        self._raw, self._balanced = aligned_zeros((2, grid.window_samples), np.complex64)
        self._held = self._position = 0
        worst_gain, mixes = 1.0, band.centers_hz is None
        if mixes:
            channelizer = Channelizer(band.channels)
            self._mixer = DigitalMixer(channelizer, band.dwell_snapshots, rng)
            worst_gain = channelizer.worst_gain
        self.capabilities = Capabilities(
            branches, grid, mixes, tuned=True, worst_gain=worst_gain, tap=self._tap
        )

    def measure(self, plan: Plan) -> Dwell | None:
        band, raw, length = self.band, self._raw, self.band.dwell_samples
        first, held = (0, self._held) if self._held else (self._behind, self._behind)
        raw[: self._held] = raw[length : length + self._held]
        reading = self._source.read(raw[held:])
        end = held + reading.filled
        covered = min(end - self._behind, length)
        if covered < (band.least_samples or length) or (covered < length and self._is_live):
            return None

        first_sample = self._position
        self._position += length
        if reading.lost:
            # The break may lie in the samples read ahead, so the next dwell starts without them.
            self._position += reading.lost + len(raw) - self._behind - length
            self._held = 0
            measurement = Measurement(None, Status.LOST_SAMPLES)
        else:
            self._held = max(end - length, 0)
            measurement = self._carry_out(plan, first, end)
        samples = covered if covered < length else None
        return Dwell(
            first_sample, measurement, None, reading.lost, reading.arrived_s, None, samples
        )

    @property
    def _is_live(self) -> bool:
        return self.band.stream.batch_s is not None

    def _carry_out(self, plan: Plan, first: int, end: int) -> Measurement:
        """From the samples held between `first` and `end`."""
        band, samples = self.band, self._balanced
        status = screen(self._raw[first:end], HIDING_SHARE)
        if status is Status.INVALID_SAMPLES:
            return Measurement(None, status)
        self._balance.correct(self._raw[first:end], samples[first:end])
        if plan.mixture is not None:
            start = self._behind - TAPS // 2 * band.channels
            stop = min(start + band.dwell_samples + (TAPS - 1) * band.channels, end)
            start = max(start, first)
            window = samples[start : stop - (stop - start) % band.channels].reshape(
                -1, band.channels
            )
            mixed = self._mixer.mix(window, plan.channels, plan.mixture)
            return Measurement(BranchSamples(mixed, len(mixed)), status)
        if end - first < ROW_TAPS * self._grid.bins:
            return Measurement(None, Status.CALIBRATING)
        # What is left over from whole rows goes where the dwell beside this one covers it.
        spare = 0 if first else end % self._grid.bins
        power = self._analyser.power(samples[first + spare : end])
        if not (whole := self.capabilities.branches == band.channels):
            power *= self._sensed_columns(plan)
        own = samples[self._behind : min(self._behind + band.dwell_samples, end)]
        clipped = status is Status.CLIPPED
        row = first + spare + (ROW_TAPS - 1) / 2 * self._grid.bins - self._behind
        seen = Powers(power, plan.channels, whole, band.stream.center_hz, clipped, own, 0, 0, row)
        return Measurement((seen,), status)

    def _sensed_columns(self, plan: Plan) -> NDArray[np.bool_]:
        grid, sensed = self._grid, np.zeros(self._grid.columns, np.bool_)
        starts = grid.first_cell_column + plan.channels * grid.cell_bins
        sensed[np.add.outer(starts, np.arange(grid.cell_bins + 1))] = True
        return sensed

    def _tap(self, listener: Listener) -> None:
        self._source = Tapped(self._source, listener)

    def close(self) -> None:
        self._source.close()
