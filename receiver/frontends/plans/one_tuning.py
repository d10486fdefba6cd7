"""A channel plan on one tuning: a recording, a stream, or a radio that holds the whole band."""

from collections.abc import Callable

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from policy.interfaces import Plan
from receiver.frontends.interfaces import Band, Dwell, IqSource, Measurement, Spectrum, Stream
from receiver.frontends.plans.channels import ChannelPlan
from receiver.frontends.plans.grid import Grid
from receiver.frontends.wideband import WidebandFrontEnd
from receiver.status import Status


def planned_band(stream: Stream, channels: ChannelPlan, grid: Grid, bin_gain: float) -> Band:
    """`bin_gain` is the `worst_gain` of the bins."""
    narrowest_hz = float(channels.widths_hz.min())
    # A channel takes in each bin that it touches, and so the noise of up to two more.
    kept = narrowest_hz / (narrowest_hz + 2 * grid.bin_hz)
    return Band(
        stream,
        len(channels),
        round(grid.rows * narrowest_hz / grid.bin_hz),
        worst_gain=bin_gain * kept,
        centers_hz=channels.centers_hz,
        plan=channels,
        grid=grid,
    )


class PlannedFrontEnd:
    def __init__(
        self, source: IqSource, channels: ChannelPlan, grid: Grid, rng: np.random.Generator
    ) -> None:
        self._bins = WidebandFrontEnd(source, grid.bins, grid.rows, 1, rng)
        self._every_bin = Plan(np.arange(grid.bins))
        self.band = planned_band(source.stream, channels, grid, self._bins.band.worst_gain)

    def measure(self, plan: Plan) -> Dwell | None:
        dwell = self._bins.measure(self._every_bin)
        if dwell is None or (seen := dwell.measurement).power is None:
            return dwell
        stream = self.band.stream
        time_s, clipped = dwell.first_sample / stream.rate_hz, seen.status is Status.CLIPPED
        spectrum = Spectrum(0, 0, stream.center_hz, time_s, plan.channels, seen.power, clipped)
        measurement = Measurement(seen.snapshots, status=seen.status, spectra=(spectrum,))
        return structs.replace(dwell, measurement=measurement)

    def tap(self, listener: Callable[[NDArray[np.complex64], int], None]) -> None:
        self._bins.tap(listener)

    def close(self) -> None:
        self._bins.close()
