"""Everything that is learned about the noise of one tuner at one frequency."""

import math

import numpy as np
from numpy.typing import NDArray

from policy.interfaces import Floats, Indices
from receiver.dsp.grid import Grid
from receiver.frontends.interfaces import Powers
from receiver.recovery.noise.floor import Cells
from receiver.recovery.noise.gaps import Gaps
from receiver.recovery.noise.model import NoiseModel
from receiver.recovery.noise.quiet import STEP
from receiver.recovery.noise.structure import StructureWatch
from receiver.status import Status


class Tuning:
    """Nothing is idle for its first `listen_s` seconds, in which gaps and structure may show."""

    def __init__(
        self, grid: Grid, cells: Cells, model: NoiseModel, frame: int, listen_s: float
    ) -> None:
        self.model, self._grid, self._listen_s = model, grid, listen_s
        self._passband, self._every_cell = cells.passband, np.arange(grid.cells)
        self._gaps = Gaps(grid.cells, grid.first_cell_column, grid.cell_bins, 1 / grid.error)
        self._structure = StructureWatch(frame, grid.cells, grid.bins) if frame else None
        self._listening = not model.given
        self._provisional = self._dipped = False
        self._learned_until_s = 0.0

    def observe(
        self, seen: Powers, spectrum: NDArray[np.float32], time_s: float, follows: bool
    ) -> None:
        """`spectrum` is the mean of the rows. `follows` says that no samples were skipped."""
        model, cells = self.model, self._every_cell if seen.whole else seen.channels
        # A row or two may be missing at the ends of a stream; with fewer, the spread is another.
        is_new = time_s >= self._learned_until_s and len(seen.power) >= 0.75 * self._grid.rows
        power = self._gaps.observe(seen.power, spectrum, cells)
        if not is_new:
            self._dipped = self._lies_below(cells, power)
            return
        self._dipped = False
        if self._provisional and not seen.clipped:
            model.restart()
        # Clipping lowers the noise. It gives a floor only while there is no other.
        self._provisional = seen.clipped and (self._provisional or not model.known)
        if self._provisional or not seen.clipped:
            model.learn(cells, power, time_s)
        if self._structure and seen.samples is not None and not seen.clipped:
            self._structure.add(seen.samples, follows, cells, model.learned)
        if self._listening and time_s >= self._listen_s and not seen.clipped:
            self._stop_listening()

    def _lies_below(self, cells: Indices, power: Floats) -> bool:
        residuals = (np.log(power) - self.model.learned[cells])[self._passband[cells]]
        return len(residuals) > 0 and bool(np.median(residuals) < -STEP / 2)

    def _stop_listening(self) -> None:
        self._listening = False
        if self._structure:
            self._structure.judge(self.model.learned)

    def rewind(self, time_s: float) -> None:
        """The stream up to `time_s` has been learned from, and now comes again to be judged."""
        self._learned_until_s = time_s
        if self._listening:
            self._stop_listening()

    @property
    def structured(self) -> NDArray[np.bool_] | None:
        """The cells whose floor is a signal, if any."""
        return self._structure.found if self._structure else None

    @property
    def status(self) -> Status:
        return Status.CALIBRATING if self._listening or self._dipped else self.model.status

    def spike(self, floor: Floats) -> float:
        """The steady power at the centre, in excess of the `floor`, which is in logarithms."""
        cells = self.model.spike_cells
        excess = [
            math.exp(quiet) - math.exp(level)
            for quiet, level in zip(
                self.model.quiet[cells].tolist(), floor[cells].tolist(), strict=True
            )
            if level < quiet < math.inf
        ]
        return sum(excess) * self._grid.cell_bins
