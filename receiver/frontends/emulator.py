"""The emulated world as a front end."""

from collections.abc import Iterator

import numpy as np

from channel_emulator.occupancy import MarkovOccupancy, Scene
from channel_emulator.signals import branch_samples, channel_powers
from policy.interfaces import Floats, Indices, Plan
from receiver.frontends.interfaces import Band, Dwell, Measurement
from receiver.settings import Settings


class EmulatorFrontEnd:
    """`sweeps` replaces the Markov chains, a row a slot: 1 is busy, 0 idle and NaN unknown."""

    def __init__(
        self,
        band: Band,
        settings: Settings,
        rng: np.random.Generator,
        sweeps: Iterator[Floats] | None = None,
    ) -> None:
        self.band, self._sweeps = band, sweeps
        self._noisy = not settings.noiseless
        self._missing: Indices | None = None
        scene = Scene(band.channels, settings.p00, settings.p10, settings.snr, settings.hold_snr)
        # Plans draw different amounts from the signals' stream; the occupancy must not notice.
        occupancy_rng, self._rng = rng.spawn(2)
        self._occupancy = MarkovOccupancy(scene, occupancy_rng)
        self._position = 0

    def measure(self, plan: Plan) -> Dwell | None:
        band = self.band
        if self._position % band.slot_samples == 0:
            if self._sweeps is None:
                self._snr = self._occupancy.advance()
            elif (sweep := next(self._sweeps, None)) is None:
                return None
            else:
                self._snr = self._occupancy.occupy(sweep == 1)
                self._missing = np.isnan(sweep).nonzero()[0]
        sensed, snapshots = self._snr[plan.channels], band.dwell_snapshots
        if plan.mixture is None:
            power = channel_powers(sensed, snapshots, self._noisy, self._rng)
            measurement = Measurement(snapshots, power=power)
        else:
            if not self._noisy:
                # Without noise, snapshots past the first K add nothing to their span.
                snapshots = min(snapshots, len(plan.mixture))
            samples = branch_samples(sensed, plan.mixture, snapshots, self._noisy, self._rng)
            measurement = Measurement(snapshots, samples=samples)
        dwell = Dwell(self._position, measurement, self._snr.nonzero()[0], missing=self._missing)
        self._position += band.dwell_samples
        return dwell

    def close(self) -> None:
        """The emulator holds nothing that needs releasing."""
