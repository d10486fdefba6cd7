"""Says so when a log would grow by over a gigabyte a day."""

import math
from pathlib import Path

from receiver.bus.messages import Decision, Run
from receiver.notices import notice
from receiver.settings.retention import Retention

_GIGABYTE, _DAY_S = 1e9, 86400
# An occupancy message takes about this much for each channel.
_OCCUPANCY_BYTES = 100
# What depends on the traffic is measured, over so long that one burst does not decide it.
_MEASURED_S, _MEASURED_SLOTS = 10.0, 100


class GrowthNotice:
    def __init__(self, path: Path, run: Run, retention: Retention) -> None:
        self._path, self._run, self._retention = path, run, retention
        self._first_slot: int | None = None
        self._least_slots = max(_MEASURED_SLOTS, _MEASURED_S / run.slot_s)
        self._said = False
        self.logged_bytes = 0

    def follow(self, decision: Decision, size: int) -> None:
        """Takes every decision, logged or not."""
        if self._said:
            return
        run, kept = self._run, self._retention.keeps
        if self._first_slot is None:
            self._first_slot = decision.slot
            interval_s = max(run.settings.get("occupancy_interval") or math.inf, run.slot_s)
            rate = kept("decision") * size / run.slot_s
            self._judge(rate + kept("occupancy") * _OCCUPANCY_BYTES * run.channels / interval_s)
        elif (slots := decision.slot - self._first_slot) >= self._least_slots:
            self._judge(self.logged_bytes / (slots * run.slot_s))

    def _judge(self, bytes_a_second: float) -> None:
        run, limit = self._run, self._retention.limit_bytes
        if bytes_a_second * min(_DAY_S, (run.slots or math.inf) * run.slot_s) <= _GIGABYTE:
            return
        self._said = True
        remedies = []
        if self._retention.keeps("decision") or self._retention.keeps("event"):
            remedies.append("--log-only occupancy,emission keeps it small")
        if limit == math.inf:
            remedies.append("--log-limit caps it")
        else:
            remedies.append(f"--log-limit holds the last {limit / bytes_a_second / 3600:,.2f} h")
        gigabytes = bytes_a_second * _DAY_S / _GIGABYTE
        notice(f"{self._path} will grow by about {gigabytes:,.1f} GB a day; {'; '.join(remedies)}")
