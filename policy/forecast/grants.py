"""Grants idle channels for the coming span, and audits the grants against what followed."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from numba import njit

from policy.forecast.forecaster import Forecaster
from policy.forecast.history import Records
from policy.forecast.predictor import Forecasts, Predictor
from policy.interfaces import Floats, Indices

# Of the slots in a long span, about this many have their grants followed up.
_FOLLOWED = 16
# Steps of this irrational size fall on every phase of any period alike.
_GOLDEN = (5**0.5 - 1) / 2
# Spans that overlap share their outcomes, so all of them together count as this many.
_INDEPENDENT = 3.0
# Grants that keep their promise seldom run up an excess of more bursts than this.
_SAMPLING_ERROR = 4.0
_MOST_TIGHTENING = 1e4
# The slots over which the least risk on offer is averaged.
_RECENT_SLOTS = 100

AUDIT = np.dtype(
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
    #: Rows for the risk before tightening, the risk stated, and the hazard so far.
    notes: Floats
    forecasts: Forecasts | None


@njit(cache=True, error_model="numpy")
def _price(
    history: Records,
    audit: Records,
    belief: Floats,
    span_risk: Floats,
    idle: Indices,
    span: float,
    limit: float,
) -> tuple[Floats, Indices, Floats]:
    """An offer's notes, then the channels granted and their risks, as they are published."""
    notes, places, count = np.empty((3, len(idle))), np.empty(len(idle), np.int64), 0
    book, least = audit[0], 1.0
    for i in range(len(idle)):
        h, risk = history[idle[i]], 1 - belief[idle[i]]
        if span > 1:
            chained = 1 - (1 - h.chain) ** span
            risk = max(risk, span_risk[idle[i]] + h.broken * (chained - span_risk[idle[i]]))
        # One burst can cover the band, so many quiet channels do not make up for a short watch.
        # This is Krichevsky and Trofimov's estimate after so many spans without a collision.
        risk = max(risk, 0.5 * span / (h.slots_seen + span))
        stated = math.ceil(min(risk * book.tightening, 1.0) * 1e6) / 1e6
        notes[0, i], notes[1, i], notes[2, i], least = risk, stated, h.hazard, min(least, stated)
        if stated <= limit:
            places[count] = i
            count += 1
    if len(idle):
        book.offers += 1
        book.least_risk += (least - book.least_risk) / min(book.offers, _RECENT_SLOTS)
    granted, risks = np.empty(count, np.int64), np.empty(count)
    for k in range(count):
        granted[k], risks[k] = idle[places[k]], notes[1, places[k]]
    return notes, granted, risks


@njit(cache=True, error_model="numpy")
def _settle(
    history: Records,
    audit: Records,
    belief: Floats,
    idle: Indices,
    notes: Floats,
    unseen: float,
    overlap: float,
    limit: float,
    trials: Floats,
    busy_trials: Floats,
) -> None:
    """Judge an offer whose last `unseen` slots were missed. One burst spoils `overlap` offers."""
    book, granted, withheld, collisions = audit[0], 0, 0, 0.0
    for i in range(len(idle)):
        c = idle[i]
        if overlap == 1 and notes[0, i] > limit:
            continue
        hazard = history[c].hazard - notes[2, i] - (unseen * math.log(belief[c]) if unseen else 0)
        collided = hazard if hazard < 1e-3 else 1 - math.exp(-hazard)
        trials[c] = min(_INDEPENDENT / overlap, 1.0)
        busy_trials[c] = trials[c] * collided
        if notes[1, i] <= limit:
            granted, collisions = granted + 1, collisions + collided
            book.stated += notes[1, i]
        elif notes[0, i] <= limit:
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
        self.forecaster, self.span, self._limit = forecaster, span, limit
        channels = len(forecaster.belief)
        #: For one slot, the belief is the forecast.
        self.predictor = Predictor(channels) if span > 1 else None
        self._audit = np.zeros(1, AUDIT)
        self._audit["tightening"] = 1
        self._offers: deque[_Offer] = deque()
        self._spare: list[Forecasts] = []
        self._turn, self._overlap = 0.0, float(min(span, _FOLLOWED))
        # Strided as the forecaster's are, so that both use one compiled form of each kernel.
        scratch = np.zeros((channels, 4))
        self._due, self._prior, self._trials, self._busy_trials = scratch.T
        # Compiled now, and not in the first slot.
        self.grant(np.empty(0, np.int64))
        self._settle_until(math.inf)

    @property
    def audit(self) -> dict[str, float]:
        return dict(zip(AUDIT.names or (), self._audit[0].tolist(), strict=True))

    def seek(self, start: float) -> None:
        if start >= self.forecaster.start + 0.5:
            self._settle_until(start)
        self.forecaster.seek(start)

    def grant(self, idle: Indices) -> tuple[Indices, Floats]:
        """Those of the channels just called `idle` that are safe enough, best first; their risks."""
        forecaster, span, forecasts = self.forecaster, float(self.span), None
        self._settle_until(forecaster.start)
        span_risk = belief = forecaster.belief
        if self.predictor:
            forecasts = self._spare.pop() if self._spare else Forecasts.of(len(belief))
            forecaster.contexts(idle, span, self._due, forecasts)
            self._prior[:] = 1 - forecaster.chains.belief**span
            self.predictor.predict(forecasts, idle, self._prior)
            span_risk = forecasts.chance
        notes, granted, risks = _price(
            forecaster.history, self._audit, belief, span_risk, idle, span, self._limit
        )
        self._turn = (self._turn + _GOLDEN) % 1
        if self._turn * span < _FOLLOWED and len(self._offers) < 2 * _FOLLOWED:
            self._offers.append(_Offer(forecaster.start + span, idle, notes, forecasts))
        elif forecasts:
            self._spare.append(forecasts)
        if len(granted) < 2:
            return granted, risks
        order = risks.argsort(kind="stable")
        return granted[order], risks[order]

    def _settle_until(self, time: float) -> None:
        forecaster, outcomes = self.forecaster, (self._trials, self._busy_trials)
        while self._offers and self._offers[0].ends < time + 0.5:
            ends, idle, notes, forecasts = self._offers.popleft()
            unseen = ends - forecaster.start if ends > forecaster.start + 0.5 else 0.0
            _settle(
                forecaster.history,
                self._audit,
                forecaster.belief,
                idle,
                notes,
                unseen,
                self._overlap,
                self._limit,
                *outcomes,
            )
            if self.predictor and forecasts:
                self.predictor.learn(forecasts, idle, *outcomes)
                self._spare.append(forecasts)
