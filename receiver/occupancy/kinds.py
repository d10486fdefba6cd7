"""Occupancy as a count of cells of four kinds."""

import numpy as np
from numpy.typing import NDArray

from receiver.occupancy.calls import BUSY, IDLE, UNKNOWN, UNSENSED, Calls, Floats, Integers

#: In a good slot a cell was measured and not called busy, or called busy. Where only busy could be
#: called, it may have hidden a signal, or surely held one.
NOT_BUSY, CALLED_BUSY, HIDDEN, SURE = range(4)
_KINDS = np.arange(4, dtype=np.int8).reshape(4, 1)


def kinds_of(calls: Calls) -> NDArray[np.bool_]:
    """Slots by kinds by channels. A cell that tells nothing is of none."""
    states, good = calls.states, calls.good[:, None]
    measured = (states == IDLE) | ((states == UNKNOWN) & ~np.isnan(calls.power_db))
    kinds = np.full(states.shape, -1, np.int8)
    kinds[measured & good], kinds[(states == BUSY) & good] = NOT_BUSY, CALLED_BUSY
    if not good.all():
        rows, sure = calls.surely_busy()
        kinds[rows] = np.where(sure, SURE, np.where(states[rows] == UNSENSED, -1, HIDDEN))
    return np.asarray(kinds[:, None] == _KINDS)


def busy_and_all(counts: Integers) -> tuple[Floats, Floats]:
    """How many cells were busy, and of how many. The kinds are on the last axis but one.

    Slots in which only busy could be called are taken to be as busy as the good ones, or as busy
    as they surely were if that is more. To count their busy calls alone would inflate the share.
    """
    not_busy, busy, hidden, sure = np.moveaxis(counts, -2, 0).astype(np.float64)
    good, others = not_busy + busy, (hidden + sure) * (not_busy + busy + sure > 0)
    return busy + np.maximum(sure, others * busy / np.maximum(good, 1)), good + others


def band_share(busy: Floats, cells: Floats, left_out: Floats | Integers) -> Floats:
    """Of counts over the whole band. Cells are left out where a channel had no good slot and was
    not surely busy. If they outnumber those that were not busy, the rest says little of the band.
    """
    return ratio(busy, np.where(left_out > np.maximum(cells - busy, 0), 0, cells))


def ratio(part: Floats | Integers, whole: Floats | Integers) -> Floats:
    return np.asarray(np.where(whole > 0, part, np.nan) / np.maximum(whole, 1e-300))
