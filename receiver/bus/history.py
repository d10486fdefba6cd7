"""The latest messages of a run, kept for those who missed them."""

from collections import deque

from receiver.bus.messages import Health, Message, Run

# What Python spends on each entry besides its text.
_ENTRY_BYTES = 150
_MOST_HEALTH_IN_A_ROW = 1000


class History:
    """One thread sends and any may read: the entries are only ever added and removed whole.

    A health message has no sequence number, and is kept with the message that follows it.
    """

    def __init__(self, limit_bytes: int) -> None:
        self._room_bytes = limit_bytes
        self._entries: dict[int, bytes] = {}
        self._health: deque[bytes] = deque(maxlen=_MOST_HEALTH_IN_A_ROW)
        self._first = self.end = 0
        self._run = ""

    def begin(self, run: str) -> None:
        """Another run numbers its messages from 0 again."""
        if run != self._run:
            self._run, self._first, self.end = run, 0, 0
            self._room_bytes += sum(len(entry) + _ENTRY_BYTES for entry in self._entries.values())
            self._entries.clear()
            self._health.clear()

    def send(self, message: Message, encoded: bytes) -> None:
        kind = type(message)
        if kind is Health:
            self._health.append(encoded)
        elif kind is not Run:
            if self._health:
                encoded = b"\n".join([*self._health, encoded])
                self._health.clear()
            self.add(encoded)

    def add(self, encoded: bytes) -> None:
        self._entries[self.end] = encoded
        self.end += 1
        self._room_bytes -= len(encoded) + _ENTRY_BYTES
        while self._room_bytes < 0 and self._first < self.end - 1:
            self._first += 1
            self._room_bytes += len(self._entries.pop(self._first - 1)) + _ENTRY_BYTES

    def oldest(self, start: int, limit_bytes: int) -> bytes:
        """JSON Lines from entry `start`, or from the oldest that is left."""
        while True:
            first, end = max(start, self._first), self.end
            health = self._health.copy()
            # Finding none means that the oldest was dropped in this very moment.
            if entries := self._take(range(first, end), limit_bytes):
                reached = first + len(entries) == end == self.end
                return b"\n".join([*entries, *health] if reached else entries)
            if first >= end:
                return b""

    def newest(self, start: int, end: int, limit_bytes: int) -> bytes:
        """JSON Lines up to entry `end`, from as near to `start` as the limit allows."""
        return b"\n".join(reversed(self._take(range(end - 1, start - 1, -1), limit_bytes)))

    def _take(self, numbers: range, limit_bytes: int) -> list[bytes]:
        entries = []
        for entry in map(self._entries.get, numbers):
            if entry is None or limit_bytes <= 0:
                break
            entries.append(entry)
            limit_bytes -= len(entry) + _ENTRY_BYTES
        return entries
