"""Everything that the page shows of one band, as JSON."""

import base64
import dataclasses
import zlib
from typing import Any

import msgspec
import numpy as np

from receiver.advice import advice
from receiver.bus.messages import known_levels
from receiver.dashboard.pages import source_kind
from receiver.occupancy.calls import Floats, Integers
from receiver.occupancy.kinds import HIDDEN, band_share, busy_and_all, ratio
from receiver.report.band import QUARTERS_A_DAY, Band
from receiver.report.table import by_hour, channel_table
from receiver.report.waterfall import Waterfall

# A share is packed in 16 bits as a count of these, from 1; 0 is unknown.
_SHARE_STEPS = 10_000
_NO_LEVEL = -32768


def numbers(values: Floats) -> list[float | None]:
    return known_levels(values.tolist())


def _number(value: Any, decimals: int) -> float | None:
    return round(float(value), decimals) if np.isfinite(value) else None


def _packed(values: np.ndarray[Any, Any]) -> str:
    return base64.b64encode(zlib.compress(values.tobytes())).decode()


def _band_totals(counts: Integers) -> Floats:
    """The cells that were busy, that count, and that are left out."""
    busy, cells = busy_and_all(counts)
    return np.asarray(np.sum([busy, cells, counts[..., HIDDEN, :] * (cells == 0)], axis=-1))


def _series(counts: Integers, heard: np.ndarray[Any, Any]) -> dict[str, Any]:
    """The occupancy of the band and of each channel, for each part of the time."""
    busy, cells = (part * heard for part in busy_and_all(counts))
    steps = np.nan_to_num(np.rint(ratio(busy, cells) * _SHARE_STEPS) + 1).astype("<u2")
    band = band_share(busy.sum(axis=1), cells.sum(axis=1), _band_totals(counts)[2])
    return {"band": numbers(band.round(5)), "channels": _packed(steps)}


def _busy_hour(band: Band) -> dict[str, Any] | None:
    """The busiest sixty minutes of the day, over all days, among those that the log covers."""
    totals = np.full((3, QUARTERS_A_DAY), np.nan)
    for quarter, counts in band.quarters.counts.items():
        totals[:, quarter] = _band_totals(counts)
    hours = np.sum([np.roll(totals, -late, axis=1) for late in range(4)], axis=0)
    if np.isnan(shares := band_share(*hours)).all():
        return None
    quarter = int(np.nanargmax(shares))
    return {"start_s": quarter * 900, "occupancy": _number(shares[quarter], 5)}


def _waterfall(waterfall: Waterfall) -> dict[str, Any]:
    tenths_db = np.nan_to_num(np.rint(10 * waterfall.power_db), nan=_NO_LEVEL).astype("<i2")
    return {
        "slots_a_row": waterfall.slots_a_row,
        "row_times_s": numbers(waterfall.times_s.round(6)),
        "row_statuses": {status: slots.tolist() for status, slots in waterfall.statuses.items()},
        "shades": _packed(waterfall.shades),
        "levels": _packed(tenths_db) if (tenths_db != _NO_LEVEL).any() else None,
        "grants": _packed(waterfall.grants),
        "granted": waterfall.granted.round(5).tolist(),
    }


def _file_start_s(band: Band) -> float | None:
    """Where one recording begins on the report's clock."""
    recorded = len(band.runs) == 1 and source_kind(band.runs[0].source) == "recording"
    return band.zeros_s[band.runs[0].id] if recorded and not band.basis.surveyed else None


def band_view(band: Band) -> dict[str, Any]:
    basis, totals, table = band.basis, band.totals, channel_table(band)
    heard = ~np.isnan(table["occupancy"])
    weights = (busy_and_all(band.counts)[1] if basis.direct else np.ones(basis.channels))[heard]
    busy, left_out = table["occupancy"][heard] @ weights, _band_totals(band.counts)[2]
    occupancy = band_share(busy, weights.sum(), left_out * basis.direct)
    emissions, sources = band.emissions.describe(basis, band.zeros_s)
    intervals = sorted(band.intervals.counts.items())
    lowest_floor_db, highest_floor_db = band.levels.floor_range
    return dataclasses.asdict(basis) | {
        "span": band.span,
        "end_s": float(band.end_s),
        "runs": msgspec.to_builtins(band.runs),
        "statuses": dict(band.statuses),
        "advice": advice(band.statuses, basis.emulated),
        "unknown": band.unknown,
        "gaps_s": band.gaps_s,
        "floor_moved_db": _number(np.fmax.reduce(highest_floor_db - lowest_floor_db), 1),
        "health": band.health.points,
        **_waterfall(band.waterfall),
        "file_start_s": _file_start_s(band),
        "occupancy": _number(occupancy, 5),
        "table": {name: numbers(column) for name, column in table.items()},
        "model": msgspec.to_builtins(band.model),
        "stretches": totals.stretches[:, : int(totals.longest_stretch.max()).bit_length()].tolist(),
        "spans": band.spans.best(table["at_most"], table["noise_db"], band.span),
        "interval_s": band.intervals.length_s,
        "interval_starts_s": [round(n * band.intervals.length_s, 6) for n, _ in intervals],
        "intervals": _series(np.array([counts for _, counts in intervals]), heard),
        "hours": _series(by_hour(band), heard) if basis.dated else None,
        "busy_hour": _busy_hour(band),
        "emissions": emissions,
        "emissions_in_all": band.emissions.total,
        "sources": sources,
    }
