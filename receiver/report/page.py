"""Writes the report."""

import base64
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from receiver.bus.log import store_for
from receiver.dashboard.pages import render
from receiver.errors import InputError, RunError
from receiver.report.calls import Floats
from receiver.report.digest import Band, Digest


def write_report(log: Path, out: Path | None) -> Path:
    store_for(log)
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {out} must end in .html")
    if out and not out.parent.is_dir():
        raise InputError(f"cannot write {out}: there is no such folder; check --out")
    if out is None:
        out = log.with_suffix(".html")
        if _is_another_page(out):
            raise InputError(f"{out} exists and is not a report; name the page with --out")
    page = render("report.html", name=log.name, report=describe(log))
    try:
        out.write_bytes(page)
    except OSError as error:
        raise RunError(f"cannot write {out}: {error.strerror}; give another --out") from None
    return out


def _is_another_page(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        start = file.read(4096)
        return bool(start) and b"mabcss report</title>" not in start
    return False


def describe(log: Path) -> dict[str, Any]:
    """Everything that the page shows."""
    digest = Digest(log)
    digest.read()
    return {"damaged": digest.damaged, "bands": list(map(_describe, digest.bands.values()))}


def _numbers(values: Floats, decimals: int) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.round(decimals).tolist()]


def _describe(band: Band) -> dict[str, Any]:
    totals = band.totals
    estimate = totals.transitions.estimate(totals.idle_calls, totals.busy_calls, band.span)
    calls = totals.idle_calls + totals.busy_calls
    # A channel is ranked by how busy it may be, so that little evidence never puts it first.
    doubt = totals.undecided / np.maximum(calls + totals.undecided, 1)
    at_most = np.minimum(estimate.at_most + doubt, 1)
    ranking = np.lexsort((-totals.idle_calls, at_most))
    longest_bin = int(totals.longest_stretch.max()).bit_length()
    return {
        "frequencies_hz": band.frequencies_hz,
        "lone_width_hz": band.lone_width_hz,
        "channels": band.channels,
        "slot_s": band.slot_s,
        "span": band.span,
        "runs": msgspec.to_builtins(band.runs),
        "statuses": dict(band.statuses),
        "health": band.health.points,
        "health_reports": band.health.reports,
        "slots_a_row": band.waterfall.slots_a_row,
        "row_times_s": _numbers(band.waterfall.times_s, 6),
        "shades": base64.b64encode(zlib.compress(band.waterfall.shades.tobytes())).decode(),
        "occupancy": _numbers(estimate.occupancy, 5),
        "at_most": _numbers(at_most, 5),
        "p00": _numbers(estimate.p00, 7),
        "p10": _numbers(estimate.p10, 7),
        "model": msgspec.to_builtins(band.model),
        "idle_calls": totals.idle_calls.tolist(),
        "busy_calls": totals.busy_calls.tolist(),
        "longest_stretch": totals.longest_stretch.tolist(),
        "stretches": totals.stretches[:, :longest_bin].tolist(),
        "ranking": ranking[totals.idle_calls[ranking] > 0].tolist(),
    }
