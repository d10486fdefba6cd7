"""How finely a tuning is measured, so that channels of any width and place can be read off it."""

import math
from dataclasses import dataclass
from typing import Self

from receiver.errors import InputError
from receiver.frontends.slots import LEAST_IQ_SNAPSHOTS, MOST_IQ_SLOT_SAMPLES
from receiver.settings import Settings
from receiver.settings.band import DEFAULT_SNAPSHOTS, MOST_SNAPSHOTS
from receiver.settings.channel_plan import MOST_CHANNELS

# Enough cells to show the noise floor's shape, however wide the channels are.
_LEAST_CELLS = 32
# Odd, so that a bin lies on each cell's centre. Short slots have time only for the coarser ones.
_BINS_A_CELL = (9, 5, 3, 1)
# The spike at a tuner's centre has flanks of flicker noise, out to about this share of the rate.
_SPIKE_SHARE = 0.002


@dataclass(frozen=True, slots=True)
class Grid:
    """A slot is `rows` snapshots of the bins. The noise floor is followed in cells of several."""

    rate_hz: float
    cells: int
    bins_a_cell: int
    rows: int

    @classmethod
    def choose(cls, settings: Settings, rate_hz: float, narrowest_hz: float) -> Self:
        across = rate_hz / narrowest_hz
        if across > MOST_CHANNELS:
            raise InputError(
                f"--band has channels under 1/{MOST_CHANNELS:,} of the rate; "
                "widen them, or lower --rate"
            )
        # A length of four significant bits has only small factors, which keeps the FFT quick.
        step = 1 << max(1, math.ceil(across).bit_length() - 4)
        cells = max(_LEAST_CELLS, math.ceil(across / step) * step)
        samples = cells * float(DEFAULT_SNAPSHOTS)
        if settings.slot_time:
            samples = settings.slot_time * rate_hz
        elif settings.snapshots:
            samples = settings.snapshots * across
        if samples > (most := min(MOST_IQ_SLOT_SAMPLES, cells * MOST_SNAPSHOTS)):
            raise InputError(
                f"a slot of {samples:,.0f} samples is over the limit of {most:,}; "
                "lower --slot-time or --snapshots"
            )
        for bins_a_cell in _BINS_A_CELL:
            if (rows := round(samples / cells / bins_a_cell)) >= LEAST_IQ_SNAPSHOTS:
                return cls(rate_hz, cells, bins_a_cell, rows)
        raise InputError(
            f"a slot of {samples:,.0f} samples is too short for the channel filter; "
            f"raise --snapshots or --slot-time to give at least {cells * LEAST_IQ_SNAPSHOTS:,}"
        )

    @property
    def bins(self) -> int:
        return self.cells * self.bins_a_cell

    @property
    def bin_hz(self) -> float:
        return self.rate_hz / self.bins

    @property
    def slot_samples(self) -> int:
        return self.bins * self.rows

    @property
    def spike(self) -> slice:
        """The bins that the spike at the centre reaches."""
        flank = round(_SPIKE_SHARE * self.bins)
        return slice(self.bins // 2 - flank, self.bins // 2 + flank + 1)

    @property
    def spike_hz(self) -> float:
        """How far from the centre a channel must keep, with room for a tuner that rounds."""
        return float(self.spike.stop - self.bins // 2 - 0.25) * self.bin_hz
