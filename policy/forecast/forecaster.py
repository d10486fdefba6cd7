"""The tracker of the policies that learn: the chains, corrected by whatever else predicts."""

import numpy as np

from policy.belief import CERTAIN
from policy.forecast import averaging, leaders, periods
from policy.forecast.contexts import lapsed, write_contexts
from policy.forecast.history import new_history, observe
from policy.forecast.predictor import Forecasts, Predictor
from policy.interfaces import Chain, Evidence, Floats, Indices
from policy.learning import LearnedBelief

# A daily cycle is learned in parts of a quarter of an hour.
_DAY_PART_S, _DAY_PARTS = 900.0, 96


class Forecaster:
    """Each slot is taken to follow the last at once, unless `seek` gives its time."""

    def __init__(self, channels: int, slot_s: float) -> None:
        self.slot_s = slot_s
        self.chains, self.predictor = LearnedBelief(channels), Predictor(channels)
        self.history, self.bursts = new_history(channels), periods.new_bursts(channels)
        #: When the coming slot starts.
        self.start = 0.0
        self._last, self._first_day_part, self._day_part = -1.0, 0, 0
        self._forecasts = Forecasts.of(channels)
        self._recent_bursts = np.zeros(leaders.RECENT + 1, np.int64)
        self._outcomes = self.history["trials"], self.history["busy_trials"]
        self._chain, self._due = self.history["chain"], self.history["due"]
        self._scratch = Forecasts.of(channels), np.zeros((channels, 2))[:, 0]
        self._chain_odds, self._listed = 1.0, np.empty(channels, np.int64)
        self.refresh()

    @property
    def chain(self) -> Chain:
        return self.chains.chain

    def set_time_of_day(self, utc_s: float) -> None:
        """Of time 0. It matters only to a daily cycle that is carried from run to run."""
        self._first_day_part = round(utc_s / _DAY_PART_S)

    def upper_index(self, belief: Floats) -> Floats:
        return self.chains.upper_index(belief)

    def weigh(self, belief: Floats, evidence: Evidence) -> Floats:
        return self.chains.weigh(belief, evidence)

    def seek(self, start: float) -> None:
        """The coming slot turns out to start then. A coarse or faulty clock may say earlier."""
        missed = start - self.start
        if missed < 0.5:
            self.start = start if start > self._last + 0.5 else self.start
            return
        before, self.start = self.belief, start
        self.chains.skip(round(missed))
        self._forecast()
        self.history["hazard"] -= missed * np.log(np.minimum(before, self.belief))

    def update(self, channels: Indices, log_ratio: Floats) -> None:
        now, history, ratios = self.start, self.history, self.chains.ratios
        self.chains.update(channels, log_ratio)
        chance = self._forecasts.chance
        self._chain_odds = averaging.weigh_models(history, chance, ratios, self._chain_odds)
        if onsets := observe(history, self.belief, ratios, now, now - self._last, self._listed):
            self._add_bursts(self._listed[:onsets])
        self._last, self.start = now, now + 1
        self._forecast()

    def refresh(self) -> None:
        """Forecast every channel afresh, as after loading what was learned."""
        self.history["stands_until"] = self.start
        self._forecast()

    def ahead(self, slots: float) -> Floats:
        """The beliefs for the slot that starts that much after the coming one.

        Only a period tells the two apart by enough to matter.
        """
        periodic, belief = self.history["period"].nonzero()[0].copy(), self.belief.copy()
        forecasts, due = self._scratch
        self.contexts(periodic, self.start + slots, 1.0, due, forecasts)
        self.predictor.predict(forecasts, periodic, self._chain)
        averaging.blend(self.history, forecasts.chance, later := np.empty(len(belief)))
        belief[periodic] = later[periodic]
        return belief

    def contexts(
        self, channels: Indices, start: float, span: float, due: Floats, forecasts: Forecasts
    ) -> None:
        """Write those rows' contexts, for a forecast of the `span` from `start`."""
        periods.fold(self.history, self.bursts, channels, start, span, due)
        write_contexts(self.history, channels, due, start, self._day_part, *forecasts[:2])

    def _add_bursts(self, onsets: Indices) -> None:
        periods.add_bursts(self.history, self.bursts, onsets, self.start)
        leaders.choose_leaders(self.history, self.bursts, onsets, self._recent_bursts)

    def _forecast(self) -> None:
        day_part = (self._first_day_part + int(self.start * self.slot_s / _DAY_PART_S)) % _DAY_PARTS
        if day_part != self._day_part:
            self._day_part, self.history["stands_until"] = day_part, self.start
        forecasts, history = self._forecasts, self.history
        if count := lapsed(history, self.chains.belief, self._last, self.start, self._listed):
            channels = self._listed[:count]
            self.predictor.learn(forecasts, channels, *self._outcomes)
            self.contexts(channels, self.start, 1.0, self._due, forecasts)
            self.predictor.predict(forecasts, channels, self._chain)
        self.belief: Floats = np.empty(len(history))
        averaging.blend(history, forecasts.chance, self.belief)


def _compile() -> None:
    # With one channel, numba would take the strided arrays for another type.
    forecaster = Forecaster(2, 1.0)
    forecaster.update(np.zeros(1, np.int64), np.array([CERTAIN]))
    forecaster.upper_index(forecaster.belief)


_compile()
