"""The emulated world as a front end."""

import numpy as np

from channel_emulator.occupancy import MarkovOccupancy, Scene
from channel_emulator.signals import branch_samples, channel_powers
from policy.interfaces import Plan
from receiver.frontends.interfaces import Band, Dwell, Measurement


class EmulatorFrontEnd:
    def __init__(self, band: Band, scene: Scene, noisy: bool, rng: np.random.Generator) -> None:
        self.band = band
        self._noisy = noisy
        # Plans draw different amounts from the signals' stream; the occupancy must not notice.
        occupancy_rng, self._rng = rng.spawn(2)
        self._occupancy = MarkovOccupancy(scene, occupancy_rng)
        self._position = 0

    def measure(self, plan: Plan) -> Dwell:
        band = self.band
        if self._position % band.slot_samples == 0:
            self._snr = self._occupancy.advance()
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
        dwell = Dwell(self._position, measurement, truth=self._snr.nonzero()[0])
        self._position += band.dwell_samples
        return dwell

    def close(self) -> None:
        """The emulator holds nothing that needs releasing."""
