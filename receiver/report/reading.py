"""Feeds a digest from logs, or from runs over surveys and recordings."""

import dataclasses
import logging
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from receiver.bus.log import read_records
from receiver.bus.messages import Message, Run, Sink, encode
from receiver.errors import InputError
from receiver.notices import notice
from receiver.report.basis import Request
from receiver.report.digest import Digest
from receiver.report.finding import files_of, in_logged_order, is_log
from receiver.settings import Settings
from receiver.settings.option import flag
from receiver.settings.parsing import expand_home
from receiver.settings.running import NO_OUTPUTS

_MOST_NOTICES = 20
_RECORDS_A_PARCEL = 1000


@contextmanager
def _keeping_notices(kept: list[str], shown: bool = True) -> Iterator[None]:
    def keep(record: logging.LogRecord) -> bool:
        # A Dask worker senses several files at once, each in a thread.
        if record.thread != thread:
            return True
        if len(kept) < _MOST_NOTICES:
            kept.append(record.getMessage().removeprefix("mabcss: "))
        return shown

    logger, thread = logging.getLogger("mabcss"), threading.get_ident()
    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)


def read(
    paths: Path | Sequence[Path], request: Request, options: Mapping[str, Any]
) -> tuple[Digest, list[str]]:
    """Also what was assumed about the files, or left out of them. `options` are those of a run."""
    paths = [paths] if isinstance(paths, Path) else list(paths)
    name = str(paths[0]) if len(paths) == 1 else f"the set of {len(paths):,} files"
    digest, notices, files = Digest(name, request), list[str](), files_of(paths)
    logs = list(filter(is_log, files))
    sensed = {path: named for path, named in files.items() if not is_log(path)}
    if options and not sensed:
        raise InputError(
            f"{logs[0]} is a log, whose calls are made; drop {flag(next(iter(options)))}, "
            "or give the survey or the recording"
        )
    for path in sensed:
        _check_can_be_sensed(path, request)
    for path in in_logged_order(logs):
        for record in read_records(path):
            digest.take(record)
            if digest.is_hopeless:
                break
    if len(sensed) == 1:
        with _keeping_notices(notices):
            _sense(Settings.load(**options, source=str(*sensed)), digest)
    elif sensed:
        notices = _sense_in_parallel(sensed, digest, options)
    digest.finish()
    return digest, notices


def _check_can_be_sensed(path: Path, request: Request) -> None:
    if str(path) == "emulator" or str(path).startswith(("soapy:", "zmq:")):
        raise InputError(f"{path} is no file; log it with `mabcss run --log`, and report on that")
    if request.run:
        raise InputError(f"--run chooses within a log, and {path} is none; drop it")


def _sense(settings: Settings, sink: Sink) -> None:
    from receiver.loop.run import Receiver

    with Receiver(settings, sinks=[sink], realtime=False, **NO_OUTPUTS) as receiver:
        for _ in receiver:
            pass


@dataclass(slots=True)
class _Sensed:
    """What a worker sends back: a run's messages, compressed, or why there was no run."""

    name: str
    parcels: list[bytes] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    refusal: str = ""
    _waiting: list[bytes] = field(default_factory=list)

    def send(self, message: Message, encoded: bytes) -> None:
        if isinstance(message, Run):
            encoded = encode(replace(message, source=self.name))
        self._waiting.append(encoded)
        if len(self._waiting) == _RECORDS_A_PARCEL:
            self.pack()

    def pack(self) -> None:
        self.parcels.append(zlib.compress(b"\n".join(self._waiting), 1))
        self._waiting.clear()


def _sense_apart(path: Path, options: Mapping[str, Any], folder: Path) -> _Sensed:
    """Names are relative to `folder`, since a worker has a working folder of its own."""
    sensed = _Sensed(str(path).encode(errors="replace").decode())

    def located(name: str | None) -> str | None:
        return name and str(folder / expand_home(name))

    try:
        with _keeping_notices(sensed.notices, shown=False):
            config = {"config": located(options.get("config"))}
            settings = Settings.load(**{**options, **config}, source=located(str(path)))
            if settings.model:
                raise InputError("--model learns from one file after another; use `mabcss run`")
            _sense(dataclasses.replace(settings, calibration=located(settings.calibration)), sensed)
    except InputError as error:
        sensed.refusal = str(error)
    sensed.pack()
    return sensed


def _sense_in_parallel(
    files: dict[Path, bool], digest: Digest, options: Mapping[str, Any]
) -> list[str]:
    """The digest takes the runs in the files' order, however the work was shared out."""
    from receiver.workers import Workers

    tasks = [partial(_sense_apart, path, options, Path.cwd()) for path in files]
    workers = Workers(digest.request.jobs, digest.request.dask_address)
    notices, refusals = [], []
    with workers.results("Sensing", tasks) as results:
        for (path, named), sensed in zip(files.items(), results, strict=True):
            if sensed.refusal and named:
                raise InputError(sensed.refusal)
            if sensed.refusal:
                refusals.append(f"left out {path.name}: {sensed.refusal}")
                continue
            notices += [f"{path.name}: {text}" for text in sensed.notices]
            for parcel in sensed.parcels:
                for record in zlib.decompress(parcel).splitlines():
                    digest.take(record)
    if len(refusals) == len(files):
        raise InputError(f"no file of {digest.name} can be sensed; {refusals[0]}")
    notices = refusals + notices[:_MOST_NOTICES]
    for text in notices:
        notice(text)
    return notices
