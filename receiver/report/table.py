"""The table of channels, which the page shows and `--out FILE.csv` writes."""

import numpy as np

from receiver.occupancy.calls import Floats, Integers
from receiver.occupancy.kinds import CALLED_BUSY, SURE, busy_and_all, ratio
from receiver.report.band import QUARTERS_A_DAY, Band


def by_hour(band: Band) -> Integers:
    """Hours of the day by kinds by channels."""
    counts = np.zeros((24, *band.counts.shape), np.int64)
    for quarter, its_counts in band.quarters.counts.items():
        counts[quarter * 24 // QUARTERS_A_DAY] += its_counts
    return counts


def channel_table(band: Band) -> dict[str, Floats]:
    """Columns by name. NaN stands for what is not known."""
    basis, totals, levels, slots = band.basis, band.totals, band.levels, band.span
    idle, calls = totals.idle_calls, totals.idle_calls + totals.busy_calls
    unknown = np.full(basis.channels, np.nan)
    estimate = totals.transitions.estimate(idle, totals.busy_calls, slots)
    occupancy, at_most = ratio(*busy_and_all(band.counts)), np.ones(basis.channels)
    if not basis.direct:
        # The chain is fitted to calls, which are all busy in a channel that cannot be called idle.
        seen_busy = (band.counts[CALLED_BUSY] + band.counts[SURE]) / slots
        occupancy = np.where(idle > 0, np.maximum(estimate.occupancy, seen_busy), occupancy)
        # And an observation that gave no call may have failed because the channel was busy.
        doubt = totals.undecided / np.maximum(calls + totals.undecided, 1)
        at_most = doubt + (1 - doubt) * np.nan_to_num(estimate.at_most, nan=1)
    occupancy[calls + band.counts[SURE] == 0] = np.nan
    # All that was not called idle may have been busy, and so may some that was.
    at_most = np.minimum(at_most, 1 - idle / slots)
    at_most = np.fmax(at_most + basis.max_false_idle * (1 - at_most), occupancy)

    timed_s = np.nan if basis.clock == "slots" else basis.slot_s
    p00 = np.where(idle > 0, estimate.p00, np.nan)
    # No mean can be given for periods of which none was seen to end.
    mean_idle = np.minimum(1 / (1 - np.where(totals.busy_calls > 0, p00, np.nan)), slots)
    peak = np.fmax.reduce(ratio(*busy_and_all(by_hour(band)))) if basis.dated else unknown
    threshold_db = unknown
    if not basis.emulated and basis.threshold_db is not None:
        threshold_db = np.full(basis.channels, basis.threshold_db)
    elif not basis.emulated and basis.margin_db is not None:
        threshold_db = levels.floor_db + basis.margin_db
    shares = {
        "occupancy": occupancy,
        "at_most": at_most,
        "busiest_hour": peak,
        "called": calls / slots,
        "busy_calls": ratio(totals.busy_calls, calls),
    }
    decibels = {
        "threshold_db": threshold_db,
        "noise_db": levels.floor_db,
        "min_db": levels.lowest,
        "median_db": levels.percentile_db(0.5),
        "mean_db": levels.mean_db,
        "p90_db": levels.percentile_db(0.9),
        "max_db": levels.highest,
    }
    return {
        "channel": np.arange(basis.channels, dtype=np.float64),
        "frequency_hz": np.array(basis.frequencies_hz) if basis.frequencies_hz else unknown,
        **{name: column.round(5) for name, column in shares.items()},
        **{name: column.round(2) for name, column in decibels.items()},
        "mean_idle_s": (mean_idle * timed_s).round(6),
        "longest_idle_s": (totals.longest_stretch * timed_s).round(6),
        "p00": p00.round(7),
        "p10": np.where(totals.busy_calls > 0, estimate.p10, np.nan).round(7),
    }
