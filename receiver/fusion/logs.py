"""Feeds a fuser from the receivers' logs."""

import itertools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from receiver.bus.log import read_records
from receiver.bus.messages import Decision, Run, decode
from receiver.errors import InputError
from receiver.fusion.fuser import Fuser
from receiver.fusion.member import Member
from receiver.settings.fusing import FuseSettings
from receiver.settings.parsing import expand_home

_EVENT_START = b'{"type":"event"'
# This many records without a decision mean a file of another kind, or a log without decisions.
_MOST_LEADING_RECORDS = 10_000
_REPORT_S = 1.0


def _opening(path: Path) -> tuple[Run, Decision]:
    """A log's first decision, and its run."""
    runs: dict[str, Run] = {}
    for record in itertools.islice(read_records(path), _MOST_LEADING_RECORDS):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            if isinstance(message := decode(record), Run):
                runs[message.run] = message
            elif isinstance(message, Decision) and message.run in runs:
                return runs[message.run], message
    raise InputError(
        f"{path} holds no decisions; give logs that `mabcss run --log` wrote, without --log-only"
    )


class LogInputs:
    """A log is a receiver. The files that one log was rotated into are one, in order of time."""

    def __init__(self, settings: FuseSettings) -> None:
        own_log = settings.shared.log and os.path.realpath(expand_home(settings.shared.log))
        groups: dict[str, list[tuple[int, Path, Run]]] = {}
        for path in map(expand_home, settings.inputs):
            if os.path.realpath(path) == own_log:
                raise InputError(f"{path} is both a receiver's log and --log; name another")
            run, first = _opening(path)
            groups.setdefault(str(path), []).append((first.time_ns, path, run))
        self.names = list(groups)
        self._files = [sorted(files, key=lambda file: file[0]) for files in groups.values()]

    def feed(self, fuser: Fuser, stopping: Callable[[], bool]) -> None:
        """Until every log has ended."""
        records: dict[Member, Iterator[bytes]] = {}
        for member, files in zip(fuser.members, self._files, strict=True):
            fuser.take(member, files[0][2], 0)
            if not member.run:
                raise InputError(f"{member.name} is damaged: its channels or slots make no sense")
            records[member] = itertools.chain.from_iterable(read_records(f[1]) for f in files)
        fuser.start()
        next_report_s = time.monotonic() + _REPORT_S
        while not (stopping() or fuser.is_done):
            if awaited := fuser.advance(0):
                if all(member.exhausted for member in awaited):
                    break
                for member in awaited:
                    _read_a_slot(records[member], member, fuser)
            if time.monotonic() >= next_report_s:
                next_report_s = time.monotonic() + _REPORT_S
                fuser.report()

    def close(self) -> None:
        """The files close as they are read to their ends, or dropped."""


def _read_a_slot(records: Iterator[bytes], member: Member, fuser: Fuser) -> None:
    for record in () if member.exhausted else records:
        if record.startswith(_EVENT_START):
            continue
        if isinstance(fuser.read(member, record, 0), Decision) or member.exhausted:
            return
    member.exhausted, member.state = True, "ended"
