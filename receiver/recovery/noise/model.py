"""The noise model of one tuning: its floor, and what it makes of a fall or a rise of it all."""

import math

import numpy as np
from numpy.typing import NDArray

from policy.interfaces import Floats, Indices
from receiver.recovery.noise.floor import Cells, Floor
from receiver.recovery.noise.quiet import DECIBEL, LEAST_ERROR, SIGMAS, STEP
from receiver.status import Status

# A floor this far above the one that was measured otherwise is a signal.
_REFERENCE_TOLERANCE = 2 * DECIBEL
# Where the floor has sunk this far under the passband's, it is the converter's own noise.
_SUNK = 4 * DECIBEL
# A rise counts once it has lasted this long, and for this many observations.
_RISE_S, _RISE_OBSERVATIONS = 0.1, 128
# A change of gain moves every cell by the same amount, to within this.
_EVENNESS = 1 * DECIBEL
# The mixed dwells over which the gain is followed.
_MIXED_DWELLS = 16


class NoiseModel:
    """Levels are natural logarithms of a cell's power.

    A floor that is `given` for this very tuning is a reference that is trusted from the start.
    """

    def __init__(self, cells: Cells, given: float | None = None) -> None:
        self._cells, self._passband = cells, cells.passband
        self._weights = self._passband / self._passband.sum()
        self.given = given is not None
        self.refer_to(np.full(cells.count, np.inf if given is None else given))
        self.spike_cells = slice(*cells.layout.spike)
        self._time_s = self._mixed_rise = 0.0
        self.restart()

    def refer_to(self, reference: Floats) -> None:
        """Hold the floor to one that was measured elsewhere, or is infinite if none was."""
        self._reference, self._has_reference = reference, bool(reference.max() < np.inf)

    def restart(self) -> None:
        """Take whatever is quietest from now on for the floor."""
        self._floor = Floor(self._cells)
        self._floor.quiet_s = self._time_s
        self._risen: Floor | None = None

    def forget(self) -> None:
        """Restart, and without what was measured elsewhere."""
        self.given = False
        self.refer_to(np.full(self._cells.count, np.inf))
        self.restart()

    def learn(self, cells: Indices, power: Floats, time_s: float) -> None:
        values, self._time_s = np.log(power), time_s
        self._floor = self._advanced(self._floor, cells, values)
        if not self._floor.since_quiet:
            self._risen = None
        elif self._floor.complete:
            self._risen = self._advanced(self._risen or Floor(self._cells), cells, values)
            if self._risen.trusted and self._gain_changed(self._floor, self._risen):
                self._floor, self._risen = self._risen, None

    def _advanced(self, floor: Floor, cells: Indices, values: Floats) -> Floor:
        """A fall is always followed: either the gain fell, or the floor was a signal."""
        if not floor.learn(cells, values, self._time_s):
            floor = Floor(self._cells)
            floor.quiet_s = self._time_s
            floor.learn(cells, values, self._time_s)
        return floor

    def _gain_changed(self, before: Floor, after: Floor) -> bool:
        """A change of gain lifts steady carriers as much as the floor; a signal hardly does."""
        rises = after.quiet.level + after.gain.level - before.quiet.level - before.gain.level
        slack = _EVENNESS + SIGMAS * np.sqrt(after.quiet.variance + before.quiet.variance)
        rise = float(np.median((after.shape - before.shape)[self._passband]))
        rise += after.gain.level - before.gain.level
        if (rises < rise - slack)[
            self._passband & (before.quiet.level < before.shape + STEP / 2)
        ].any():
            return False
        # What each cell would have risen by, had a signal been added to it.
        added = np.log1p(np.expm1(rise) * np.exp(before.shape - before.quiet.level))
        witnesses = (np.minimum(before.quiet.steady, after.quiet.steady) > 0.5) & (
            (rise - added > 2 * slack)
            | ((before.quiet.level > before.shape + 2 * STEP) & (rise > slack))
        )
        agree = np.abs(rises - rise)[witnesses] < np.minimum(slack, (rise - added) / 2)[witnesses]
        return bool(witnesses.any() and agree.mean() > 0.5)

    def follow(self, rise: float) -> None:
        """A mixed dwell found all its floors higher by about `rise`."""
        self._mixed_rise += (rise - self._mixed_rise) / _MIXED_DWELLS
        # Signals that may or may not be there bias that reading a little, so only the rest counts.
        if (beyond := abs(self._mixed_rise) - LEAST_ERROR) > 0:
            self._floor.gain.shift(math.copysign(beyond, self._mixed_rise) / 4)

    @property
    def headroom(self) -> float:
        """How far above the present floor it has stood, or may, and be noise."""
        return self._floor.gain.highest - self._floor.gain.level

    @property
    def lowest(self) -> float:
        """The lowest point of the learned floor in the passband."""
        return self._floor.base + self._floor.gain.level

    @property
    def known(self) -> bool:
        return self._floor.known

    @property
    def trusted(self) -> bool:
        """Whether the learned floor stands by itself."""
        return self._floor.trusted

    @property
    def learned(self) -> Floats:
        """The floor that this tuning shows by itself."""
        return np.asarray(self._floor.shape + self._floor.gain.level)

    @property
    def quiet(self) -> Floats:
        """Each cell's floor with whatever never leaves the cell."""
        return np.asarray(self._floor.quiet.level + self._floor.gain.level)

    def estimate(self) -> tuple[Floats, Floats]:
        """Each cell's floor and its variance. They are infinite while there is none."""
        learned, floor = self.learned, self._floor
        variance = floor.variance + floor.trust.contamination**2
        if not self._has_reference:
            return learned, variance
        # Before it is trusted, the learned floor replaces a given one only where it is lower.
        tolerance = _REFERENCE_TOLERANCE * (-1 if self.given and not floor.trusted else 1)
        own = learned < self._reference + tolerance
        return np.where(own, learned, self._reference), np.where(own, variance, 0)

    def heard(self, level: Floats) -> NDArray[np.bool_]:
        """The cells in which a signal would show above the floor `level`."""
        heard: NDArray[np.bool_] = level > level.dot(self._weights) - _SUNK
        return heard if self.given else heard & self._floor.vouched

    @property
    def rising(self) -> bool:
        """Whether no observation has been quiet for so long that the whole band should be seen."""
        return self._floor.since_quiet >= _RISE_OBSERVATIONS

    @property
    def status(self) -> Status:
        floor = self._floor
        if floor.gain.outrun or (self.rising and self._time_s - floor.quiet_s >= _RISE_S):
            return Status.RAISED_FLOOR
        if self._has_reference and not self.given:
            excess = (self.learned - self._reference)[self._passband]
            if floor.known and excess.min() > _REFERENCE_TOLERANCE:
                return Status.RAISED_FLOOR
        return Status.OK if floor.trusted or self.given else Status.CALIBRATING
