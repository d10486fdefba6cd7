"""Gives each sighting to an emission, and says which emissions have ended or are due a report."""

import math
from typing import Any

import msgspec
import numpy as np
from numba.cpython.unsafe import numbers

from policy.compiling import inner, kernel
from policy.interfaces import Indices
from receiver.bus.messages import Emission
from receiver.emissions.sightings import CHANNEL, KEYING_SYMBOLS, SIGHTING, Records
from receiver.emissions.track import LONG_S

# A gap of more slots than this always ends an emission, if its channel was watched.
_MOST_GAP_SLOTS = 1.5
# A sighting this many times as wide as an emission is another signal. So is one whose
# power differs by this factor, if the weaker lasts too long to be the other's edge.
_WIDER, _POWER_STEP = 4.0, 100.0
# Over this many samples a gap shows in a signal of 0 dB; a weaker one takes more, by the square.
_GAP_SAMPLES = 128
# SNR · n must reach the first over the n samples of a slot. A fainter signal is called busy only
# now and then, and would be reported as a row of fragments. Over all its samples, SNR · √n must
# reach the second, which the detector's false alarms do not.
_LEAST_ENERGY, _LEAST_DEFLECTION = 60.0, 8.0
_trailing_zeros: Any = numbers.trailing_zeros
_KINDS = {int: "i8", bool: "?"}


def _record(floats: str, integers: str, flags: str) -> np.dtype[Any]:
    kinds = zip((floats, integers, flags), ("f8", "i8", "?"), strict=True)
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


#: One emission, as the sum of its sightings. It may have gone on unseen until `covered_s`, is next
#: reported at the duration `due_s`, and survives a gap of `hold_s`. From `low_hz` to `high_hz` is
#: where it has been on average and where it was last. `sighted` and `ended` are of the last slot.
TRACK = _record(
    "start_s end_s seen_s covered_s due_s hold_s center_hz bandwidth_hz low_hz high_hz origin_hz "
    "weight moment squares energy noise density latest_power latest_noise",
    "id channel",
    "clipped reported sighted ended",
)
#: What a run's tracks share. It is `fine` if its sightings come from spectrograms.
BOOK = _record(
    "slot_s channel_hz lowest_hz part_hz unwatched_s between_s", "tracks next_id", "fine in_hz"
)
#: An emission's message from `id` to `clipped`. What is unknown is not finite.
REPORT = np.dtype(
    [
        (field.name, _KINDS.get(field.type, "f8"))
        for field in msgspec.structs.fields(Emission)[2:-1]
    ],
    align=True,
)


@inner
def _widened(book: Any, low_hz: float, high_hz: float) -> tuple[float, float]:
    """Signals less than a channel apart are not told apart."""
    lack_hz = max(book.channel_hz - (high_hz - low_hz), 0.0) / 2
    return low_hz - lack_hz, high_hz + lack_hz


@inner
def _part(book: Any, hz: float, parts: int) -> int:
    return min(max(int((hz - book.lowest_hz) / book.part_hz), 0), parts - 1)


@inner
def _add(book: Any, track: Any, sighting: Any) -> None:
    """Frequencies are averaged by energy, so that a faint sighting cannot pull them far."""
    power, noise = sighting.power, sighting.noise
    length_s, width_hz = sighting.end_s - sighting.start_s, sighting.high_hz - sighting.low_hz
    track.seen_s += max(sighting.end_s - max(sighting.start_s, track.end_s), 0.0)
    track.end_s = max(track.end_s, sighting.end_s)
    track.covered_s = max(track.covered_s, track.end_s)
    track.latest_power, track.latest_noise, track.channel = power, noise, sighting.first
    track.energy += power * length_s
    track.noise += noise * length_s
    track.density += noise / width_hz * length_s
    weight = length_s * (max(power, noise * 1e-3) if power == power else width_hz)
    middle_hz = (sighting.low_hz + sighting.high_hz) / 2
    track.weight += weight
    track.moment += weight * (middle_hz - track.origin_hz)
    track.squares += weight * ((middle_hz - track.origin_hz) ** 2 + width_hz * width_hz / 12)
    mean_hz = track.moment / track.weight
    track.center_hz = track.origin_hz + mean_hz
    # The width of an even band with the same variance, which takes in a signal that sweeps.
    track.bandwidth_hz = math.sqrt(12 * max(track.squares / track.weight - mean_hz * mean_hz, 0.0))
    low_hz = min(track.center_hz - track.bandwidth_hz / 2, middle_hz)
    high_hz = max(track.center_hz + track.bandwidth_hz / 2, middle_hz)
    track.low_hz, track.high_hz = _widened(book, low_hz, high_hz)
    track.hold_s = _MOST_GAP_SLOTS * book.slot_s
    if book.fine:
        snr = max(track.energy / track.noise, 1e-3)
        samples = max(KEYING_SYMBOLS, _GAP_SAMPLES / (snr * snr))
        track.hold_s = min(track.hold_s, samples / track.bandwidth_hz)


@inner
def _likeness(track: Any, sighting: Any, low_hz: float, high_hz: float, edge_s: float) -> float:
    """In band and power, of a sighting that has been widened so; 0 if it is another signal."""
    shared_hz = min(high_hz, track.high_hz) - max(low_hz, track.low_hz)
    if (shared_hz <= 0) | (sighting.start_s - track.covered_s > track.hold_s):
        return 0.0
    mean, width_hz = track.energy / track.seen_s, track.high_hz - track.low_hz
    power = max(mean, track.latest_noise / _POWER_STEP)
    if shared_hz > width_hz / 2 and not sighting.power < power / 2:
        # Whichever emission the sighting is given to, this one may lie under it.
        track.covered_s = max(track.covered_s, sighting.end_s)
    lasts = sighting.end_s - sighting.start_s > edge_s
    if (
        (high_hz - low_hz > _WIDER * width_hz)
        | (sighting.power > _POWER_STEP * power) & (track.seen_s > edge_s)
        | lasts & (_POWER_STEP * sighting.power < min(track.latest_power, mean))
    ):
        return 0.0
    overlap: float = shared_hz / (max(high_hz, track.high_hz) - min(low_hz, track.low_hz))
    if (sighting.power > 0) & (power > 0):
        overlap /= 1 + abs(math.log(sighting.power / power)) / math.log(_POWER_STEP)
    return overlap


@inner
def _list(book: Any, track: Any, place: int, near: Indices) -> None:
    for part in range(
        _part(book, track.low_hz, len(near)), 1 + _part(book, track.high_hz, len(near))
    ):
        near[part, place >> 6] |= 1 << (place & 63)


@kernel
def assign(
    books: Records,
    tracks: Records,
    near: Indices,
    sightings: Records,
    count: int,
    clipped: bool,
    order: Indices,
) -> None:
    """Each sighting goes to the emission most like it, or begins a new one.

    There may be thousands, so `near` has a bit for each under the parts of the band that it
    touches. The last of `tracks` stays blank.
    """
    book, parts, kept = books[0], len(near), 0
    words = (book.tracks + count + 63) >> 6
    for part in range(parts):
        for word in range(words):
            near[part, word] = 0
    for t in range(book.tracks):
        if not tracks[t].ended:
            _list(book, tracks[t], t, near)
    for i in range(count):
        place, key = kept, (sightings[i].start_s, sightings[i].end_s)
        if key[1] > key[0]:
            while (
                place
                and (sightings[order[place - 1]].start_s, sightings[order[place - 1]].end_s) > key
            ):
                order[place], place = order[place - 1], place - 1
            order[place], kept = i, kept + 1
    for i in range(kept):
        sighting, best, likeliest = sightings[order[i]], book.tracks, 0.0
        low_hz, high_hz = _widened(book, sighting.low_hz, sighting.high_hz)
        first, last = _part(book, low_hz, parts), _part(book, high_hz, parts)
        for word in range(words):
            bits = 0
            for part in range(first, last + 1):
                bits |= near[part, word]
            while bits:
                t, bits = word << 6 | _trailing_zeros(bits), bits & bits - 1
                likeness = _likeness(tracks[t], sighting, low_hz, high_hz, book.slot_s / 2)
                if likeness > likeliest:
                    best, likeliest = t, likeness
        track = tracks[best]
        if not likeliest:
            tracks[best] = tracks[-1]
            track.id, track.origin_hz = book.next_id, sighting.low_hz
            track.start_s = track.end_s = track.covered_s = sighting.start_s
            book.tracks, book.next_id = best + 1, book.next_id + 1
        _add(book, track, sighting)
        _list(book, track, best, near)
        track.clipped, track.sighted = track.clipped | clipped, True


@inner
def _channel_at(channels: Records, hz: float, nearby: int) -> int:
    """The first that reaches above `hz`, or else the last."""
    while nearby > 0 and channels[nearby - 1].high_hz > hz:
        nearby -= 1
    while nearby < len(channels) - 1 and channels[nearby].high_hz <= hz:
        nearby += 1
    return nearby


@kernel
def review(
    books: Records,
    tracks: Records,
    channels: Records,
    slot: int,
    time_ns: int,
    offset_s: float,
    now_s: float,
    clipped: bool,
    reports: Records,
) -> int:
    """End the emissions that are over, and list the reports that are due. Returns their number.

    The slot began at `time_ns` and `offset_s`.
    """
    book, count = books[0], 0
    for t in range(book.tracks):
        track = tracks[t]
        if track.ended:
            continue
        if track.covered_s < now_s:
            channel = channels[_channel_at(channels, track.center_hz, track.channel)]
            if channel.measured and not clipped:
                track.ended = now_s - track.covered_s > track.hold_s
            else:
                # It may have gone on unseen.
                track.covered_s, track.ended = now_s, now_s - track.end_s > book.unwatched_s
        duration_s = track.end_s - track.start_s
        if not track.ended and duration_s <= max(track.due_s, LONG_S):
            continue
        track.due_s, snr = duration_s + book.between_s, track.energy / track.noise
        # Over the noise's density: its SNR times its number of samples.
        energy = track.energy * track.seen_s / track.density
        in_a_slot = energy * min(book.slot_s / duration_s, 1.0)
        is_faint = (in_a_slot < _LEAST_ENERGY) | (energy * snr < _LEAST_DEFLECTION**2)
        if book.fine & is_faint and not track.reported:
            continue
        report, count, track.reported = reports[count], count + 1, True
        report.id, report.final, report.clipped = track.id, track.ended, track.clipped
        report.slot = slot
        report.time_ns = time_ns + int(np.rint((track.start_s - offset_s) * 1e9))
        report.offset_s = np.rint(track.start_s * 1e9) / 1e9
        report.duration_s = np.rint(duration_s * 1e9) / 1e9
        report.seen_s = np.rint(track.seen_s * 1e9) / 1e9
        report.center_hz = np.rint(track.center_hz * 1e3) / 1e3 if book.in_hz else np.nan
        report.bandwidth_hz = np.rint(track.bandwidth_hz * 1e3) / 1e3 if book.in_hz else np.nan
        report.power_db = np.rint(1000 * math.log10(track.energy / track.seen_s)) / 100
        report.snr_db = np.rint(1000 * math.log10(snr)) / 100
        # The channels that it reaches into by more than rounding.
        reach_hz = track.bandwidth_hz / 2 - min(book.channel_hz, track.bandwidth_hz) / 100
        report.first_channel = _channel_at(channels, track.center_hz - reach_hz, track.channel)
        last = report.first_channel
        while last < len(channels) - 1 and channels[last + 1].low_hz < track.center_hz + reach_hz:
            last += 1
        report.last_channel = last
    return count


@kernel
def forget(books: Records, tracks: Records, unwatched_s: float) -> int:
    """Drop the emissions that have ended, before a slot. Returns how many go on.

    The time that was `unwatched_s` since the last slot is no gap in any of them.
    """
    kept = 0
    for t in range(books[0].tracks):
        tracks[kept] = tracks[t]
        tracks[kept].sighted = False
        tracks[kept].covered_s += unwatched_s
        kept += not tracks[t].ended
    books[0].tracks = kept
    return kept


def _compile() -> None:
    books, tracks, near = np.zeros(1, BOOK), np.zeros(0, TRACK), np.zeros((0, 0), np.int64)
    forget(books, tracks, 0.0)
    assign(books, tracks, near, np.zeros(0, SIGHTING), 0, False, near.ravel())
    review(books, tracks, np.zeros(0, CHANNEL), 0, 0, 0.0, 0.0, False, np.zeros(0, REPORT))


_compile()
