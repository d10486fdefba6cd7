"""What the loop needs from a decoder."""

from typing import Protocol, Self

import numpy as np
from msgspec import Struct

from policy.interfaces import DecoderYield, Evidence, Floats, Plan
from receiver.frontends.interfaces import Measurement
from receiver.status import Status


class Recovery(Struct, frozen=True):
    """The evidence, and each sensed channel's linear power and noise floor where known."""

    evidence: Evidence
    power: Floats | None = None
    noise: Floats | None = None
    status: Status = Status.OK
    #: Log ratios for the calls, where those must be more cautious than the beliefs.
    for_calls: Floats | None = None

    @classmethod
    def nothing(cls, plan: Plan, status: Status, exceeded: int | None = None) -> Self:
        return cls(Evidence(np.zeros(len(plan.channels)), exceeded), status=status)


class Decoder(DecoderYield, Protocol):
    def adjust(self, plan: Plan) -> Plan:
        """Called once a dwell: the policy's plan, refined or replaced by a calibration."""

    def decode(self, plan: Plan, measurement: Measurement, belief: Floats) -> Recovery:
        """`belief` is each planned channel's prior probability of being idle."""
