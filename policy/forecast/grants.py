"""Grants idle channels for the coming span, and audits the grants against what followed."""

import math
from collections import deque

import numpy as np

from policy.compiling import kernel
from policy.forecast import calibration
from policy.forecast.forecaster import Forecaster
from policy.forecast.history import Records
from policy.forecast.predictor import Forecasts, Predictor
from policy.interfaces import Floats, Indices

# Of the slots in a long span, about this many have their grants followed up.
_FOLLOWED = 16
# Steps of this irrational size fall on every phase of any period alike.
_GOLDEN = (5**0.5 - 1) / 2
# Spans that overlap share their outcomes, so all of them together count as this many.
_INDEPENDENT = 2.0
# Grants that keep to their risk seldom run up an excess of more bursts than this.
_SAMPLING_ERROR = 4.0
_MOST_TIGHTENING = 1e4
# The slots over which the least risk on offer is averaged.
_RECENT_SLOTS = 100
# A grant's rank is its risk in millionths, followed by so many bits for its channel.
_CHANNEL_BITS = 32
_NO_GRANTS = np.empty(0, np.int64), np.empty(0)

_AUDIT = np.dtype(
    [
        # The grants followed up: their number, their stated risks, and their collisions.
        ("checked", "f8"),
        ("stated", "f8"),
        ("collisions", "f8"),
        # Page's cumulative sum of the collisions beyond those allowed, and what it does to risks.
        ("excess", "f8"),
        ("tightening", "f8"),
        # The running mean of each slot's least risk, and the slots that had an idle channel.
        ("least_risk", "f8"),
        ("offers", "f8"),
    ]
)


# Rows over an offer's channels: the risk as forecast, its place among the levels of calibration,
# the risk as stated after correction and tightening, the hazard so far, and the chance that it
# collided.
_FORECAST, _PLACE, _STATED, _HAZARD, _COLLIDED = range(5)
# When a span ends, the channels that were idle at its start, their risks and their forecasts.
_Offer = tuple[float, Indices, Floats, Forecasts | None]


@kernel
def _state(
    history: Records,
    audit: Records,
    errors: Floats,
    belief: Floats,
    span_risk: Floats,
    idle: Indices,
    risks: Floats,
    span: float,
    limit: float,
    ranks: Indices,
) -> int:
    """Fill `risks`. Lists the channels within the limit as `ranks`, and returns their number."""
    book, least, count = audit[0], 1.0, 0
    calibration.shrink_band(errors, limit)
    for i, c in enumerate(idle):
        h, risk = history[c], 1 - belief[c]
        if span > 1:
            chained = 1 - (1 - h.chain) ** span
            risk = max(risk, span_risk[c] + h.chain_only * (chained - span_risk[c]))
        place = calibration.place_of(risk, limit)
        risks[_FORECAST, i], risks[_PLACE, i], risks[_HAZARD, i] = risk, place, h.hazard
        risk = calibration.corrected(errors, c, risk, place, limit)
        # One burst can cover the band, so many quiet channels do not make up for a short watch.
        # Of m + 1 spans that are alike, the last is the first to collide at most once in m + 1.
        risk = max(risk, span / (h.slots_seen + span)) * book.tightening
        millionths = math.ceil(min(risk, 1.0) * 1e6)
        risks[_STATED, i] = risk = millionths / 1e6
        least, ranks[count] = min(least, risk), millionths << _CHANNEL_BITS | c
        count += risk <= limit
    if len(idle):
        book.offers += 1
        book.least_risk += (least - book.least_risk) / min(book.offers, _RECENT_SLOTS)
    return count


@kernel
def _unpack(ranks: Indices, granted: Indices, risks: Floats) -> None:
    for i, rank in enumerate(ranks):
        granted[i], risks[i] = rank & (1 << _CHANNEL_BITS) - 1, (rank >> _CHANNEL_BITS) / 1e6


@kernel
def _settle(
    history: Records,
    audit: Records,
    errors: Floats,
    belief: Floats,
    idle: Indices,
    risks: Floats,
    unseen: float,
    overlap: float,
    weight: float,
    limit: float,
) -> None:
    """Each channel's chance of having collided, in a span whose last `unseen` slots were missed.

    One burst spoils `overlap` offers, and this one counts as `weight` trials.
    """
    book, granted, withheld, collisions = audit[0], 0, 0, 0.0
    calibration.age_band(errors, weight, limit)
    for i, c in enumerate(idle):
        hazard, stated = history[c].hazard - risks[_HAZARD, i], risks[_STATED, i]
        if unseen:
            hazard -= unseen * math.log(belief[c])
        risks[_COLLIDED, i] = collided = hazard if hazard < 1e-3 else 1 - math.exp(-hazard)
        error = collided - risks[_FORECAST, i]
        calibration.record(errors, c, risks[_PLACE, i], error, weight, limit)
        if stated <= limit:
            granted, collisions = granted + 1, collisions + collided
            book.stated += stated
        elif stated <= limit * book.tightening:
            withheld += 1
    book.checked += granted
    book.collisions += collisions
    if granted + withheld:
        tolerated = _SAMPLING_ERROR * overlap * (1 + limit * (granted + withheld))
        # Withheld grants cannot pay off the excess, so time does: 1 / limit spans for each e-fold.
        excess = book.excess * (1 - limit / overlap * withheld / (granted + withheld))
        excess = max(excess + collisions - limit * granted, 0.0)
        book.excess = min(excess, tolerated * _MOST_TIGHTENING**0.5)
        book.tightening = max(book.excess / tolerated, 1.0) ** 2


class Grants:
    """A grant lasts `span` slots, and its chance of meeting a signal is at most `limit`.

    It keeps the time for `forecaster`: call `seek` before a slot, and `grant` once the forecaster
    has taken that slot in.
    """

    def __init__(self, forecaster: Forecaster, span: int, limit: float) -> None:
        self.forecaster, self.span, self.limit = forecaster, span, limit
        self.span_s = span * forecaster.slot_s
        channels = len(forecaster.belief)
        #: For one slot, the belief is the forecast.
        self.predictor = Predictor(channels) if span > 1 else None
        self.errors = calibration.new_errors(channels)
        self._audit = np.zeros(1, _AUDIT)
        self._audit["tightening"] = 1
        self._books = forecaster.history, self._audit, self.errors
        self._offers: deque[_Offer] = deque()
        self._spare: list[Forecasts] = []
        self._turn, self._overlap = 0.0, float(min(span, _FOLLOWED))
        self._weight = min(_INDEPENDENT / self._overlap, 1.0)
        self._ranks = np.empty(channels, np.int64)
        # Strided as the forecaster's are, so that both use one compiled form of each kernel.
        self._due, self._prior, self._trials, self._busy_trials = np.zeros((channels, 4)).T

    @property
    def audit(self) -> dict[str, float]:
        return dict(zip(_AUDIT.names or (), self._audit[0].tolist(), strict=True))

    def seek(self, start: float) -> None:
        if start >= self.forecaster.start + 0.5:
            self._settle_until(start)
        self.forecaster.seek(start)

    def grant(self, idle: Indices) -> tuple[Indices, Floats]:
        """The channels just called `idle` that are safe enough, best first, and their risks."""
        forecaster, span, forecasts = self.forecaster, float(self.span), None
        self._settle_until(forecaster.start)
        span_risk = belief = forecaster.belief
        if self.predictor:
            forecasts = self._spare.pop() if self._spare else Forecasts.of(len(belief))
            forecaster.contexts(idle, forecaster.start, span, self._due, forecasts)
            self._prior[idle] = 1 - forecaster.chains.belief[idle] ** span
            self.predictor.predict(forecasts, idle, self._prior)
            span_risk = forecasts.chance
        books, risks = self._books, np.empty((_COLLIDED + 1, len(idle)))
        count = _state(*books, belief, span_risk, idle, risks, span, self.limit, self._ranks)
        if self._turn * span < _FOLLOWED:
            self._offers.append((forecaster.start + span, idle, risks, forecasts))
        elif forecasts:
            self._spare.append(forecasts)
        self._turn = (self._turn + _GOLDEN) % 1
        if not count:
            return _NO_GRANTS
        ranks, granted, stated = self._ranks[:count], np.empty(count, np.int64), np.empty(count)
        ranks.sort()
        _unpack(ranks, granted, stated)
        return granted, stated

    def _settle_until(self, time: float) -> None:
        forecaster, weight, overlap = self.forecaster, self._weight, self._overlap
        while self._offers and self._offers[0][0] < time + 0.5:
            ends, idle, risks, forecasts = self._offers.popleft()
            unseen = ends - forecaster.start if ends > forecaster.start + 0.5 else 0.0
            belief = forecaster.belief
            _settle(*self._books, belief, idle, risks, unseen, overlap, weight, self.limit)
            if self.predictor and forecasts:
                self._trials[idle], self._busy_trials[idle] = weight, weight * risks[_COLLIDED]
                self.predictor.learn(forecasts, idle, self._trials, self._busy_trials)
                self._spare.append(forecasts)


def _compile() -> None:
    grants = Grants(Forecaster(2, 1.0), 1, 1.0)
    grants.grant(np.zeros(1, np.int64))
    grants.seek(1.0)


_compile()
