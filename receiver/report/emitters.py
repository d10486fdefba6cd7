"""Keeps a log's emissions, groups those that look alike, and finds which of them repeat."""

import heapq
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from receiver.bus.messages import Emission
from receiver.occupancy.calls import Floats
from receiver.report.basis import Basis

#: Beyond this many, the weakest are left out.
MOST_KEPT = 10_000
# Emissions of one source have bandwidths within this factor, and powers within this range.
_WIDTH_FACTOR, _POWER_DB = 3.0, 15.0
# A period may jitter by this share. It must explain this share of the gaps, and so well that random
# times would do so with no more than this chance.
_JITTER, _EXPLAINED, _CHANCE = 0.02, 0.75, 1e-3


def repeat_period(starts_s: Floats, resolution_s: float) -> float | None:
    """A gap may be several periods long, where emissions were missed."""
    gaps = np.diff(np.sort(starts_s))
    if len(gaps) < 3 or not (period := float(np.sort(gaps)[(len(gaps) - 1) // 2])) > 0:
        return None
    tolerance = max(_JITTER * period, resolution_s)
    multiples = np.maximum(np.rint(gaps / period), 1)
    fits = np.abs(gaps - multiples * period) <= 1.001 * tolerance
    # The gap that gave the period fits by construction. Gaps come in steps of the resolution.
    tried, found = len(gaps) - 1, int(fits.sum()) - 1
    each = min((2 * tolerance + resolution_s) / period, 1)
    log_chance = math.log(math.comb(tried, found)) + found * math.log(each)
    if fits.mean() < _EXPLAINED or log_chance > math.log(_CHANCE):
        return None
    return float(gaps[fits].sum() / multiples[fits].sum())


class Emissions:
    def __init__(self) -> None:
        self.total = 0
        self._kept: list[tuple[float, int, Emission]] = []
        # Those with no final message yet, which a killed run never sends.
        self._open: dict[tuple[str, int], Emission] = {}

    def add(self, emission: Emission) -> None:
        self._open[emission.run, emission.id] = emission
        if emission.final:
            self._keep(self._open.pop((emission.run, emission.id)))

    def _keep(self, emission: Emission) -> None:
        self.total += 1
        power_db = -math.inf if emission.power_db is None else emission.power_db
        push = heapq.heappush if len(self._kept) < MOST_KEPT else heapq.heappushpop
        push(self._kept, (power_db, -self.total, emission))

    def describe(
        self, basis: Basis, zeros_s: Mapping[str, float]
    ) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        """The emissions in order of time, and their sources. `zeros_s` places undated runs."""

        def start_s(each: Emission) -> float:
            return each.time_ns / 1e9 if basis.dated else zeros_s[each.run] + each.offset_s

        while self._open:
            self._keep(self._open.popitem()[1])
        rows = [
            {"start_s": round(start_s(each), 6)} | {name: getattr(each, name) for name in _FIELDS}
            for _, _, each in sorted(self._kept, reverse=True)
            if each.run in zeros_s
        ]
        sources = sorted(_alike(rows, basis), key=len, reverse=True)
        # Sweeps, hops and mixtures time an emission by whole slots, and a spectrogram more finely.
        coarse = basis.surveyed or not basis.direct
        described = [_source(group, basis.slot_s / (1 if coarse else 8)) for group in sources]
        for number, (group, source) in enumerate(zip(sources, described, strict=True), 1):
            source["source"] = number
            for row in group:
                row |= {"source": number, "period_s": source["period_s"]}
        return sorted(rows, key=lambda row: row["start_s"]), described


_FIELDS = (
    *("id", "duration_s", "center_hz", "bandwidth_hz", "first_channel", "last_channel"),
    *("power_db", "snr_db", "clipped", "final"),
)


def _alike(rows: list[dict[str, Any]], basis: Basis) -> list[list[dict[str, Any]]]:
    """Strongest first, each joins the first group whose founder it resembles."""
    low, high = basis.edges
    channel = float((high - low).min())
    groups: list[list[dict[str, Any]]] = []
    founders = np.empty((3, len(rows)))
    for row in rows:
        middle, width = row["center_hz"], row["bandwidth_hz"]
        if middle is None or width is None:
            middle = (row["first_channel"] + row["last_channel"]) / 2
            width = row["last_channel"] - row["first_channel"] + 1
        width, power_db = max(width, channel), row["power_db"] or 0.0
        middles, widths, powers_db = founders[:, : len(groups)]
        resembles = np.abs(middles - middle) <= np.maximum(widths, width) / 2
        resembles &= np.maximum(widths / width, width / widths) <= _WIDTH_FACTOR
        if len(found := np.flatnonzero(resembles & (powers_db - power_db <= _POWER_DB))):
            groups[found[0]].append(row)
        else:
            founders[:, len(groups)] = middle, width, power_db
            groups.append([row])
    return groups


def _source(group: list[dict[str, Any]], resolution_s: float) -> dict[str, Any]:
    def median(name: str) -> Any:
        values = sorted(row[name] for row in group if row[name] is not None)
        return values[len(values) // 2] if values else None

    period_s = repeat_period(np.array([row["start_s"] for row in group]), resolution_s)
    return {name: median(name) for name in _FIELDS[1:-2]} | {
        "count": len(group),
        "airtime_s": round(sum(row["duration_s"] for row in group), 6),
        "period_s": period_s and round(period_s, 6),
    }
