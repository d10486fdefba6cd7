"""Joins the receivers' reports of one transmission into one emission."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Self

from msgspec import structs

from receiver.bus.messages import Decision, Emission, Run
from receiver.emissions.channels import channel_edges
from receiver.emissions.track import LONG_S, report_interval_s
from receiver.fusion.layout import Links

# A report this many times as wide as another is of another signal.
_WIDER = 4.0
# An emission is reported within this many slots of its end.
_REPORT_SLOTS = 3
_FOREVER_NS = 1 << 80


def _snr_db(report: Emission) -> float:
    return -math.inf if report.snr_db is None else report.snr_db


@dataclass(eq=False, slots=True)
class _Transmission:
    id: int
    #: The report with the best SNR, and its band.
    clearest: Emission
    band: tuple[float, float]
    start_ns: int
    end_ns: int
    channels: range
    runs: set[str]
    #: For each report that is not final, when it is given up unless it is renewed.
    lasting: dict[tuple[str, int], int] = field(default_factory=dict)
    #: The end with which it was last published.
    published_ns: int | None = None

    def likeness(self, other: Self) -> float:
        """The share of their bands that both have, or 0 for another signal."""
        until_ns = _FOREVER_NS if self.lasting else self.end_ns
        if other.end_ns <= self.start_ns or other.start_ns >= until_ns:
            return 0
        (low, high), (its_low, its_high) = self.band, other.band
        narrow, wide = sorted((high - low, its_high - its_low))
        shared = min(high, its_high) - max(low, its_low)
        return shared / wide if shared > narrow / 2 and wide <= _WIDER * narrow else 0

    def absorb(self, other: Self) -> None:
        best, new = self.clearest, other.clearest
        if (new.run, new.id) == (best.run, best.id) or _snr_db(new) > _snr_db(best):
            self.clearest, self.band = new, other.band
        self.start_ns = min(self.start_ns, other.start_ns)
        self.end_ns = max(self.end_ns, other.end_ns)
        ours, its = self.channels, other.channels
        self.channels = range(min(ours.start, its.start), max(ours.stop, its.stop))
        self.runs |= other.runs


class EmissionMerger:
    """Reports that overlap in time and band are one emission, from the first start to the last
    end. It is held back until a receiver that hears it go on would have said so.
    """

    def __init__(self, run: Run, longest_slot_s: float, number: Callable[[], int]) -> None:
        self._number, self._in_hz = number, run.axis != "channels"
        low_hz, high_hz = channel_edges(run.frequencies_hz, run.rate_hz, run.widths_hz)
        self._low_hz, self._high_hz = low_hz.tolist(), high_hz.tolist()
        self._hold_ns = round((LONG_S + _REPORT_SLOTS * longest_slot_s) * 1e9)
        self._interval_ns = round(report_interval_s(longest_slot_s) * 1e9)
        self._open: dict[int, _Transmission] = {}
        self._on_channel: dict[int, dict[int, _Transmission]] = {}
        self._lasting: dict[tuple[str, int], _Transmission] = {}
        self._next_id, self._next_check_ns = 0, -_FOREVER_NS

    def take(self, report: Emission, start_ns: int, links: Links) -> None:
        first, end = links.own.searchsorted([report.first_channel, report.last_channel + 1])
        if first >= end:
            return
        fused = links.fused[first:end]
        channels = range(int(fused.min()), int(fused.max()) + 1)
        band = (self._low_hz[channels[0]], self._high_hz[channels[-1]])
        if links.channel_hz and report.center_hz is not None:
            # Signals less than a channel apart are not told apart.
            half_hz = max(report.bandwidth_hz or 0, links.channel_hz) / 2
            band = (report.center_hz - half_hz, report.center_hz + half_hz)
        elif self._in_hz:
            report = structs.replace(
                report, center_hz=sum(band) / 2, bandwidth_hz=band[1] - band[0]
            )
        end_ns, key = start_ns + round(report.duration_s * 1e9), (report.run, report.id)
        heard = _Transmission(self._next_id, report, band, start_ns, end_ns, channels, {report.run})
        matches = self._matches(heard)
        joined = self._lasting.pop(key, None) or (matches[0] if matches else heard)
        if joined is heard:
            self._open[heard.id], self._next_id = heard, self._next_id + 1
        joined.absorb(heard)
        for other in matches:
            # Another receiver may have heard only fragments of it.
            if other is not joined and not other.lasting and other.published_ns is None:
                joined.absorb(other)
                self._close(other)
        for channel in joined.channels:
            self._on_channel.setdefault(channel, {})[joined.id] = joined
        joined.lasting.pop(key, None)
        if not report.final:
            self._lasting[key] = joined
            joined.lasting[key] = end_ns + 2 * self._interval_ns + self._hold_ns

    def _matches(self, heard: _Transmission) -> list[_Transmission]:
        """Best first. Two signals that one receiver tells apart stay apart."""
        near = {t.id: t for c in heard.channels for t in self._on_channel.get(c, {}).values()}
        alike = [t for t in near.values() if t.runs != heard.runs and t.likeness(heard)]
        return sorted(alike, key=lambda other: (not other.lasting, -other.likeness(heard)))

    def _close(self, joined: _Transmission) -> None:
        del self._open[joined.id]
        for channel in joined.channels:
            self._on_channel[channel].pop(joined.id)

    def follow(self, decision: Decision) -> list[Emission]:
        """The messages that come after a fused decision."""
        if not self._open or decision.time_ns < self._next_check_ns:
            return []
        self._next_check_ns = decision.time_ns + self._hold_ns // 10
        return list(self._due(decision, decision.time_ns))

    def finish(self, decision: Decision) -> list[Emission]:
        return list(self._due(decision, _FOREVER_NS))

    def _due(self, decision: Decision, now_ns: int) -> Iterator[Emission]:
        for joined in list(self._open.values()):
            for key in [key for key, until_ns in joined.lasting.items() if until_ns < now_ns]:
                del joined.lasting[key], self._lasting[key]
            if joined.lasting:
                published_ns = joined.published_ns
                if published_ns is None or joined.end_ns - published_ns >= self._interval_ns:
                    joined.published_ns = joined.end_ns
                    yield self._message(joined, decision)
            elif joined.end_ns + self._hold_ns < now_ns:
                self._close(joined)
                yield self._message(joined, decision)

    def _message(self, joined: _Transmission, decision: Decision) -> Emission:
        return structs.replace(
            joined.clearest,
            run=decision.run,
            id=joined.id,
            final=not joined.lasting,
            slot=decision.slot,
            time_ns=joined.start_ns,
            offset_s=round(decision.offset_s + (joined.start_ns - decision.time_ns) / 1e9, 9),
            duration_s=(joined.end_ns - joined.start_ns) / 1e9,
            first_channel=joined.channels[0],
            last_channel=joined.channels[-1],
            sequence=self._number(),
        )
