"""What the dwells of a slot have shown so far."""

from typing import NamedTuple

import numpy as np

from policy.belief import CERTAIN
from policy.interfaces import Floats, Indices
from receiver.recovery.verdict import pool
from receiver.status import Status

# Bad samples spoil the whole slot; otherwise it is as good as its best dwell.
_PRECEDENCE = (
    Status.LOST_SAMPLES,
    Status.INVALID_SAMPLES,
    Status.CLIPPED,
    Status.OK,
    Status.CALIBRATING,
    Status.MODEL_MISMATCH,
    Status.OVERLOADED,
)


class Findings(NamedTuple):
    """Each array has one entry for each of `channels`. An unknown power or noise is NaN."""

    channels: Indices
    #: What decoded samples say, for the calls; and what the tracker makes of them and of failures.
    log_ratio: Floats
    learned: Floats
    power: Floats
    noise: Floats
    #: How many dwells have decoded the channel.
    decoded: Floats
    status: Status

    def without(self, missing: Indices) -> "Findings":
        """No call on channels without data. The tracker hears "busy", and looks elsewhere."""
        gone = np.isin(self.channels, missing)
        return Findings(
            self.channels,
            np.where(gone, 0, self.log_ratio),
            np.where(gone, CERTAIN, self.learned),
            np.where(gone, np.nan, self.power),
            np.where(gone, np.nan, self.noise),
            np.where(gone, 0, self.decoded),
            self.status,
        )

    def joined(self, later: "Findings", slotted: bool) -> "Findings":
        channels = np.union1d(self.channels, later.channels)
        places = channels.searchsorted(self.channels), channels.searchsorted(later.channels)

        def spread(first: Floats, second: Floats, unsensed: float) -> tuple[Floats, Floats]:
            both = np.full((2, len(channels)), unsensed, np.float64)
            both[0, places[0]], both[1, places[1]] = first, second
            return both[0], both[1]

        status = min(self.status, later.status, key=_PRECEDENCE.index)
        log_ratio = pool(*spread(self.log_ratio, later.log_ratio, 0))
        if later.status is not Status.OK and not slotted:
            # What spoiled the dwell may be a new signal, in a channel that was clear before.
            log_ratio[places[1]] = log_ratio[places[1]].clip(0)
        learned = pool(*spread(self.learned, later.learned, 0))
        if status is not Status.OK:
            allows_busy = status in (Status.CLIPPED, Status.CALIBRATING)
            log_ratio = log_ratio.clip(0, None if allows_busy else 0)
        power = np.fmax(*spread(self.power, later.power, np.nan))
        noise = np.fmin(*spread(self.noise, later.noise, np.nan))
        decoded = np.add(*spread(self.decoded, later.decoded, 0))
        return Findings(channels, log_ratio, learned, power, noise, decoded, status)
