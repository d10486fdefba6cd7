"""Serves the live page and the latest messages, to this machine only.

The browser does all the work on them. Here they are only kept and joined, so that watching costs
the loop next to nothing.
"""

import re
import secrets
import socketserver
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from math import inf
from typing import Any

from receiver.bus.history import History
from receiver.bus.messages import Decision, Health, Message, Run, Summary
from receiver.dashboard.pages import render, source_kind
from receiver.errors import InputError
from receiver.settings.running import DEFAULT_DASHBOARD_PORT

_KEPT_BYTES = 8_000_000
# A patient dashboard lets this much wait for the page, which leaves room in what is kept.
_BACKLOG_BYTES = 3_000_000
# Bounds the share of the interpreter that requests can take from the loop.
_BETWEEN_REQUESTS_S = 0.02
# A page that has not asked for so long is taken to be closed.
_PATIENCE_S, _CHECK_S = 4.0, 0.01
# Any other name is a web site that has pointed itself at this machine.
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_POLL = re.compile(r"messages\?after=([0-9A-Za-z]*)-([0-9]{1,18})")


@dataclass(frozen=True, slots=True)
class _Current:
    run: str
    description: bytes
    kind: str
    history: History = field(default_factory=lambda: History(_KEPT_BYTES))


class Dashboard:
    """A private one, for a keyed bus, answers only at an address that others cannot guess.

    A patient one, for a file, holds the run back while a page is open, so that it misses no slot.
    """

    def __init__(self, port: int | None, private: bool = False, patient: bool = False) -> None:
        self.root = f"/{secrets.token_urlsafe(16)}/" if private else "/"
        self.page = render("dashboard.html")
        self._current = _Current("", b"", "stream")
        self._patient, self._backlog_bytes = patient, 0
        self._ended = self._seen_to_the_end = False
        self._last_poll_s: float | None = None
        self._last_slot_s = time.monotonic()
        self._server = _listen(port)
        self._server.dashboard = self
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}{self.root}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def send(self, message: Message, encoded: bytes) -> None:
        if isinstance(message, Run):
            if message.run != self._current.run:
                kind = source_kind(message.source, message.settings.get("format"))
                self._last_slot_s, self._ended = time.monotonic(), False
                self._current = _Current(message.run, encoded, kind)
        elif isinstance(message, Decision | Health | Summary):
            if self._patient and self._backlog_bytes > _BACKLOG_BYTES:
                self._wait_for_page(lambda: self._backlog_bytes <= _BACKLOG_BYTES)
            if isinstance(message, Decision):
                self._last_slot_s = time.monotonic()
            self._current.history.add(encoded)
            self._backlog_bytes += len(encoded)
            self._ended = isinstance(message, Summary)

    def has_audience(self) -> bool:
        return self._last_poll_s is not None

    def messages_after(self, seen_run: str, seen: int) -> tuple[bytes, dict[str, str], bool]:
        """JSON Lines, their headers with the mark to ask with next, and whether the run ends."""
        self._last_poll_s, ended, current = time.monotonic(), self._ended, self._current
        self._backlog_bytes = 0
        end, new_run = current.history.end, seen_run != current.run
        lines = current.history.newest(0 if new_run else seen, end, _KEPT_BYTES)
        headers = {
            "Mark": f"{current.run}-{end}",
            "Source-Kind": current.kind,
            "Silent-Seconds": f"{time.monotonic() - self._last_slot_s:.3f}",
        }
        return (current.description + b"\n" if new_run else b"") + lines, headers, ended

    def note_end_seen(self) -> None:
        self._seen_to_the_end = True

    def close(self) -> None:
        if self._ended:
            self._wait_for_page(lambda: self._seen_to_the_end)
        self._server.shutdown()
        self._server.server_close()

    def _wait_for_page(self, done: Callable[[], bool]) -> None:
        while not done() and time.monotonic() - (self._last_poll_s or -inf) < _PATIENCE_S:
            time.sleep(_CHECK_S)


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    dashboard: Dashboard

    def service_actions(self) -> None:
        time.sleep(_BETWEEN_REQUESTS_S)


def _listen(port: int | None) -> _Server:
    if port is None:
        with suppress(OSError):
            return _Server(("127.0.0.1", DEFAULT_DASHBOARD_PORT), _Handler)
    try:
        return _Server(("127.0.0.1", port or 0), _Handler)
    except OSError as error:
        raise InputError(
            f"cannot serve the dashboard on port {port}: {error.strerror}; "
            "give another --dashboard-port"
        ) from None


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 5

    def handle(self) -> None:
        # A tab may be closed at any moment.
        with suppress(OSError):
            super().handle()

    def do_GET(self) -> None:
        dashboard = self.server.dashboard
        root, name = self.path[: len(dashboard.root)], self.path[len(dashboard.root) :]
        local = _LOCAL_HOST.fullmatch(self.headers.get("Host", ""))
        if not (local and secrets.compare_digest(root.encode(), dashboard.root.encode())):
            self.send_error(HTTPStatus.FORBIDDEN)
        elif poll := _POLL.fullmatch(name):
            lines, headers, ended = dashboard.messages_after(poll[1], int(poll[2]))
            self._reply(lines, headers | {"Content-Type": "application/jsonl"})
            if ended:
                dashboard.note_end_seen()
        elif not name.partition("?")[0]:
            self._reply(dashboard.page, {"Content-Type": "text/html; charset=utf-8"})
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _reply(self, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(HTTPStatus.OK)
        always = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
        for name, value in (headers | always | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal belongs to the run."""
