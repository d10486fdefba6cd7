"""Serves the live page and the latest messages, to this machine only.

The browser does all the work on them. Here they are only kept and joined, so that watching costs
the loop next to nothing.
"""

import re
import secrets
import socketserver
import threading
import time
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

from receiver.bus.history import History
from receiver.bus.messages import Emission, Event, Message, Occupancy, Run, Summary
from receiver.dashboard.pages import render
from receiver.errors import InputError
from receiver.settings.running import DEFAULT_DASHBOARD_PORT

_KEPT_BYTES = 8_000_000
_REPLY_BYTES = 2_000_000
# Bounds the share of the interpreter that requests can take from the loop.
_BETWEEN_REQUESTS_S = 0.02
_FAREWELL_S = 0.5
# Any other name is a web site that has pointed itself at this machine.
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_POLL = re.compile(r"messages\?after=([0-9A-Za-z]*)-([0-9]{1,18})")


class Dashboard:
    """A private one, for a keyed bus, answers only at an address that others cannot guess."""

    def __init__(self, port: int | None, private: bool = False) -> None:
        self.root = f"/{secrets.token_urlsafe(16)}/" if private else "/"
        self.page = render("dashboard.html")
        self._current = ("", b"", History(_KEPT_BYTES))
        self._ended = False
        self._last_poll_s: float | None = None
        self._seen_to_the_end = threading.Event()
        self._server = _listen(port)
        self._server.dashboard = self
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}{self.root}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def send(self, message: Message, encoded: bytes) -> None:
        kind = type(message)
        if kind is Run:
            if message.run != self._current[0]:
                self._current = (message.run, encoded, History(_KEPT_BYTES))
        elif kind not in (Event, Emission, Occupancy):
            self._current[2].add(encoded)
            self._ended = kind is Summary

    def has_audience(self) -> bool:
        return self._last_poll_s is not None

    def messages_after(self, seen_run: str, seen: int) -> tuple[bytes, str, bool]:
        """JSON Lines, the mark to ask with next, and whether they end the run."""
        self._last_poll_s, ended = time.monotonic(), self._ended
        run, description, history = self._current
        end, new_run = history.end, seen_run != run
        lines = history.newest(0 if new_run else seen, end, _REPLY_BYTES)
        return (description + b"\n" if new_run else b"") + lines, f"{run}-{end}", ended

    def note_end_seen(self) -> None:
        self._seen_to_the_end.set()

    def close(self) -> None:
        if self._ended and self._last_poll_s and time.monotonic() - self._last_poll_s < 2:
            self._seen_to_the_end.wait(_FAREWELL_S)
        self._server.shutdown()
        self._server.server_close()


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
            lines, mark, ended = dashboard.messages_after(poll[1], int(poll[2]))
            self._reply(lines, {"Content-Type": "application/jsonl", "Mark": mark})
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
