"""Turns decisions into "became busy" and "became idle" events, and numbers both."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import force_setattr

from receiver.bus.messages import SCHEMA_VERSION, Decision, Event


class EventDetector:
    """A channel becomes busy at its first busy call, since someone may be about to transmit on it.

    It becomes idle again after `hold` idle calls with no busy one among them, so a signal that
    comes and goes quickly is one event. Slots that make no call on it change nothing.
    """

    def __init__(self, frequencies_hz: Sequence[float], hold: int) -> None:
        self._frequencies_hz, self._hold = frequencies_hz, hold
        #: For each channel that is held busy, the idle calls still needed.
        self._held: dict[int, int] = {}
        self.next_sequence = 0

    def number(self) -> int:
        """The next sequence number, for a message of another kind."""
        self.next_sequence += 1
        return self.next_sequence - 1

    def follow(self, decision: Decision) -> list[Event]:
        """Give a fresh decision its sequence number, and return the events that come after it."""
        force_setattr(decision, "sequence", self.number())
        held, hold = self._held, self._hold
        changes: list[tuple[int, Literal["busy", "idle"]]] = []
        for channel in decision.busy:
            if channel not in held:
                changes.append((channel, "busy"))
            held[channel] = hold
        for channel in decision.idle:
            if channel in held:
                held[channel] -= 1
                if not held[channel]:
                    del held[channel]
                    changes.append((channel, "idle"))
        if not changes:
            return []
        first = self.next_sequence
        self.next_sequence += len(changes)
        return [
            Event(
                SCHEMA_VERSION,
                decision.run,
                decision.slot,
                decision.time_ns,
                decision.offset_s,
                channel,
                state,
                self._frequencies_hz[channel],
                decision.power_db[bisect_left(decision.sensed, channel)],
                sequence,
            )
            for sequence, (channel, state) in enumerate(changes, first)
        ]
