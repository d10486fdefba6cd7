"""The live terminal view: a waterfall of decisions, with throughput, health and progress."""

import itertools
import time
from collections import deque

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress import Progress
from rich.text import Text

from receiver.bus.messages import Decision, Gap, Health, Message, Run, Summary
from receiver.cli import wording
from receiver.loop.tally import Tally

_FRAME_S = 0.1
_WATERFALL_ROWS = 12
_OTHER_ROWS = 12
# In rising order of caution: a cell that covers several channels shows the most cautious.
_UNSENSED, _IDLE, _UNKNOWN, _BUSY = range(4)
# Shape as well as colour, for colour-blind users.
_MARKS = {
    _IDLE: ("o", "bright_blue"),
    _BUSY: ("#", "yellow"),
    _UNKNOWN: ("?", "none"),
    _UNSENSED: (".", "dim"),
}
_NAMES = {_IDLE: "idle", _BUSY: "busy", _UNKNOWN: "unknown", _UNSENSED: "not sensed"}


def waterfall_row(decision: Decision, width: int) -> Text:
    channels = len(decision.belief)
    states = [_UNSENSED] * channels
    for group, state in (
        (decision.sensed, _UNKNOWN),
        (decision.idle, _IDLE),
        (decision.busy, _BUSY),
    ):
        for channel in group:
            states[channel] = state
    per_cell = -(-channels // width)
    cells = [max(states[first : first + per_cell]) for first in range(0, channels, per_cell)]
    repeat = min(3, width // len(cells))
    row = Text(no_wrap=True)
    for state, run in itertools.groupby(cells):
        mark, style = _MARKS[state]
        row.append(mark * repeat * len(list(run)), style)
    return row


class LiveView:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False)
        self._live = Live(console=self._console, auto_refresh=False)
        self._progress = Progress(console=self._console)
        self._task = self._progress.add_task("slots")
        self._rows: deque[Text] = deque(
            maxlen=max(1, min(_WATERFALL_ROWS, self._console.height - _OTHER_ROWS))
        )
        self._run: Run | None = None
        self._health: Health | None = None
        self._undrawn: Decision | None = None
        self._tally = Tally()
        self._missed_slots = 0
        self._next_frame_s = 0.0

    def send(self, message: Message, encoded: bytes) -> None:
        match message:
            case Decision():
                self._tally.add(message)
                self._undrawn = message
                if time.monotonic() >= self._next_frame_s:
                    self._draw()
            case Run():
                if self._run is None:
                    self._live.start()
                    self._live.update(Group(*wording.run_lines(message)), refresh=True)
                self._run = message
            case Health():
                self._health = message
                if message.device in ("reconnecting", "lost"):
                    self._live.update(wording.health_line(message), refresh=True)
            case Gap():
                self._missed_slots += message.last_slot - message.first_slot + 1
            case Summary():
                self.close()
                self._console.print("\n".join(wording.summary_lines(message)))

    def _draw(self) -> None:
        if (decision := self._undrawn) is None:
            return
        self._undrawn, self._next_frame_s = None, time.monotonic() + _FRAME_S
        self._rows.append(waterfall_row(decision, self._console.width))
        legend = Text("   ").join(
            Text(f"{mark} {_NAMES[state]}", style) for state, (mark, style) in _MARKS.items()
        )
        totals = f"slot {decision.slot:,} ({decision.status}): "
        totals += f"{self._tally.idle_per_slot:.1f} idle a slot"
        if score := self._tally.score:
            totals += f", {score.false_idle_rate:.3%} of them wrong"
        health = wording.health_line(self._health) if self._health else "latency not yet measured"
        if self._missed_slots:
            health += f", {self._missed_slots:,} slots not received"
        heading = wording.run_lines(self._run) if self._run else []
        parts: list[RenderableType] = [*heading, legend, *self._rows, totals, health]
        if self._run and self._run.slots:
            self._progress.update(self._task, total=self._run.slots, completed=decision.slot + 1)
            parts.append(self._progress)
        self._live.start()
        self._live.update(Group(*parts), refresh=True)

    def close(self) -> None:
        self._draw()
        self._live.stop()
