"""The process in which an output runs."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any, BinaryIO, NoReturn

import msgspec

from receiver.bus.messages import TOPICS, decode
from receiver.errors import InputError, RunError
from receiver.monitoring.protocol import PROGRESS_S, Progress, Request, Started
from receiver.notices import notice
from receiver.own_code import OwnCode


def _start(request: Request, code: OwnCode) -> Any:
    if request.output == "metrics":
        from receiver.monitoring.metrics import Metrics

        return Metrics(request.settings["metrics"])
    if request.output == "mqtt":
        try:
            from receiver.monitoring.mqtt import MqttOutput
        except ImportError:
            raise InputError(
                "--mqtt needs paho-mqtt; install mabcss with the extra [mqtt]"
            ) from None
        return MqttOutput(request.settings)
    with code.starting() as output:
        if not callable(getattr(output, "send", None)):
            raise TypeError("it needs a method send(message, encoded)")
        if unknown := set(getattr(output, "types", ())) - set(TOPICS.values()):
            raise ValueError(f"its types must be a list of message types, not {unknown.pop()!r}")
        return output


def _leave() -> NoReturn:
    """At once, whatever threads the output has started."""
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(0)


class _Host:
    def __init__(self, request: Request, answers: BinaryIO) -> None:
        self._answers, self._code = answers, OwnCode("--output", request.output)
        self._taken = self._failed = 0
        try:
            self._output = _start(request, self._code)
        except InputError as error:
            self._say(Started(refusal=str(error)))
            _leave()
        types = list(getattr(self._output, "types", TOPICS.values()))
        self._say(Started(types, getattr(self._output, "address", None)))

    def _say(self, answer: Started | Progress) -> None:
        try:
            self._answers.write(msgspec.json.encode(answer) + b"\n")
        except OSError:
            _leave()

    def _say_progress(self) -> None:
        self._say(Progress(self._taken, self._failed + int(getattr(self._output, "dropped", 0))))

    def _keep_in_touch(self) -> None:
        """Also ends an output that is stuck, once the receiver has gone."""
        while True:
            time.sleep(PROGRESS_S)
            self._say_progress()

    def _succeeds(self, method: str, *arguments: object) -> bool:
        try:
            with self._code.running():
                getattr(self._output, method)(*arguments)
        except RunError as error:
            if not self._failed:
                notice(f"{error}; the run goes on")
            return False
        return True

    def serve(self, lines: BinaryIO) -> None:
        """A receiver that was killed sends no empty line, and its output is not closed either."""
        threading.Thread(target=self._keep_in_touch, daemon=True).start()
        for line in lines:
            if line == b"\n" and hasattr(self._output, "close"):
                self._succeeds("close")
            if line == b"\n" or not line.endswith(b"\n"):
                break
            self._failed += not self._succeeds("send", decode(line), line[:-1])
            self._taken += 1
        self._say_progress()


def main() -> None:
    # A service manager signals every process, but the receiver has yet to send its summary.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    request = msgspec.json.decode(sys.stdin.buffer.readline(), type=Request)
    _Host(request, answers).serve(sys.stdin.buffer)
    _leave()
