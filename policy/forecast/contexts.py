"""The contexts under which outcomes are counted: each is one view of a channel's history."""

import numpy as np
from numpy.typing import NDArray

from policy.compiling import inner, kernel
from policy.forecast.history import Records
from policy.interfaces import Floats, Indices

Keys = NDArray[np.uint32]

CONTEXTS, _OWN_CONTEXTS = 18, 16
#: A channel is in one of these situations: idle or busy, and just observed or not.
SITUATIONS = 4
# Lengths up to 32 slots are told apart exactly, and longer ones in eight steps an octave.
_EXACT = 32
_SLOTS = np.arange(1, 4096)
_LENGTHS = np.append(0, np.minimum(_SLOTS, _EXACT + 8 * np.log2(_SLOTS / _EXACT).clip(0)))
_LENGTHS = _LENGTHS.astype(np.uint8)
_OCTAVES = np.append(0, 1 + np.log2(_SLOTS)).astype(np.uint8)
# A forecast stands for this share of the time for which its channel has not stirred.
_STANDING, _LONGEST_STANDING = 1 / 16, 64.0


@inner
def _length(slots: float) -> int:
    return int(_LENGTHS[int(min(max(slots + 0.5, 0.0), len(_LENGTHS) - 1))])


@inner
def _octave(slots: float) -> int:
    return int(_OCTAVES[int(min(max(slots + 0.5, 0.0), len(_OCTAVES) - 1))])


@inner
def _phase(cycles: float, parts: int) -> int:
    return 1 + int((cycles - np.floor(cycles)) * parts)


@kernel
def lapsed(history: Records, chains: Floats, now: float, start: float, channels: Indices) -> int:
    """List the channels whose forecast does not stand for the slot at `start`, after that at `now`.

    They take up their chains' beliefs. Returns their number.
    """
    count, last = 0, len(history) - 1
    for c in range(len(history)):
        h = history[c]
        if (
            start >= h.stands_until
            or h.stirred >= now
            or history[max(c - 1, 0)].changed >= now
            or history[min(c + 1, last)].changed >= now
            or (h.leader >= 0 and history[h.leader].changed + _EXACT > now)
        ):
            calm = now - (h.steady if h.observed & 1 else h.stirred)
            h.stands_until = start + min(calm * _STANDING, _LONGEST_STANDING) - 0.5
            h.chain, channels[count] = 1 - chains[c], c
            count += 1
    return count


@kernel
def write_contexts(
    history: Records,
    channels: Indices,
    due: Floats,
    start: float,
    day_part: int,
    keys: Keys,
    situations: Indices,
) -> None:
    """Fill the last two for each of `channels`, for a forecast of the time from `start`."""
    band = len(history)
    for c in channels:
        h = history[c]
        state, age = h.states & 1, start - h.last_seen
        situations[c] = state | (age > 1.5) << 1
        now = state | min(_octave(age), 3) << 1
        held = _octave(h.last_seen - h.last_differed)
        run, gap = start - h.changed, _length(h.run_1)
        since_onset = _length(run if state else run + h.run_1)
        cycle = _length(h.run_2 + (h.run_1 if state else h.run_3))
        seen = h.observed & 0x7F
        load = int(8 * h.recent_load**0.5) | int(12 * h.usual_load**0.5) << 4
        share = phase = usual_phase = quarters = leader = 0
        if h.period:
            rate = 1 / h.period
            share = 1 + (due[c] > 0) + (due[c] > 0.03) + int(min(due[c] * 10, 11))
            phase = _phase((start - h.recent_anchor) * rate, 32)
            usual_phase = _phase((start - h.usual_anchor) * rate, 12)
            quarters = int(min((start - h.onset) * rate * 4, 8))
        if h.leader >= 0:
            ahead = history[h.leader]
            leader = ahead.states & 1 | _length(start - ahead.changed) << 1 | h.leader + 1 << 9
        neighbours = (history[max(c - 1, 0)].states & 1) + (
            history[min(c + 1, band - 1)].states & 1
        )

        # The last observation and its age come first, since the others are shrunk towards it.
        keys[c, 0] = h.last_busy | _length(age) << 1 | held << 9
        # The last slots.
        keys[c, 1] = h.states & seen | seen << 7
        keys[c, 2] = now | (h.states & 0xFFF) << 3
        keys[c, 3] = now | (h.states & 0xFFFFF) << 3
        keys[c, 4] = now | load << 3
        # The lengths of bursts and gaps.
        keys[c, 5] = now | _length(run) << 3 | gap << 11
        keys[c, 6] = now | _length(run) << 3 | gap << 11 | _length(h.run_2) << 19
        keys[c, 7] = now | since_onset << 3
        keys[c, 8] = now | since_onset << 3 | cycle << 11
        # The place in the period, and in the day.
        keys[c, 9] = situations[c] | share << 2 | (h.kept & 1) << 6
        keys[c, 10] = now | share << 3 | _octave(run) << 7
        keys[c, 11] = situations[c] | phase << 2
        keys[c, 12] = now | (phase + 1) // 2 << 3 | quarters << 9
        keys[c, 13] = now | usual_phase << 3 | (h.states & 0xF) << 9
        keys[c, 14] = min(situations[c], 2) | day_part << 2
        # Other channels.
        keys[c, 15] = now | leader << 3
        # These are counted over the whole band, so that a channel starts from what others showed.
        trust = h.kept & 7 | _octave(h.fit / 2) << 3
        keys[c, 16] = situations[c] | share << 2 | trust << 6
        keys[c, 17] = h.last_busy | _octave(age) << 1 | held << 5 | neighbours << 9
        for k in range(CONTEXTS):
            owner = c if k < _OWN_CONTEXTS else band
            # Fibonacci hashing, in wrapping arithmetic.
            keys[c, k] = ((np.int64(keys[c, k]) << 17 | owner) << 5 | k) * -0x61C8864680B583EB >> 32
