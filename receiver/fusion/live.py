"""Feeds a fuser from the receivers' buses."""

import selectors
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import cast

import zmq

from receiver.bus import access
from receiver.bus.handshakes import Handshakes, refusal
from receiver.bus.messages import TOPIC_FRAMES, Decision, Emission, Health, Run, Summary
from receiver.errors import RunError
from receiver.fusion.fuser import Fuser
from receiver.fusion.member import Member
from receiver.settings import parse_setting
from receiver.settings.fusing import FuseSettings

_TOPICS = {TOPIC_FRAMES[kind] for kind in (Run, Decision, Emission, Health, Summary)}
_POLL_S = 0.01
# So that one receiver's flood cannot starve the others.
_MESSAGES_AT_ONCE = 200
_REPORT_S = 1.0
# How long the first to answer waits for the others, so that the run begins with the whole band.
_GATHER_S = 1.0
# TCP alone never notices a receiver that lost its power, and so never connects to it again.
_HEARTBEAT_MS, _HEARTBEAT_TIMEOUT_MS = 5000, 30_000
_EVENTS, _READABLE = int(zmq.EVENTS), int(zmq.POLLIN)


class LiveInputs:
    """Plain subscribers, without the history: a call that must be fetched is no longer fresh."""

    def __init__(self, settings: FuseSettings) -> None:
        self.names = list(settings.inputs)
        self._sockets: list[access.Socket] = []
        self._handshakes: list[Handshakes] = []
        with ExitStack() as resources:
            # zmq.Poller would visit every socket for each message.
            self._selector = resources.enter_context(selectors.DefaultSelector())
            contexts: dict[str | None, access.Context] = {}
            for place, name in enumerate(self.names):
                parse_setting("bind", name, "the endpoint")
                if (keys := settings.keys_of(place)) not in contexts:
                    contexts[keys] = access.client_context(keys)
                    resources.callback(contexts[keys].destroy)
                socket = contexts[keys].socket(zmq.SUB)
                socket.heartbeat_ivl = _HEARTBEAT_MS
                socket.heartbeat_timeout = _HEARTBEAT_TIMEOUT_MS
                self._handshakes.append(Handshakes(socket))
                resources.callback(socket.disable_monitor)
                self._sockets.append(socket)
            self._resources = resources.pop_all()

    def feed(self, fuser: Fuser, stopping: Callable[[], bool]) -> None:
        """Until every receiver has ended."""
        members = dict(zip(self._sockets, fuser.members, strict=True))
        for socket, member in members.items():
            for topic in _TOPICS:
                socket.subscribe(topic)
            access.connect(socket, member.name.strip())
            self._selector.register(socket.fileno(), selectors.EVENT_READ, socket)
        unread = set(members)
        first_met_s, next_report_s = None, time.monotonic() + _REPORT_S
        while not (stopping() or fuser.is_done):
            unread.update(key.data for key, _ in self._selector.select(0 if unread else _POLL_S))
            unread = {socket for socket in unread if not _drain(socket, members[socket], fuser)}
            now_s = time.monotonic()
            if fuser.current:
                while not (fuser.is_done or fuser.advance(time.time_ns())):
                    pass
                if all(member.state == "ended" for member in fuser.members):
                    return
            elif met := sum(bool(member.run) for member in fuser.members):
                first_met_s = first_met_s or now_s
                if met == len(members) or now_s > first_met_s + _GATHER_S:
                    self._check_handshakes(fuser)
                    fuser.start()
            if now_s >= next_report_s:
                next_report_s = now_s + _REPORT_S
                self._check_handshakes(fuser)
                fuser.report()

    def _check_handshakes(self, fuser: Fuser) -> None:
        for handshakes, member in zip(self._handshakes, fuser.members, strict=True):
            if handshakes.refused():
                if not fuser.current:
                    raise RunError(refusal(member.name))
                member.state = "refused"

    def close(self) -> None:
        self._resources.close()


def _drain(socket: access.Socket, member: Member, fuser: Fuser) -> bool:
    """Returns whether it is empty. Only then will its descriptor signal the next message."""
    for _ in range(2 * _MESSAGES_AT_ONCE):
        if not cast(int, socket.get(_EVENTS)) & _READABLE:
            return True
        if (frame := socket.recv()) not in _TOPICS and (message := fuser.read(member, frame)):
            fuser.take(member, message, time.time_ns())
    return False
