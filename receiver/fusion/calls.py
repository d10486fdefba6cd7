"""One receiver's decision, carried over to the fused channels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from policy.interfaces import Floats
from receiver.bus.messages import Decision
from receiver.fusion.layout import Links
from receiver.status import Status

#: In rising order of caution, so that the greatest of several states stands for them all.
#: A channel is in doubt if it was measured, and what was found did not allow an idle call.
IDLE, NO_CALL, DOUBT, BUSY = range(4)
#: The rows of `Call.cells`.
STATE, SENSED, P_BUSY, P_COLLISION, BELIEF, POWER, NOISE, TRUTH = range(8)
_UNSENSED = np.array([[NO_CALL], [0], [0], [1], [0], [np.nan], [np.nan], [0]])
_WITHOUT_DATA = (Status.LOST_SAMPLES, Status.INVALID_SAMPLES, Status.MISSING_RECEIVER)


@dataclass(slots=True)
class Call:
    start_ns: int
    end_ns: int
    status: Status
    knows_truth: bool
    #: A column for each link. A channel that was not granted has a `P_COLLISION` of 1.
    cells: Floats

    @classmethod
    def of(cls, decision: Decision, start_ns: int, channels: int, links: Links) -> Self:
        """Raises ValueError or IndexError for a decision that does not fit its run."""
        cells, sensed = _UNSENSED.repeat(channels, 1), np.array(decision.sensed, np.uint32)
        state = cells[STATE]
        if decision.status not in _WITHOUT_DATA:
            state[sensed] = DOUBT
        if decision.status is Status.OK:
            state[np.array(decision.idle, np.uint32)] = IDLE
        state[np.array(decision.busy, np.uint32)] = BUSY
        cells[SENSED][sensed] = 1
        cells[P_BUSY][sensed] = decision.p_busy
        cells[POWER][sensed] = decision.power_db
        cells[NOISE][sensed] = decision.noise_db
        cells[BELIEF] = decision.belief
        if decision.granted:
            cells[P_COLLISION][np.array(decision.granted, np.uint32)] = decision.p_collision
        if decision.truth:
            cells[TRUTH][np.array(decision.truth, np.uint32)] = 1
        end_ns = start_ns + round(decision.duration_s * 1e9)
        knows_truth = decision.truth is not None
        return cls(start_ns, end_ns, decision.status, knows_truth, cells.take(links.own, 1))

    def displaced(self, start_ns: int) -> Self:
        """At another time than its own, it still warns of a signal, but vouches for nothing."""
        cells = self.cells
        cells[P_BUSY][cells[STATE] <= NO_CALL] = 0
        cells[SENSED] = cells[STATE] > NO_CALL
        cells[STATE] = np.maximum(cells[STATE], NO_CALL)
        return type(self)(start_ns, start_ns + self.end_ns - self.start_ns, Status.OK, False, cells)
