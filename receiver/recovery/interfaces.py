"""What the loop needs from a decoder."""

from typing import Protocol, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from policy.interfaces import DecoderYield, Evidence, Floats, Plan
from receiver.frontends.interfaces import Measurement
from receiver.status import Status

Mask = NDArray[np.bool_]


class Recovery(Struct, frozen=True):
    """The evidence, and each sensed channel's linear power and noise floor where known."""

    evidence: Evidence
    power: Floats | None = None
    noise: Floats | None = None
    status: Status = Status.OK
    #: The channels in which a signal would have shown, if not all.
    observed: Mask | None = None
    #: The channels in which the weakest signal that mixing guarantees is ruled out, if it mixed.
    proven: Mask | None = None

    @classmethod
    def nothing(cls, plan: Plan, status: Status, exceeded: int | None = None) -> Self:
        return cls(Evidence(np.zeros(len(plan.channels)), exceeded), status=status)

    def without(self, missing: Mask) -> Self:
        """Whatever was measured of channels that the source has no data for means nothing."""
        power, noise = (
            None if level is None else np.where(missing, np.nan, level)
            for level in (self.power, self.noise)
        )
        evidence = Evidence(self.evidence.log_ratio * ~missing, self.evidence.exceeded)
        observed = ~missing if self.observed is None else self.observed & ~missing
        return type(self)(evidence, power, noise, self.status, observed, self.proven)


class Decoder(DecoderYield, Protocol):
    def calibration_dwell(self) -> Plan | None:
        """Asked once a dwell: a plan that would teach it the noise, if it needs one now."""
        return None

    def column_gains(self, plan: Plan) -> Floats | None:
        """Weights for the columns of a mixture that would level its channels' noise."""
        return None

    def decode(
        self, plan: Plan, measurement: Measurement, belief: Floats, time_s: float
    ) -> Recovery:
        """`belief` is each planned channel's prior probability of being idle."""
