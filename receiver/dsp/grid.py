"""How finely one tuning is measured, so that channels of any width and place can be read off it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

#: A row of the spectrogram is filtered from this many rows of samples.
ROW_TAPS = 4
# Neighbouring bins overlap, so a mean over them has this many times the variance.
_OVERLAP = 1.2
# With fewer bins a channel, a signal that keeps within its own would leak into the next.
_LEAST_BINS_A_CHANNEL = 8
# The floor is learned in cells of about this many samples a dwell, but in enough to show its shape.
_CELL_SAMPLES, _LEAST_CELLS, _MOST_CELLS = 128, 32, 256
# The spike at a tuner's centre has flanks of flicker noise, out to about this share of the rate.
_SPIKE_SHARE = 0.002


@dataclass(frozen=True)
class Grid:
    """A dwell's spectrogram has `rows` of `bins`, and the noise floor is learned in `cells`.

    Its columns rise in frequency and wrap round by `margin` bins at each end, since a channel or a
    cell may straddle the band's edge. Cell c is centred on (c - cells // 2) / cells of the rate.
    """

    rate_hz: float
    bins: int
    rows: int
    cells: int
    margin: int
    #: The relative variance that one entry brings to a mean of many.
    error: float

    @classmethod
    def of_channels(cls, rate_hz: float, channels: int, snapshots: int) -> Self:
        """For a front end that gives one mean power a channel."""
        return cls(rate_hz, channels, 1, channels, 0, 1 / snapshots)

    @classmethod
    def choose(cls, rate_hz: float, across: int, samples: int, by_channel: bool = False) -> Self:
        """For dwells of `samples`, and channels of which `across` fill the rate.

        Bins and rows grow together, so that tones and pulses are resolved alike. `by_channel`
        makes each cell a channel, for a receiver that observes only some at a time.
        """
        finer = max(_LEAST_BINS_A_CHANNEL, _power_of_two(math.sqrt(samples / across) / 2))
        while across * finer < 2 * _LEAST_CELLS and across * finer * 8 <= samples:
            finer *= 2
        bins = across * finer
        wanted = min(max(samples // _CELL_SAMPLES, _LEAST_CELLS), _MOST_CELLS)
        sizes = [size for size in range(2, bins // wanted + 1) if bins % size == 0]
        size = finer if by_channel else max(sizes, default=2)
        margin = max(finer, size) // 2 + 1
        return cls(rate_hz, bins, -(-samples // bins), bins // size, margin, _OVERLAP)

    @cached_property
    def bin_hz(self) -> float:
        return self.rate_hz / self.bins

    @cached_property
    def columns(self) -> int:
        return self.bins + 2 * self.margin

    @cached_property
    def center_column(self) -> int:
        return self.margin + self.bins // 2

    @cached_property
    def cell_bins(self) -> int:
        return self.bins // self.cells

    @cached_property
    def first_cell_column(self) -> int:
        return self.center_column - self.cells // 2 * self.cell_bins - self.cell_bins // 2

    @cached_property
    def window_samples(self) -> int:
        """How many samples the rows are filtered from."""
        return (self.rows + ROW_TAPS - 1) * self.bins

    @cached_property
    def spike_bins(self) -> int:
        """How far to each side of the centre the spike reaches."""
        return max(1, round(_SPIKE_SHARE * self.bins)) if self.margin else 0

    @cached_property
    def spike_hz(self) -> float:
        """How far from the centre a channel must keep, with room for a tuner that rounds."""
        return (self.spike_bins + 0.75) * self.bin_hz


def _power_of_two(at_most: float) -> int:
    return 1 << max(int(at_most).bit_length() - 1, 0)


def channels_across(rate_hz: float, narrowest_hz: float) -> int:
    """At least as many as fill the rate, in four significant bits, which keeps the FFT quick."""
    across = math.ceil(rate_hz / narrowest_hz - 1e-6)
    step = 1 << max(across.bit_length() - 4, 0)
    return -(-across // step) * step
