"""Grants idle channels for the coming span, and audits the grants against what followed."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from numba import njit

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
# Grants that keep their promise seldom run up an excess of more bursts than this.
_SAMPLING_ERROR = 4.0
_MOST_TIGHTENING = 1e4
# The slots over which the least risk on offer is averaged.
_RECENT_SLOTS = 100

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


class _Offer(NamedTuple):
    """One slot's idle channels, kept until their span is over."""

    ends: float
    idle: Indices
    #: Their risks as forecast, and as stated after correction and tightening.
    forecast: Floats
    stated: Floats
    hazard: Floats
    forecasts: Forecasts | None


@njit(cache=True, error_model="numpy")
def _forecast_risks(
    history: Records, belief: Floats, span_risk: Floats, idle: Indices, span: float
) -> tuple[Floats, Floats]:
    """Also the hazards so far."""
    risks, hazard = np.empty(len(idle)), np.empty(len(idle))
    for i, c in enumerate(idle):
        h = history[c]
        risks[i], hazard[i] = 1 - belief[c], h.hazard
        if span > 1:
            chained = 1 - (1 - h.chain) ** span
            risks[i] = max(risks[i], span_risk[c] + h.chain_only * (chained - span_risk[c]))
    return risks, hazard


@njit(cache=True, error_model="numpy")
def _state(
    history: Records, audit: Records, idle: Indices, risks: Floats, span: float, limit: float
) -> tuple[Indices, Floats]:
    """Turns `risks` into those that are published. Returns the channels within the limit."""
    granted, theirs, count = np.empty(len(idle), np.int64), np.empty(len(idle)), 0
    book, least = audit[0], 1.0
    for i, c in enumerate(idle):
        # One burst can cover the band, so many quiet channels do not make up for a short watch.
        # This is Krichevsky and Trofimov's estimate after so many spans without a collision.
        risk = max(risks[i], 0.5 * span / (history[c].slots_seen + span)) * book.tightening
        risks[i] = math.ceil(min(risk, 1.0) * 1e6) / 1e6
        least = min(least, risks[i])
        if risks[i] <= limit:
            granted[count], theirs[count] = c, risks[i]
            count += 1
    if len(idle):
        book.offers += 1
        book.least_risk += (least - book.least_risk) / min(book.offers, _RECENT_SLOTS)
    return granted[:count], theirs[:count]


@njit(cache=True, error_model="numpy")
def _settle(
    history: Records,
    audit: Records,
    belief: Floats,
    idle: Indices,
    stated: Floats,
    hazard_before: Floats,
    unseen: float,
    overlap: float,
    limit: float,
) -> Floats:
    """Each channel's chance of having collided, in a span whose last `unseen` slots were missed.

    One burst spoils `overlap` offers.
    """
    book, collided = audit[0], np.empty(len(idle))
    granted, withheld, collisions = 0, 0, 0.0
    for i, c in enumerate(idle):
        hazard = history[c].hazard - hazard_before[i]
        if unseen:
            hazard -= unseen * math.log(belief[c])
        collided[i] = hazard if hazard < 1e-3 else 1 - math.exp(-hazard)
        if stated[i] <= limit:
            granted, collisions = granted + 1, collisions + collided[i]
            book.stated += stated[i]
        elif stated[i] <= limit * book.tightening:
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
    return collided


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
        self._offers: deque[_Offer] = deque()
        self._spare: list[Forecasts] = []
        self._turn, self._overlap = 0.0, float(min(span, _FOLLOWED))
        # Strided as the forecaster's are, so that both use one compiled form of each kernel.
        self._due, self._prior, self._trials, self._busy_trials = np.zeros((channels, 4)).T
        # Compiled now, and not in the first slot.
        self.grant(np.empty(0, np.int64))
        self._settle_until(math.inf)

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
        forecast, hazard = _forecast_risks(forecaster.history, belief, span_risk, idle, span)
        stated = calibration.corrected(self.errors, idle, forecast, self.limit)
        granted, risks = _state(forecaster.history, self._audit, idle, stated, span, self.limit)
        if self._turn * span < _FOLLOWED:
            ends = forecaster.start + span
            self._offers.append(_Offer(ends, idle, forecast, stated, hazard, forecasts))
        elif forecasts:
            self._spare.append(forecasts)
        self._turn = (self._turn + _GOLDEN) % 1
        if len(granted) < 2:
            return granted, risks
        order = risks.argsort(kind="stable")
        return granted[order], risks[order]

    def _settle_until(self, time: float) -> None:
        forecaster, weight = self.forecaster, min(_INDEPENDENT / self._overlap, 1.0)
        while self._offers and self._offers[0].ends < time + 0.5:
            ends, idle, forecast, stated, hazard, forecasts = self._offers.popleft()
            unseen = ends - forecaster.start if ends > forecaster.start + 0.5 else 0.0
            collided = _settle(
                forecaster.history,
                self._audit,
                forecaster.belief,
                idle,
                stated,
                hazard,
                unseen,
                self._overlap,
                self.limit,
            )
            calibration.record(self.errors, idle, forecast, collided, weight, self.limit)
            if self.predictor and forecasts:
                self._trials[idle], self._busy_trials[idle] = weight, weight * collided
                self.predictor.learn(forecasts, idle, self._trials, self._busy_trials)
                self._spare.append(forecasts)
