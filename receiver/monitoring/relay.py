"""Hands messages to an output in a process of its own.

A thread would share the interpreter's lock with the loop, and delay it whenever it had work.
"""

import queue
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from typing import IO, Any

import msgspec

from receiver.bus.messages import TOPICS, Message, Run, Summary
from receiver.errors import InputError
from receiver.monitoring.protocol import PROGRESS_S, Progress, Request, Started
from receiver.notices import notice
from receiver.own_python import start_python
from receiver.settings.monitoring import MONITOR_SETTINGS

_BACKLOG_BYTES = 16_000_000
_MESSAGES_A_WRITE = 256
# At the end, an output may finish its backlog: for this long, and while it takes messages.
_FAREWELL_S, _STUCK_S = 10.0, 4.0


class Relay:
    """`send` never waits. What does not fit in the backlog is dropped, and counted."""

    def __init__(self, output: str, settings: Mapping[str, Any]) -> None:
        self.output, self._run = output, ""
        self._backlog: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        # Each has one writer, so none needs a lock.
        self._queued = self._queued_bytes = self._written_bytes = self._refused = 0
        self._progress = Progress()
        self._closing = self._dead = False
        self._host = start_python(
            "from receiver.monitoring.host import main; main()",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._host.stdin
        assert self._host.stdout
        self._host.stdin.write(msgspec.json.encode(Request(output, dict(settings))) + b"\n")
        self._host.stdin.flush()
        answer = self._host.stdout.readline()
        started = Started(refusal=f"the output {output} ended as it started")
        if answer:
            started = msgspec.json.decode(answer, type=Started)
        if started.refusal:
            self._host.communicate()
            raise InputError(started.refusal)
        self.address = started.address
        self._kinds = {kind for kind, topic in TOPICS.items() if topic in started.types}
        self._threads = [
            threading.Thread(target=self._write, args=[self._host.stdin], daemon=True),
            threading.Thread(target=self._read, args=[self._host.stdout], daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    @property
    def dropped(self) -> int:
        lost_with_host = self._queued - self._progress.taken if self._dead else 0
        return self._refused + self._progress.dropped + lost_with_host

    def send(self, message: Message, encoded: bytes) -> None:
        if (kind := type(message)) not in self._kinds:
            return
        if kind is Run:
            # The bus repeats it only for late joiners.
            if message.run == self._run:
                return
            self._run = message.run
        is_full = self._queued_bytes - self._written_bytes > _BACKLOG_BYTES
        if self._dead or (is_full and kind not in (Run, Summary)):
            self._refused += 1
            return
        self._queued += 1
        self._queued_bytes += len(encoded)
        self._backlog.put(encoded)

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            while True:
                count = min(max(self._backlog.qsize(), 1), _MESSAGES_A_WRITE)
                lines = [self._backlog.get() for _ in range(count)]
                pipe.write(b"\n".join(lines) + b"\n")
                pipe.flush()
                self._written_bytes += sum(map(len, lines))
                if not lines[-1]:
                    return

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                self._progress = msgspec.json.decode(line, type=Progress)
        self._dead = True
        if not self._closing:
            notice(f"the output {self.output} has ended; the run goes on without it")

    def close(self) -> None:
        self._closing = True
        self._backlog.put(b"")
        began_s = moved_s = time.monotonic()
        while not self._dead and time.monotonic() < min(began_s + _FAREWELL_S, moved_s + _STUCK_S):
            taken = self._progress.taken
            self._threads[1].join(PROGRESS_S)
            moved_s = moved_s if self._progress.taken == taken else time.monotonic()
        self._host.kill()
        self._host.wait()
        for thread in self._threads:
            thread.join(_STUCK_S)
        if self.dropped:
            notice(f"the output {self.output} dropped {self.dropped:,} messages")


def open_relays(values: Mapping[str, Any], resources: ExitStack) -> list[Relay]:
    """One for each output that the settings among `values` name."""
    settings = {name: values.get(name) for name in MONITOR_SETTINGS} | {
        "insecure": values.get("insecure")
    }
    outputs = [name for name in ("metrics", "mqtt") if settings[name] is not None]
    outputs += settings["output"] or ()
    return [resources.enter_context(closing(Relay(output, settings))) for output in outputs]
