"""Turns a survey's values into channels that are busy, idle or unknown."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from policy.interfaces import Floats, Indices
from receiver.frontends.surveys.floor import Floor
from receiver.frontends.surveys.rows import SurveyError
from receiver.frontends.surveys.sweeps import Survey, Sweep
from receiver.notices import notice
from receiver.settings.channel_plan import MOST_CHANNELS

# No receiver measures beyond this. Below it lie the stand-ins for "no data", such as -999.
_EXTREME_DB = 300
# Levels and floors have two decimals, and their sums must not err across the threshold.
_ROUNDING_DB = 1e-9


def _known_levels(values: Floats) -> Floats:
    return np.where(np.abs(values) < _EXTREME_DB, values, np.nan)


class Rule:
    """Which values are busy: not `idle_value`, or over `threshold`, or over the floor's margin."""

    def __init__(self, survey: Survey, threshold: float | None, idle_value: int | None) -> None:
        self._threshold, self._idle_value = threshold, idle_value
        head = _known_levels(np.array([sweep.values for sweep in survey.head]))
        if not len(values := head[np.isfinite(head)]):
            raise SurveyError("holds no valid level; check the survey")
        binary = np.mean((values == 0) | (values == 1))
        if idle_value is not None:
            if binary < 0.5:
                raise SurveyError("is not a table of 0 and 1; drop --idle-value")
        elif not survey.logged and (binary == 1 or (binary > 0.5 and threshold is None)):
            raise SurveyError(
                "is a table of 0 and 1; say which means idle with --idle-value 0 or --idle-value 1"
            )
        elif threshold is None and values.min() >= 0 and np.median(values) < 1:
            raise SurveyError("seems to hold linear powers rather than dB; give --threshold")
        self._floor = (
            Floor(head, survey.centers_hz, survey.hop_bins) if idle_value is None else None
        )
        #: None where the floor decides nothing.
        self.margin_db = self._floor.margin_db if self._floor and threshold is None else None
        if self.margin_db:
            notice(
                f"levels over {self.margin_db:g} dB above the noise floor are taken as busy; "
                "--threshold sets a fixed level"
            )

    def judge(self, sweeps: Sequence[Sweep]) -> Floats:
        """For the next sweeps, three rows each: 1 busy or 0 idle; the level; and the floor."""
        values = np.array([sweep.values for sweep in sweeps])
        cells = np.full((len(sweeps), 3, values.shape[1]), np.nan)
        if self._floor is None:
            _refuse(sweeps, np.isfinite(values) & (values != 0) & (values != 1), "0 or 1")
            cells[:, 0] = np.where(np.isfinite(values), values != self._idle_value, np.nan)
            return cells
        _refuse(sweeps, np.isfinite(values) & (values > _EXTREME_DB), "a level in dB")
        exceeded, levels = self._floor.was_exceeded, _known_levels(values)
        floors = self._floor.follow(levels)
        threshold = floors + self._floor.margin_db if self._threshold is None else self._threshold
        cells[:, 0] = np.where(np.isnan(levels), np.nan, levels > threshold + _ROUNDING_DB)
        cells[:, 1], cells[:, 2] = levels, floors
        if self.margin_db and self._floor.was_exceeded and not exceeded:
            notice(
                "at times the whole band rises, which is taken as a signal; "
                "if that is the gain, give --threshold or split the survey"
            )
        return cells


def _refuse(sweeps: Sequence[Sweep], wrong: NDArray[np.bool_], expected: str) -> None:
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise SurveyError(
            f"the sweep at line {sweeps[row].line} holds {sweeps[row].values[column]:g}, which is "
            f"not {expected}; correct it, or remove its column"
        )


def merged(cells: Floats, bounds: Indices) -> Floats:
    """Joins the bins from each of `bounds` to the next, in the three rows of `Rule.judge`.

    A group is busy if any bin is, and else unknown if any is. It has its highest level, and a floor
    as far under that as any of its bins stands over its own.
    """
    states, levels, floors = (cells[..., row, :] for row in range(3))
    busy, level, excess = (
        np.fmax.reduceat(row, bounds, axis=-1) for row in (states, levels, levels - floors)
    )
    states = np.where(busy == 1, 1, np.maximum.reduceat(states, bounds, axis=-1))
    return np.stack([states, level, level - excess], axis=-2)


class Channels:
    """Bins in rising frequency, in groups as equal as can be. Hops may share bins."""

    def __init__(self, survey: Survey, wanted: int | None) -> None:
        values = len(survey.head[0].values)
        places = np.arange(values) if survey.centers_hz is None else survey.centers_hz
        self._order = places.argsort(kind="stable")
        places = places[self._order]
        firsts = np.flatnonzero(np.diff(places, prepend=-np.inf) > (survey.bin_hz or 1) / 100)
        bins = len(firsts)
        self.count = wanted or bins
        if self.count > bins:
            raise SurveyError(f"has only {bins:,} bins; lower --channels or leave it out")
        if self.count > MOST_CHANNELS:
            raise SurveyError(
                f"has {bins:,} bins, over the limit of {MOST_CHANNELS:,} channels; "
                "group them with --channels"
            )
        self._starts = firsts[np.arange(self.count) * bins // self.count]
        self.centers_hz: tuple[float, ...] | None = None
        self.total_hz = survey.bin_hz and survey.bin_hz * bins
        if survey.centers_hz is not None:
            lasts = np.append(self._starts[1:], values) - 1
            self.centers_hz = tuple(((places[self._starts] + places[lasts]) / 2).round(3).tolist())

    def read(self, cells: Floats) -> Floats:
        """What `Rule.judge` found of the bins, for the channels."""
        cells = cells.take(self._order, axis=-1)
        return merged(cells, self._starts) if len(self._order) > self.count else cells
