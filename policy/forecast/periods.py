"""Finds the period of each channel's bursts, follows its drift, and says when a burst is due.

The latest bursts are folded at the period, so a cycle may hold several, of any length, and those
that were not observed are simply absent.
"""

import math

import numpy as np

from policy.compiling import inner, kernel
from policy.forecast.history import Records, Singles
from policy.interfaces import Floats, Indices

# How many bursts are kept. Older ones count for less, which lets a period drift.
_BURSTS = 32
_WEIGHTS = (0.93 ** np.arange(_BURSTS)).astype(np.float32)
# Shorter periods show in the last few slots.
_SHORTEST = 4.0
# Two onsets agree within their rounding to slots, and a transmitter's jitter for its period.
_ROUNDING, _JITTER = 1.6, 0.005
# The share of bursts that keep to no period.
_STRAY = 0.2
# A candidate is the time back to an earlier burst, over the number of periods that it spans.
_CANDIDATES = np.array(
    sorted(((b, p) for b in range(1, 17) for p in range(1, 24 // b + 1)), key=math.prod)
)
# One candidate is tried for every so many slots, which bounds the cost on a busy channel.
_SLOTS_A_CANDIDATE = 32.0
# A period must be e times likelier than none.
_LEAST_FIT = 1.0
# A multiple of the period fits as well but for chance, so a longer one must fit this much better.
_LONGER_MARGIN = 2.5
# The bursts over which the period and the two mean phases are averaged.
_PERIOD_BURSTS, _RECENT_BURSTS, _USUAL_BURSTS = 12, 8, 40
# A burst was foreseen if this share of the cycles had one there.
_FORESEEN = 0.1


def new_bursts(channels: int) -> Singles:
    """Two rows a channel, newest first: how long before the newest each began, and its length."""
    return np.zeros((channels, 2, _BURSTS), np.float32)


@inner
def _refined(ago: Singles, count: int, period: float, spanned: float) -> float:
    """The slope of onset against cycle, over the bursts that are in step with the newest.

    `spanned` is how many cycles the guess was measured over. Beyond that, the gate widens.
    """
    gate, rate = 1.5 * (_ROUNDING + _JITTER * period), 1 / period
    total, cycle_sum, squares, time_sum, products = 1.0, 0.0, 0.0, 0.0, 0.0
    for j in range(1, count):
        cycles, weight = np.rint(ago[j] * rate), _WEIGHTS[j]
        if cycles and abs(ago[j] - cycles * period) * spanned < gate * max(spanned, cycles):
            total, time_sum = total + weight, time_sum + weight * ago[j]
            cycle_sum, squares = cycle_sum + weight * cycles, squares + weight * cycles * cycles
            products += weight * cycles * ago[j]
            if cycles > spanned:
                period = (products * total - cycle_sum * time_sum) / (
                    squares * total - cycle_sum**2
                )
                rate, spanned = 1 / max(period, _SHORTEST), cycles
    if squares:
        period = (products * total - cycle_sum * time_sum) / (squares * total - cycle_sum**2)
    return max(period, _SHORTEST)


@inner
def _fit(ago: Singles, count: int, period: float) -> tuple[float, float]:
    """The log-likelihood ratio of the newer onsets, each given the older, against uniform phases.

    Also the weight of the bursts that share a typical burst's phase.
    """
    rate, scale = np.float32(1 / period), np.float32(period / (_ROUNDING + _JITTER * period))
    zero, one = np.float32(0), np.float32(1)
    fit = support = total = 0.0
    for i in range(min(count - 1, _BURSTS // 2)):
        agreeing = older = zero
        for j in range(len(ago)):
            cycles = (ago[j] - ago[i]) * rate
            whole = np.rint(cycles)
            error = (cycles - whole) * scale
            weight = _WEIGHTS[j] * np.float32((whole > zero) & (j < count))
            older += weight
            agreeing += weight * max(one - error * error, zero)
        if older:
            # Epanechnikov's kernel has an area of 4/3. Two uniform cycles stand as its prior.
            density, seen = 0.75 * scale * agreeing / older, (ago[count - 1] - ago[i]) * rate
            share = (1 - _STRAY) * seen / (seen + 2)
            fit += _WEIGHTS[i] * math.log(1 - share + share * density)
        support += _WEIGHTS[i] * (_WEIGHTS[i] + 2 * agreeing)
        total += _WEIGHTS[i]
    return fit, support / total


@kernel
def add_bursts(history: Records, bursts: Singles, onsets: Indices, now: float) -> None:
    """Record the bursts that began `now`, and fit their channels' periods again."""
    for c in onsets:
        h, ago, lengths = history[c], bursts[c, 0], bursts[c, 1]
        interval, lengths[0] = now - h.onset, h.end - h.onset
        for j in range(_BURSTS - 1, 0, -1):
            ago[j], lengths[j] = ago[j - 1] + interval, lengths[j - 1]
        h.onset, h.end, h.bursts = now, now + 1, h.bursts + 1
        h.kept = h.kept << 1 | (h.due > _FORESEEN)
        count = min(h.bursts, _BURSTS)
        if count < 2:
            continue
        h.fit = 0.0
        if h.period:
            gain = max(1 / _PERIOD_BURSTS, 2 / count)
            h.period += gain * (_refined(ago, count, h.period, float(_BURSTS)) - h.period)
            h.fit, h.support = _fit(ago, count, h.period)
        tries = int((now - h.searched) / _SLOTS_A_CANDIDATE)
        h.searched += tries * _SLOTS_A_CANDIDATE
        for _ in range(len(_CANDIDATES)):
            if tries <= 0:
                break
            h.candidate = (h.candidate + 1) % len(_CANDIDATES)
            back, spanned = _CANDIDATES[h.candidate, 0], _CANDIDATES[h.candidate, 1]
            if back >= count or ago[back] < _SHORTEST * spanned:
                continue
            # Bursts can lie between the two only where the channel was not observed.
            if spanned > 1 and h.last_unseen < now - ago[back]:
                continue
            tries -= 1
            period = _refined(ago, count, ago[back] / spanned, float(spanned))
            fit, support = _fit(ago, count, period)
            if fit > max(h.fit + _LONGER_MARGIN * (0 < 1.5 * h.period < period), _LEAST_FIT):
                h.period, h.fit, h.support = period, fit, support
        if h.fit <= _LEAST_FIT:
            h.period = 0.0
            continue
        turn = math.tau / h.period
        back_turn = complex(math.cos(turn * interval), -math.sin(turn * interval))
        h.recent_phasor = 1 + (1 - 1 / _RECENT_BURSTS) * h.recent_phasor * back_turn
        h.usual_phasor = 1 + (1 - 1 / _USUAL_BURSTS) * h.usual_phasor * back_turn
        h.recent_anchor = now + math.atan2(h.recent_phasor.imag, h.recent_phasor.real) / turn
        h.usual_anchor = now + math.atan2(h.usual_phasor.imag, h.usual_phasor.real) / turn


@kernel
def fold(
    history: Records, bursts: Singles, channels: Indices, start: float, span: float, due: Floats
) -> None:
    """Set `due` to the share of earlier cycles that were busy in the `span` from `start`.

    A forecast stands no longer than until the next burst comes near.
    """
    zero, one, width = np.float32(0), np.float32(1), np.float32(span)
    for c in channels:
        h, due[c] = history[c], 0.0
        if not h.period:
            continue
        bursts[c, 1, 0] = h.end - h.onset
        period, rate, count = np.float32(h.period), np.float32(1 / h.period), h.bursts
        elapsed = start + span - h.onset
        since, covered = np.float32(elapsed - h.period * np.floor(elapsed / h.period)), zero
        for j in range(bursts.shape[2]):
            # From the start of the burst's latest repeat to the end of the span.
            into = since + bursts[c, 0, j]
            into -= period * np.floor(into * rate)
            left = bursts[c, 1, j] + width - into
            overlap = min(max(min(into, left), left - period, zero), one)
            covered += _WEIGHTS[j] * overlap * np.float32(j < count)
        due[c] = covered / h.support
        if span == 1 and h.stands_until > start + 1:
            calm = zero if covered else period
            for j in range(min(count, _BURSTS)):
                into = since + bursts[c, 0, j]
                calm = min(calm, period * np.ceil(into * rate) - into)
            h.stands_until = min(h.stands_until, start + calm)
