"""One slot, from plan to decision. Every source runs through these steps."""

import numpy as np

from policy.interfaces import Floats, Plan, Policy
from receiver.bus.messages import SCHEMA_VERSION, Decision
from receiver.frontends.interfaces import Band, Slot
from receiver.recovery.interfaces import Decoder
from receiver.recovery.verdict import judge


def _decibels(power: Floats | None, count: int) -> list[float | None]:
    """None stands for unknown, and for no power at all, which JSON cannot write."""
    if power is None:
        return [None] * count
    levels: list[float | None] = (10 * np.log10(power + 1e-300)).round(2).tolist()
    for channel in (power == 0).nonzero()[0].tolist():
        levels[channel] = None
    return levels


class Pipeline:
    def __init__(
        self, run: str, band: Band, policy: Policy, decoder: Decoder, max_false_idle: float
    ) -> None:
        self.policy = policy
        self._run, self._band, self._decoder = run, band, decoder
        self._max_false_idle = max_false_idle

    def plan(self) -> Plan:
        return self._decoder.adjust(self.policy.plan())

    def decide(self, number: int, plan: Plan, slot: Slot, start_time_ns: int) -> Decision:
        channels = plan.channels
        belief = self.policy.belief[channels]
        recovery = self._decoder.decode(plan, slot.measurement, belief)
        p_busy, idle, busy = judge(
            channels, belief, recovery.evidence.log_ratio, self._max_false_idle
        )
        self.policy.update(plan, recovery.evidence)
        offset_s = slot.first_sample / self._band.stream.rate_hz
        return Decision(
            version=SCHEMA_VERSION,
            run=self._run,
            slot=number,
            time_ns=start_time_ns + round(offset_s * 1e9),
            offset_s=offset_s,
            duration_s=self._band.slot_s,
            sensed=channels.tolist(),
            idle=idle.tolist(),
            busy=busy.tolist(),
            p_busy=p_busy.round(6).tolist(),
            power_db=_decibels(recovery.power, len(channels)),
            noise_db=_decibels(recovery.noise, len(channels)),
            belief=self.policy.belief.round(6).tolist(),
            status=recovery.status,
            truth=None if slot.truth is None else slot.truth.tolist(),
        )
