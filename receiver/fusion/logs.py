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
from receiver.bus.parts import log_of
from receiver.errors import InputError
from receiver.fusion.fuser import Fuser
from receiver.fusion.member import Member
from receiver.notices import notice
from receiver.report.finding import files_of, in_logged_order, is_log
from receiver.settings.fusing import FuseSettings
from receiver.settings.parsing import expand_home

_EVENT_START = b'{"type":"event"'
# This many records without a decision mean a file of another kind, or a log without decisions.
_MOST_LEADING_RECORDS = 10_000
_REPORT_S = 1.0


def _records(files: list[Path]) -> Iterator[bytes]:
    return itertools.chain.from_iterable(map(read_records, files))


def _beginning(files: list[Path]) -> tuple[Run, int]:
    """The first decision's run and slot."""
    runs: dict[str, Run] = {}
    for record in itertools.islice(_records(files), _MOST_LEADING_RECORDS):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            if isinstance(message := decode(record), Run):
                runs[message.run] = message
            elif isinstance(message, Decision) and message.run in runs:
                return runs[message.run], message.slot
    raise InputError(
        f"{files[0]} holds no decisions; give logs that `mabcss run --log` wrote, "
        "without --log-only"
    )


class LogInputs:
    """A log is a receiver. So are all the files that it was rotated into."""

    def __init__(self, settings: FuseSettings) -> None:
        own_log = settings.shared.log and os.path.realpath(expand_home(settings.shared.log))
        logs: dict[Path, list[Path]] = {}
        for path in files_of(list(map(expand_home, settings.inputs))):
            if own_log in (os.path.realpath(path), os.path.realpath(log_of(path))):
                raise InputError(f"{path} is both a receiver's log and --log; name another")
            if not is_log(path) and path.exists():
                raise InputError(f"{path} is no log; make one with `mabcss run --source --log`")
            logs.setdefault(log_of(path), []).append(path)
        # Files that were renamed in mid-run are told by their run. But copies of one log, as on
        # cloned machines, may go on with different receivers' runs.
        begun: dict[tuple[str, int], Path] = {}
        names: dict[str, str] = {}
        self._files: dict[str, list[Path]] = {}
        for log, files in logs.items():
            run, slot = _beginning(files)
            name = names.setdefault(run.run, str(log))
            if (twin := begun.setdefault((run.run, slot), log)) != log:
                notice(f"{twin} and {log} begin with the same slot, and may be one receiver")
                name = str(log)
            self._files[name] = in_logged_order(self._files.get(name, []) + files)
        self.names = list(self._files)

    def feed(self, fuser: Fuser, stopping: Callable[[], bool]) -> None:
        """Until every log has ended."""
        slots: dict[Member, Iterator[None]] = {}
        for member, files in zip(fuser.members, self._files.values(), strict=True):
            fuser.take(member, _beginning(files)[0], 0)
            if not member.run:
                raise InputError(f"{member.name} is damaged: its channels or slots make no sense")
            slots[member] = _slot_by_slot(_records(files), member, fuser)
        fuser.start()
        next_report_s = time.monotonic() + _REPORT_S
        while not (stopping() or fuser.is_done):
            if awaited := fuser.advance(0):
                if all(member.exhausted for member in awaited):
                    break
                for member in awaited:
                    next(slots[member], None)
            if time.monotonic() >= next_report_s:
                next_report_s = time.monotonic() + _REPORT_S
                fuser.report()

    def close(self) -> None:
        """The files close as they are read to their ends, or dropped."""


def _slot_by_slot(records: Iterator[bytes], member: Member, fuser: Fuser) -> Iterator[None]:
    """A later run begins only when the fused time reaches its first slot. Until then the receiver
    is missing from the band that it had, as it would be live.
    """
    assert fuser.current
    runs: dict[str, Run] = {}
    for record in records:
        if record.startswith(_EVENT_START) or not (message := fuser.read(member, record)):
            continue
        if isinstance(message, Run):
            runs[message.run] = message
            continue
        assert member.run
        is_later = message.run != member.run.run and message.run in runs
        if is_later and isinstance(message, Decision):
            if fuser.current.run.clock in ("utc", "local"):
                member.pause_until(message.time_ns)
                yield
            fuser.take(member, runs[message.run], 0)
            if member.exhausted:
                return
        fuser.take(member, message, 0)
        if isinstance(message, Decision):
            yield
    member.exhausted, member.state = True, "ended"
