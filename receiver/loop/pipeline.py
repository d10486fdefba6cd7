"""One slot, from plan to decision. Every source runs through these steps."""

import math

import numpy as np
from numba import njit

from policy.belief import posterior_idle
from policy.forecast.grants import Grants
from policy.interfaces import Floats, Indices, Outlook, Plan, Policy
from receiver.bus.messages import SCHEMA_VERSION, Decision, known_levels
from receiver.frontends.interfaces import Band, Capabilities, Dwell
from receiver.recovery.decision import Findings, Judge
from receiver.recovery.interfaces import Decoder
from receiver.status import Status

# A channel that could not be observed earns a policy nothing, and is left out for this many slots.
_UNOBSERVED_SLOTS = 64
_NO_CHANNELS = np.empty(0, np.int64)
_ALL_SEEN = np.empty(0)


@njit("void(f8[::1], f8[::1], f8[::1], f8[::1], f8[::1])", cache=True)
def _round(p_busy: Floats, power: Floats, noise: Floats, belief: Floats, out: Floats) -> None:
    """All four as they are published, one after another, with the levels in dB."""
    size = len(p_busy)
    for i in range(size):
        out[i] = np.rint(p_busy[i] * 1e6) / 1e6
        for row, level in enumerate((power[i], noise[i]), 1):
            out[row * size + i] = np.rint(1000 * math.log10(level)) / 100 if level > 0 else np.nan
    for c in range(len(belief)):
        out[3 * size + c] = np.rint(belief[c] * 1e6) / 1e6


class Pipeline:
    """For each dwell, `plan` and then `absorb`; after the slot's last, `decide`."""

    def __init__(
        self,
        run: str,
        band: Band,
        capabilities: Capabilities,
        policy: Policy,
        decoder: Decoder,
        max_false_idle: float,
        grants: Grants,
    ) -> None:
        self.tracker, self._grants = policy.tracker, grants
        self._run, self._band, self._policy, self._decoder = run, band, policy, decoder
        self._judge = Judge(max_false_idle)
        self._slotted = capabilities.slotted
        self._chooses = capabilities.mixes and capabilities.branches < band.channels
        self._slot = self._dwells_done = 0
        self._retry_slot: Indices | None = None
        self._rounded = np.empty(4 * band.channels)
        self._sensed: Indices | None = None
        self._missing: Indices | None = None
        if band.dwells > 1:
            # Compiled now, and not in the first slot.
            posterior_idle(self.tracker.belief, _NO_CHANNELS, np.empty(0))

    def plan(self, slots_left: int | None) -> Plan:
        belief, settled = self.tracker.belief, _NO_CHANNELS
        if self._dwells_done:
            settled = np.concatenate(self._calls()[1:])
            belief = posterior_idle(belief, self._found.channels, self._found.learned)
        if self._retry_slot is not None:
            settled = np.append(settled, np.flatnonzero(self._retry_slot > self._slot))
        self._belief = belief
        dwells_left = self._band.dwells - self._dwells_done
        outlook = Outlook(belief, settled, dwells_left, slots_left, self._sensed, self._missing)
        plan = self._policy.plan(outlook)
        if calibration := self._decoder.calibration_dwell():
            return calibration
        if plan.mixture is None or (gains := self._decoder.column_gains(plan)) is None:
            return plan
        return Plan(plan.channels, np.ascontiguousarray(plan.mixture * gains))

    def absorb(self, plan: Plan, dwell: Dwell) -> None:
        channels, time_s = plan.channels, dwell.first_sample / self._band.stream.rate_hz
        if not self._dwells_done:
            # A retune or a loss may have put the slot later than its plan assumed.
            self._grants.seek(time_s / self._band.slot_s)
            self._belief = self.tracker.belief
        belief = self._belief[channels]
        recovery = self._decoder.decode(plan, dwell.measurement, belief, time_s)
        if dwell.missing is not None and len(dwell.missing):
            recovery = recovery.without(np.isin(channels, dwell.missing))
        observed = recovery.observed
        self._sensed = channels
        self._missing = None if observed is None else channels[~observed]
        if self._chooses and (self._missing is not None or self._retry_slot is not None):
            self._postpone(channels, self._missing)
        found = Findings.of(channels, recovery, self.tracker.weigh(belief, recovery.evidence))
        if self._dwells_done:
            found = self._found.joined(found, self._slotted)
        else:
            self._first_dwell = dwell
        self._found: Findings = found
        self._dwells_done += 1

    def _postpone(self, sensed: Indices, unobserved: Indices | None) -> None:
        if self._retry_slot is None:
            self._retry_slot = np.zeros(self._band.channels, np.int64)
        self._retry_slot[sensed] = 0
        if unobserved is not None:
            self._retry_slot[unobserved] = self._slot + _UNOBSERVED_SLOTS

    def _calls(self) -> tuple[Floats, Indices, Indices]:
        found, band, channels = self._found, self._band, self._found.channels
        unseen = _ALL_SEEN
        if band.dwells > 1 and not self._slotted:
            unseen = (1 - found.decoded / band.dwells) * (1 - self.tracker.chain.p00[channels])
        return self._judge.calls(
            channels, self.tracker.belief, found.log_ratio, found.proven, unseen
        )

    def decide(self, number: int, start_time_ns: int) -> Decision:
        found, truth = self._found, self._first_dwell.truth
        p_busy, idle, busy = self._calls()
        #: The latest decision's calls and levels, as arrays.
        self.calls = found.channels, found.power, found.noise, idle, busy
        self._judge.end_slot(found.status is Status.OVERLOADED)
        self.tracker.update(found.channels, found.learned)
        if self.tracker is not self._grants.forecaster:
            self._grants.forecaster.update(found.channels, found.learned)
        granted, p_collision = self._grants.grant(idle)
        self._slot, self._dwells_done = self._slot + 1, 0
        rate_hz, samples = self._band.stream.rate_hz, self._first_dwell.samples
        offset_s = self._first_dwell.first_sample / rate_hz
        size = len(p_busy)
        rounded = self._rounded[: 3 * size + self._band.channels]
        _round(p_busy, found.power, found.noise, self.tracker.belief, rounded)
        #: What the latest decision's lists were made from.
        self.published = found.channels, idle, busy, granted, rounded[size : 3 * size]
        numbers = rounded.tolist()
        return Decision(
            version=SCHEMA_VERSION,
            run=self._run,
            slot=number,
            time_ns=start_time_ns + round(offset_s * 1e9),
            offset_s=offset_s,
            duration_s=samples / rate_hz if samples else self._band.slot_s,
            sensed=found.channels.tolist(),
            idle=idle.tolist(),
            busy=busy.tolist(),
            p_busy=numbers[:size],
            power_db=known_levels(numbers[size : 2 * size]),
            noise_db=known_levels(numbers[2 * size : 3 * size]),
            belief=numbers[3 * size :],
            status=found.status,
            truth=None if truth is None else truth.tolist(),
            granted=granted.tolist(),
            p_collision=p_collision.tolist(),
        )
