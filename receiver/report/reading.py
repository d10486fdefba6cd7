"""Feeds a digest from a log, or from a run over a survey or a recording."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from receiver.bus.log import read_records
from receiver.errors import InputError
from receiver.report.basis import Request
from receiver.report.digest import Digest
from receiver.settings import Settings
from receiver.settings.option import flag
from receiver.settings.running import NO_OUTPUTS

_MOST_NOTICES = 20


def _is_log(path: Path) -> bool:
    if path.suffix.lower() == ".csv":
        with suppress(OSError), path.open("rb") as file:
            return b"type,version,run" in file.read(32).replace(b'"', b"")
    return path.suffix.lower() in (".jsonl", ".sqlite")


@contextmanager
def _keeping_notices(kept: list[str]) -> Iterator[None]:
    def keep(record: logging.LogRecord) -> bool:
        if len(kept) < _MOST_NOTICES:
            kept.append(record.getMessage().removeprefix("mabcss: "))
        return True

    logger = logging.getLogger("mabcss")
    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)


def read(path: Path, request: Request, options: Mapping[str, Any]) -> tuple[Digest, list[str]]:
    """Also what was assumed about the file, or left out of it. `options` are those of a run."""
    digest, notices = Digest(str(path), request), list[str]()
    if _is_log(path):
        if options:
            raise InputError(
                f"{path} is a log, whose calls are made; drop {flag(next(iter(options)))}, "
                "or give the survey or the recording"
            )
        for record in read_records(path):
            digest.take(record)
            if digest.is_hopeless:
                break
    else:
        with _keeping_notices(notices):
            _sense(path, digest, dict(options))
    digest.finish()
    return digest, notices


def _sense(path: Path, digest: Digest, options: dict[str, Any]) -> None:
    if str(path) == "emulator" or str(path).startswith(("soapy:", "zmq:")):
        raise InputError(f"{path} is no file; log it with `mabcss run --log`, and report on that")
    if digest.request.run:
        raise InputError(f"--run chooses within a log, and {path} is none; drop it")
    config = options.pop("config", None)
    settings = Settings.load(config, **options, source=str(path))
    from receiver.loop.run import Receiver

    with Receiver(settings, sinks=[digest], realtime=False, **NO_OUTPUTS) as receiver:
        for _ in receiver:
            pass
