"""Output for pipes and files: one line a message."""

import signal
import sys

from receiver.bus.messages import Decision, Gap, Health, Message, Run, Summary
from receiver.cli import wording
from receiver.cli.signals import discard_output
from receiver.errors import RunError


class PlainView:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._shown_run = ""

    def send(self, message: Message, encoded: bytes) -> None:
        if self._quiet and not isinstance(message, Summary):
            if isinstance(message, Run) and message.dashboard and message.run != self._shown_run:
                self._shown_run = message.run
                print(wording.dashboard_line(message.dashboard), file=sys.stderr)
            return
        match message:
            case Decision():
                lines = [wording.decision_line(message)]
            case Run() if message.run != self._shown_run:
                self._shown_run = message.run
                lines = wording.run_lines(message)
            case Health():
                lines = [f"health: {wording.health_line(message)}"]
            case Gap():
                lines = [wording.gap_line(message)]
            case Summary():
                lines = wording.summary_lines(message)
            case _:
                return
        try:
            sys.stdout.write("\n".join(lines) + "\n")
            sys.stdout.flush()
        except OSError as error:
            # Python flushes once more as it exits, and would print a traceback then.
            discard_output()
            if isinstance(error, BrokenPipeError):
                # The reader has seen enough, as `head` does.
                signal.raise_signal(signal.SIGTERM)
            else:
                raise RunError(f"cannot write the output: {error.strerror}") from None
