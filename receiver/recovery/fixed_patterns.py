"""Adapts the covariance decoder to a mixer that has only a library of fixed patterns."""

from policy.interfaces import Floats, Plan
from receiver.frontends.interfaces import Measurement
from receiver.recovery.interfaces import Decoder, Recovery
from receiver.status import Status

# Above this share of recent misfits, a dwell that does fit may do so by chance.
_MOST_MISFITS, _REMEMBERED_DWELLS = 0.25, 32


class FixedPatternDecoder(Decoder):
    """Fixed patterns never show one channel alone, so the floor is the measured one throughout."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._misfits, self._doubt = 2 * _MOST_MISFITS, Status.CALIBRATING

    @property
    def yield_table(self) -> Floats:
        return self._decoder.yield_table

    @property
    def load(self) -> Floats:
        return self._decoder.load

    def decode(
        self, plan: Plan, measurement: Measurement, belief: Floats, time_s: float
    ) -> Recovery:
        recovery = self._decoder.decode(plan, measurement, belief, time_s)
        if misfit := recovery.status is Status.MODEL_MISMATCH:
            self._doubt = Status.MODEL_MISMATCH
        elif recovery.status is not Status.OK:
            return recovery
        self._misfits += (misfit - self._misfits) / _REMEMBERED_DWELLS
        return recovery if self._misfits < _MOST_MISFITS else Recovery.nothing(plan, self._doubt)
