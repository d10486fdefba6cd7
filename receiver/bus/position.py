"""How far into a run a subscriber or a log has got."""

from dataclasses import dataclass

from receiver.bus.messages import (
    SCHEMA_VERSION,
    Decision,
    Emission,
    Event,
    Gap,
    Health,
    Message,
    Occupancy,
    Summary,
)


@dataclass(slots=True)
class Position:
    run: str
    next_slot: int = 0
    next_sequence: int = 0
    #: The slots and time of the last one: there may be several while no slot is made.
    last_health: tuple[int, int] = (-1, 0)
    ended: bool = False

    def has(self, message: Message) -> bool:
        match message:
            case Decision():
                return message.slot < self.next_slot
            case Event() | Emission() | Occupancy():
                return message.sequence < self.next_sequence or message.slot < self.next_slot - 1
            case Health():
                seen = (message.slots, message.time_ns) <= self.last_health
                return seen or message.slots < self.next_slot
        return self.ended

    def lacks_messages_before(self, message: Message) -> bool:
        if isinstance(message, Health):
            return message.slots > self.next_slot
        return (getattr(message, "sequence", None) or 0) > self.next_sequence

    def gap_before(self, message: Message) -> Gap | None:
        match message:
            case Decision():
                reached = message.slot
            case Event() | Emission() | Occupancy():
                reached = message.slot + 1
            case Health() | Summary():
                reached = message.slots
            case _:
                return None
        if reached <= self.next_slot:
            return None
        return Gap(SCHEMA_VERSION, self.run, self.next_slot, reached - 1)

    def advance(self, message: Message) -> None:
        match message:
            case Decision() | Event() | Emission() | Occupancy():
                self.next_slot = message.slot + 1
                if message.sequence is not None:
                    self.next_sequence = message.sequence + 1
            case Health():
                self.last_health = (message.slots, message.time_ns)
            case Gap():
                self.next_slot = message.first_slot if message.open_ended else message.last_slot + 1
            case Summary():
                self.next_slot, self.ended = message.slots, True
