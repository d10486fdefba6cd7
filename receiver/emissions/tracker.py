"""Follows signals from slot to slot, and reports each as an emission."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable

from receiver.bus.messages import SCHEMA_VERSION, Decision, Emission
from receiver.emissions.sightings import KEYING_SYMBOLS, Sighter, Sighting
from receiver.emissions.track import Track
from receiver.frontends.interfaces import Band, Capabilities, Dwell
from receiver.settings import Settings
from receiver.status import Status

#: An emission is reported once it has lasted this long, and again as often.
LONG_S = 1.0
# Where slots are long, these reports keep this many slots apart.
_LEAST_SLOTS_APART = 10
# A gap of more slots than this always ends an emission, if its channel was watched.
_MOST_GAP_SLOTS = 1.5
# A signal that has not been watched for this long, and this many slots, may be another one.
_UNWATCHED_S, _UNWATCHED_SLOTS = 1.0, 3
# A sighting this many times as wide as an emission is another signal. So is one whose
# power differs by this factor, if the weaker lasts too long to be the other's edge.
_WIDER, _POWER_STEP = 4.0, 100.0
# Over this many samples a gap shows in a signal of 0 dB; a weaker one takes more, by the square.
_GAP_SAMPLES = 128
# SNR · n must reach the first over the n samples of a slot. A fainter signal is called busy only
# now and then, and would be reported as a row of fragments. Over all its samples, SNR · √n must
# reach the second, which the detector's false alarms do not.
_LEAST_ENERGY, _LEAST_DEFLECTION = 60.0, 8.0


def report_interval_s(slot_s: float) -> float:
    """The time between two reports of an emission that lasts."""
    return max(LONG_S, _LEAST_SLOTS_APART * slot_s)


def _db(ratio: float) -> float | None:
    return round(10 * math.log10(ratio), 2) if ratio > 0 else None


class Tracker:
    """`number` gives each message its place in the run's sequence."""

    def __init__(
        self, band: Band, capabilities: Capabilities, settings: Settings, number: Callable[[], int]
    ) -> None:
        # The columns of a bare table of 0 and 1 need not be neighbours.
        ordered = settings.idle_value is None or not band.numbered
        gain = 10 ** ((settings.level_offset or 0) / 10)
        self._sighter = Sighter(band, capabilities, gain, ordered)
        self._band, self._number = band, number
        self._channel_hz = min(map(float.__sub__, self._sighter.high_hz, self._sighter.low_hz))
        self._part_hz = (self._sighter.high_hz[-1] - self._sighter.low_hz[0]) / band.channels**0.5
        self._unwatched_s = max(_UNWATCHED_S, _UNWATCHED_SLOTS * band.slot_s)
        self._between_s = report_interval_s(band.slot_s)
        self._open: list[Track] = []
        self._next_id = 0
        self._last: Decision | None = None
        #: The emissions that the latest slot began or added to, with the new ones in order of time.
        self.sighted: list[Track] = []
        #: The ids of those that have just ended and were too faint to be reported.
        self.withdrawn: list[int] = []

    def follow(self, decision: Decision, dwell: Dwell | None) -> list[Emission]:
        """The messages that come after a decision, given its slot's last dwell."""
        last, self._last = self._last or decision, decision
        self.sighted, self.withdrawn = [], []
        # A survey that was paused, or whose clock was set back, starts afresh.
        follows = 0 <= decision.offset_s - last.offset_s <= self._unwatched_s + last.duration_s
        messages = [] if follows and decision.status is not Status.LOST_SAMPLES else self.finish()
        if sightings := self._sighter.sight(decision, dwell.measurement if dwell else None):
            self._assign(sightings, decision.status is Status.CLIPPED)
        tracks, self._open = self._open, []
        now_s = decision.offset_s + decision.duration_s
        for track in tracks:
            if self._has_ended(track, decision, now_s):
                messages += self._report(track, final=True)
                continue
            self._open.append(track)
            if (duration_s := track.end_s - track.start_s) > max(track.due_s, LONG_S):
                track.due_s = duration_s + self._between_s
                messages += self._report(track, final=False)
        return messages

    def finish(self) -> list[Emission]:
        """Ends all that are still on the air."""
        tracks, self._open = self._open, []
        return [message for track in tracks for message in self._report(track, final=True)]

    def _assign(self, sightings: list[Sighting], clipped: bool) -> None:
        """Each goes to the emission most like it in band and power, or begins a new one."""
        # There may be thousands, so they are listed under the parts of the band that they touch.
        by_part: dict[int, list[Track]] = {}
        for track in self._open:
            self._list(track, by_part)
        sighted: dict[int, Track] = {}
        for sighting in sorted(sightings):
            best = self._match(sighting, by_part)
            if best:
                best.add(sighting)
            else:
                self._open.append(best := Track(self._next_id, sighting))
                self._next_id += 1
                self._list(best, by_part)
            best.clipped |= clipped
            best.covered_s = max(best.covered_s, best.end_s)
            sighted[best.id] = best
        self.sighted = list(sighted.values())

    def _match(self, sighting: Sighting, by_part: dict[int, list[Track]]) -> Track | None:
        low_hz, high_hz = self._widened(sighting.low_hz, sighting.high_hz)
        near = {t.id: t for part in self._parts(low_hz, high_hz) for t in by_part.get(part, ())}
        best, best_overlap, edge_s = None, 0.0, self._band.slot_s / 2
        lasts = sighting.end_s - sighting.start_s > edge_s
        for track in near.values():
            its_low_hz, its_high_hz = self._reach(track)
            shared_hz = min(high_hz, its_high_hz) - max(low_hz, its_low_hz)
            if shared_hz <= 0 or sighting.start_s - track.covered_s > self._hold_s(track):
                continue
            power = max(track.power, track.latest.noise / _POWER_STEP)
            if shared_hz > (its_high_hz - its_low_hz) / 2 and not sighting.power < power / 2:
                # Whichever emission the sighting is given to, this one may lie under it.
                track.covered_s = max(track.covered_s, sighting.end_s)
            is_another = (
                high_hz - low_hz > _WIDER * (its_high_hz - its_low_hz)
                or (sighting.power > _POWER_STEP * power and track.seen_s > edge_s)
                or (lasts and _POWER_STEP * sighting.power < min(track.latest.power, track.power))
            )
            overlap = shared_hz / (max(high_hz, its_high_hz) - min(low_hz, its_low_hz))
            if sighting.power > 0 and power > 0:
                overlap /= 1 + abs(math.log(sighting.power / power, _POWER_STEP))
            if overlap > best_overlap and not is_another:
                best, best_overlap = track, overlap
        return best

    def _list(self, track: Track, by_part: dict[int, list[Track]]) -> None:
        for part in self._parts(*self._reach(track)):
            by_part.setdefault(part, []).append(track)

    def _parts(self, low_hz: float, high_hz: float) -> range:
        return range(int(low_hz // self._part_hz), int(high_hz // self._part_hz) + 1)

    def _reach(self, track: Track) -> tuple[float, float]:
        """Where it has been on average, and where it was last."""
        half_hz, latest = track.bandwidth_hz / 2, track.latest
        middle_hz = (latest.low_hz + latest.high_hz) / 2
        return self._widened(
            min(track.center_hz - half_hz, middle_hz), max(track.center_hz + half_hz, middle_hz)
        )

    def _widened(self, low_hz: float, high_hz: float) -> tuple[float, float]:
        """Signals less than a channel apart are not told apart."""
        lack_hz = max(self._channel_hz - (high_hz - low_hz), 0) / 2
        return low_hz - lack_hz, high_hz + lack_hz

    def _channels_of(self, low_hz: float, high_hz: float) -> tuple[int, int]:
        """The first and the last that a band reaches into, by more than rounding."""
        inset_hz = min(self._channel_hz, high_hz - low_hz) / 100
        first = min(bisect_right(self._sighter.high_hz, low_hz + inset_hz), self._band.channels - 1)
        return first, max(bisect_left(self._sighter.low_hz, high_hz - inset_hz) - 1, first)

    def _hold_s(self, track: Track) -> float:
        """The longest gap within it."""
        most_s = _MOST_GAP_SLOTS * self._band.slot_s
        if not self._sighter.is_fine:
            return most_s
        snr = max(track.snr, 1e-3)
        return min(max(KEYING_SYMBOLS, _GAP_SAMPLES / snr**2) / track.bandwidth_hz, most_s)

    def _has_ended(self, track: Track, decision: Decision, now_s: float) -> bool:
        if track.covered_s >= now_s:
            return False
        channel = self._channels_of(track.center_hz, track.center_hz)[0]
        place = bisect_left(decision.sensed, channel)
        sensed = decision.sensed[place : place + 1] == [channel]
        measured = sensed and (decision.power_db[place] is not None or channel in decision.idle)
        if not measured or decision.status is Status.CLIPPED:
            # It may have gone on unseen.
            track.covered_s = now_s
            return now_s - track.end_s > self._unwatched_s
        return now_s - track.covered_s > self._hold_s(track)

    def _is_faint(self, track: Track) -> bool:
        in_a_slot = track.energy * min(self._band.slot_s / (track.end_s - track.start_s), 1)
        return in_a_slot < _LEAST_ENERGY or track.energy * track.snr < _LEAST_DEFLECTION**2

    def _report(self, track: Track, final: bool) -> list[Emission]:
        if self._sighter.is_fine and not track.reported and self._is_faint(track):
            self.withdrawn += [track.id] * final
            return []
        track.reported = True
        return [self._message(track, final)]

    def _message(self, track: Track, final: bool) -> Emission:
        last, half_hz, in_hz = self._last, track.bandwidth_hz / 2, not self._band.numbered
        assert last is not None
        first_channel, last_channel = self._channels_of(
            track.center_hz - half_hz, track.center_hz + half_hz
        )
        return Emission(
            version=SCHEMA_VERSION,
            run=last.run,
            id=track.id,
            final=final,
            slot=last.slot,
            time_ns=last.time_ns + round((track.start_s - last.offset_s) * 1e9),
            offset_s=round(track.start_s, 9),
            duration_s=round(track.end_s - track.start_s, 9),
            seen_s=round(track.seen_s, 9),
            center_hz=round(track.center_hz, 3) if in_hz else None,
            bandwidth_hz=round(track.bandwidth_hz, 3) if in_hz else None,
            first_channel=first_channel,
            last_channel=last_channel,
            power_db=_db(track.power),
            snr_db=_db(track.snr),
            clipped=track.clipped,
            sequence=self._number(),
        )
