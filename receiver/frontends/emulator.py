"""The emulated world as a front end."""

import math
from collections.abc import Iterator

import numpy as np

from channel_emulator.occupancy import Scene
from channel_emulator.world import Look, World
from policy.interfaces import Floats, Indices, Plan
from policy.windows import Windows
from receiver.dsp.grid import Grid
from receiver.frontends.interfaces import (
    Band,
    BranchSamples,
    Capabilities,
    Dwell,
    Measurement,
    channel_powers,
)
from receiver.settings import Settings
from receiver.status import Status


class EmulatorFrontEnd:
    """`sweeps` replaces the Markov chains, a row a slot: 1 is busy, 0 idle and NaN unknown."""

    def __init__(
        self,
        band: Band,
        settings: Settings,
        rng: np.random.Generator,
        sweeps: Iterator[Floats] | None = None,
    ) -> None:
        impaired, windows = settings.impair or (), None
        if settings.window:
            # The world moves in whole slots, so a retune misses whole slots.
            missed = math.ceil((settings.retune or 0) / band.slot_s - 1e-9)
            windows = Windows.adjacent(band.channels, settings.window, retune_slots=missed)
        self.band = band
        self.capabilities = Capabilities(
            settings.branches_of(band.channels),
            Grid.of_channels(band.stream.rate_hz, band.channels, band.dwell_snapshots),
            mixes=windows is None,
            windows=windows,
            tuned=not {"floor", "gain", "dc"}.isdisjoint(impaired),
            slotted="bursts" not in impaired,
        )
        scene = Scene(
            band.channels,
            settings.p00,
            settings.p10,
            settings.snr,
            settings.hold_snr,
            settings.jump,
            impaired,
            settings.traffic or (),
            settings.reschedule,
        )
        self._world = World(scene, not settings.noiseless, settings.linear_min_snr, rng)
        self._sweeps = sweeps
        self._missing: Indices | None = None
        edges = np.linspace(0, 1, band.dwells + 1).tolist()
        self._looks = [Look(band.dwell_snapshots, *edges[i : i + 2]) for i in range(band.dwells)]
        self._dwells_done = 0
        self._tuned_to: tuple[int, ...] = ()

    def _advance(self) -> bool:
        """Start the world's next slot; False if there is none."""
        if self._sweeps is None:
            self._world.advance()
        elif (sweep := next(self._sweeps, None)) is None:
            return False
        else:
            self._world.advance(sweep == 1)
            self._missing = np.isnan(sweep).nonzero()[0]
        return True

    def measure(self, plan: Plan) -> Dwell | None:
        world, look = self._world, self._looks[self._dwells_done % len(self._looks)]
        if (windows := self.capabilities.windows) and self._tuned_to not in ((), plan.windows):
            for _ in range(int(windows.retune_slots)):
                self._dwells_done += 1
                if not self._advance():
                    return None
        self._tuned_to = plan.windows
        if not look.begin and not self._advance():
            return None
        if plan.mixture is None:
            power = world.powers(plan.channels, look)
            measurement = Measurement(channel_powers(self.band, plan.channels, power))
        else:
            samples, clipped = world.branches(plan.channels, plan.mixture, look)
            status = Status.CLIPPED if clipped else Status.OK
            measurement = Measurement(BranchSamples(samples, look.snapshots), status)
        first_sample = self._dwells_done * self.band.dwell_samples
        self._dwells_done += 1
        return Dwell(first_sample, measurement, world.truth, missing=self._missing)

    def close(self) -> None:
        """The emulator holds nothing that needs releasing."""
