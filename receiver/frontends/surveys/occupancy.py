"""Turns a survey's values into channels that are busy, idle or unknown."""

import numpy as np
from numpy.typing import NDArray

from policy.interfaces import Floats
from receiver.frontends.surveys.rows import SurveyError
from receiver.frontends.surveys.sweeps import Survey, Sweep
from receiver.notices import notice
from receiver.settings.channel_plan import MOST_CHANNELS

# No receiver measures beyond this. Below it lie the stand-ins for "no data", such as -999.
_EXTREME_DB = 300
_LEAST_MARGIN_DB = 6.0
# Unaveraged noise spreads 6 dB below its median, and one cell in a thousand is 10 dB above it.
_MARGIN_SPREADS = 1.7
# In rising order of which one prevails in a channel: idle, unknown, busy.
_STATES = np.array([0, np.nan, 1])


def automatic_threshold(levels: Floats) -> float:
    """A margin over the median of the noise, which is whatever lies below the threshold.

    Starting low finds the noise even where most of the band is busy.
    """
    levels = np.sort(levels)
    threshold = levels[len(levels) // 10] + _LEAST_MARGIN_DB
    for _ in range(20):
        noise = levels[: levels.searchsorted(threshold, "right")]
        median, low = noise[len(noise) // 2], noise[len(noise) // 6]
        threshold = median + max(_LEAST_MARGIN_DB, _MARGIN_SPREADS * (median - low))
    return round(float(threshold), 2)


class Rule:
    """Which values are busy. Exactly one of `threshold` and `idle_value` is set."""

    def __init__(self, survey: Survey, threshold: float | None, idle_value: int | None) -> None:
        self.threshold, self.idle_value = threshold, idle_value
        values = np.concatenate([sweep.values for sweep in survey.head])
        values = values[np.abs(values) < _EXTREME_DB]
        if not len(values):
            raise SurveyError("holds no valid level; check the survey")
        binary = np.mean((values == 0) | (values == 1))
        if idle_value is not None:
            if binary < 0.5:
                raise SurveyError("is not a table of 0 and 1; drop --idle-value")
        elif not survey.logged and (binary == 1 or (binary > 0.5 and threshold is None)):
            raise SurveyError(
                "is a table of 0 and 1; say which means idle with --idle-value 0 or --idle-value 1"
            )
        elif threshold is None:
            if values.min() >= 0 and np.median(values) < 1:
                raise SurveyError("seems to hold linear powers rather than dB; give --threshold")
            self.threshold = automatic_threshold(values)
            notice(
                f"levels above {self.threshold:g} dB are taken as busy, which "
                f"{np.mean(values > self.threshold):.1%} are; --threshold sets another level"
            )
        #: The median of the levels that are idle.
        idle = values[values <= (-np.inf if self.threshold is None else self.threshold)]
        self.noise_db = float(np.median(idle)) if len(idle) else np.nan

    def ranks(self, sweep: Sweep) -> NDArray[np.uint8]:
        """Each value's place in `_STATES`."""
        values = sweep.values
        if self.threshold is None:
            idle, busy = values == self.idle_value, 1 - values == self.idle_value
            wrong, expected = np.isfinite(values) & ~(idle | busy), "0 or 1"
        else:
            busy = (values > self.threshold) & (values < np.inf)
            idle = (values <= self.threshold) & (values > -_EXTREME_DB)
            wrong, expected = busy & (values > _EXTREME_DB), "a level in dB"
        if wrong.any():
            raise SurveyError(
                f"the sweep at line {sweep.line} holds {values[wrong][0]:g}, which is not "
                f"{expected}; correct it, or remove its column"
            )
        return np.asarray(np.add(~idle, busy, dtype=np.uint8))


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

    def read(self, sweep: Sweep, rule: Rule) -> Floats:
        """Two rows. 1 where any bin is busy, else NaN where any is unknown, else 0; and the
        highest level in dB, NaN where there is none."""
        ranks = rule.ranks(sweep)[self._order]
        known = (ranks != 1) & (rule.threshold is not None)
        levels = np.where(known, sweep.values[self._order], np.nan)
        if len(ranks) > self.count:
            ranks = np.maximum.reduceat(ranks, self._starts)
            levels = np.fmax.reduceat(levels, self._starts)
        return np.array([_STATES[ranks], levels])
