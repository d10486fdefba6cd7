"""Everything that is learned about the noise of one tuner at one frequency."""

import math

import numpy as np
from numpy.typing import NDArray

from policy.interfaces import Floats, Indices
from receiver.dsp.grid import Grid
from receiver.frontends.interfaces import Powers
from receiver.recovery.noise.dispersion import Dispersion
from receiver.recovery.noise.floor import Cells
from receiver.recovery.noise.gaps import Gaps
from receiver.recovery.noise.model import NoiseModel
from receiver.recovery.noise.quiet import DEEP_FALL, SIGMAS, quiet_level, spread_of
from receiver.recovery.noise.structure import StructureWatch
from receiver.status import Status

# Gaps take long to add up to a floor. Until then, a deep one discredits the old for this many times
# its length, since a brief one may be a dropout; and at most for this long.
_DISTRUST, _DISTRUST_S = 500, 2.0
# The share of the time of listening that must have had usable samples; and of a file read ahead,
# which has been given longer.
_HEARD_SHARE, _READ_SHARE = 0.9, 0.25


class Tuning:
    """Nothing is idle for its first `listen_s` seconds, in which gaps and structure may show."""

    def __init__(
        self,
        grid: Grid,
        cells: Cells,
        given: float | None,
        frame: int,
        warm_up_s: float,
        listen_s: float,
    ) -> None:
        self.model, self.dispersion = NoiseModel(cells, given), Dispersion(grid)
        self._grid, self._cells = grid, cells
        self._warm_up_s, self._listen_s = warm_up_s, listen_s
        self._passband, self._every_cell = cells.passband, np.arange(grid.cells)
        self._gaps = Gaps(grid.cells, grid.first_cell_column, grid.cell_bins, 1 / grid.error)
        self._structure = StructureWatch(frame, grid.cells, grid.bins) if frame else None
        self._listening, self._listen_until_s = given is None, listen_s
        self._heard_s = 0.0
        self._skirts = np.where(cells.passband, 0, np.inf)
        self._gap_level, self._distrust_until_s, self._time_s = 0.0, -np.inf, 0.0
        self._provisional = False
        self._learned_until_s = self._offset = self._lag = 0.0
        #: How far the floor stepped in the latest dwell. A coarse converter's does when a signal
        #: starts or ends.
        self.step = 0.0

    def observe(
        self, seen: Powers, spectrum: NDArray[np.float32], time_s: float, follows: bool
    ) -> None:
        """`spectrum` is the mean of the rows. `follows` says that no samples were skipped."""
        before, self._lag = self.model.lowest + self._offset, 0.0
        self._learn(seen, spectrum, time_s, follows)
        step = max(abs(self.model.lowest + self._offset - before), self._lag)
        chance = 2 * SIGMAS * self._cells.spread.sigma / math.sqrt(self._grid.cells)
        self.step = step if seen.whole and chance < step < math.inf else 0.0

    def _learn(
        self, seen: Powers, spectrum: NDArray[np.float32], time_s: float, follows: bool
    ) -> None:
        model, cells = self.model, self._every_cell if seen.whole else seen.channels
        # A row or two may be missing at the ends of a stream; with fewer, the spread is another.
        if len(seen.power) < 0.75 * self._grid.rows:
            return
        is_new, self._time_s = time_s >= self._learned_until_s, time_s
        # Clipping lowers the noise, as a gain may that is still settling. Such dwells give a floor
        # only while there is no other.
        doubtful = seen.clipped or time_s < self._warm_up_s
        if (
            is_new
            and seen.whole
            and not seen.clipped
            and self.dispersion.learn(seen.power, model.lowest)
        ):
            samples = self._grid.rows * self._grid.cell_bins / self._grid.error
            self._cells.spread = spread_of(samples / self.dispersion.factor)
        if is_new and not doubtful:
            floor = model.learned + self._skirts
            power, (fall, rows) = self._gaps.observe(seen.power, spectrum, cells, floor)
            if fall and not model.given:
                lasts_s = min(_DISTRUST * rows * self._grid.bins / self._grid.rate_hz, _DISTRUST_S)
                self._gap_level = model.lowest - fall
                self._distrust_until_s = max(self._distrust_until_s, time_s + lasts_s)
        else:
            power = self._gaps.means(spectrum, cells)
        self._offset = 0.0 if is_new else self._offset_of(cells, power)
        if not is_new:
            return
        if self._provisional and not doubtful:
            model.restart()
        self._provisional = doubtful and (self._provisional or not model.known)
        if self._provisional or not doubtful:
            model.learn(cells, power, time_s)
        if doubtful:
            return
        if model.headroom > DEEP_FALL / 2:
            # The gain rests on several dwells, and so trails a return to where it has stood.
            self._lag = self._offset_of(cells, power)
        if self._structure and seen.samples is not None:
            if self._structure.outgrown(model.lowest):
                self._listening, self._listen_until_s = not model.given, time_s + self._listen_s
                self._heard_s = 0.0
            self._structure.add(seen.samples, follows, cells, model.learned)
        if self._listening:
            self._heard_s += len(seen.power) * self._grid.bins / self._grid.rate_hz
            wanted_s = _HEARD_SHARE * (self._listen_s - self._warm_up_s)
            if time_s >= self._listen_until_s and self._heard_s >= wanted_s:
                self._stop_listening()

    def _offset_of(self, cells: Indices, power: Floats) -> float:
        """The gain of a dwell that is not learned from, over the model's."""
        residuals = (np.log(power) - self.model.learned[cells])[self._passband[cells]]
        offset, variance = quiet_level(residuals, *self._cells.spread[:3])
        return (
            offset if SIGMAS * variance**0.5 < abs(offset) and offset < self.model.headroom else 0.0
        )

    def estimate(self) -> tuple[Floats, Floats]:
        """Each cell's floor in the latest dwell, as a logarithm, and its variance."""
        level, variance = self.model.estimate()
        return level + self._offset if self._offset else level, variance

    def _stop_listening(self) -> None:
        self._listening = False
        if self._structure:
            self._structure.judge(self.model.learned)

    def rewind(self, time_s: float) -> None:
        """The stream up to `time_s` has been learned from, and now comes again to be judged."""
        self._learned_until_s = time_s
        if self._listening and self._heard_s >= _READ_SHARE * min(time_s, self._listen_s):
            self._stop_listening()

    @property
    def structured(self) -> NDArray[np.bool_] | None:
        """The cells whose floor is a signal, if any."""
        return self._structure.found if self._structure else None

    @property
    def status(self) -> Status:
        fell = self._offset < -DEEP_FALL or (
            self._time_s < self._distrust_until_s
            and self.model.lowest > self._gap_level + DEEP_FALL
        )
        return Status.CALIBRATING if self._listening or fell else self.model.status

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
