"""A survey file as slots of occupancy, in constant memory."""

import functools
import gzip
import itertools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import numpy as np

from policy.interfaces import Floats
from receiver.bus.messages import Clock
from receiver.errors import InputError, ReceiverError, RunError
from receiver.frontends.file_errors import unreadable
from receiver.frontends.surveys.layouts import read_survey
from receiver.frontends.surveys.occupancy import Channels, Rule
from receiver.frontends.surveys.rows import SurveyError
from receiver.frontends.surveys.stamps import Calendar
from receiver.frontends.surveys.sweeps import Sweep
from receiver.notices import silenced
from receiver.settings import Settings
from receiver.settings.parsing import expand_home

#: A sweep's channels, and its time.
_Slot = tuple[Floats, int | None]
_REOPENING = ContextVar("reopening", default=False)


@contextmanager
def _naming(path: Path, kind: type[ReceiverError]) -> Iterator[None]:
    try:
        yield
    except SurveyError as error:
        raise kind(f"{path}: {error}") from None
    except OSError as error:
        raise kind(str(unreadable(error))) from None


class _Request(NamedTuple):
    """All that decides how a survey is read."""

    path: Path
    threshold: float | None
    idle_value: int | None
    channels: int | None
    keeps_times: bool


class _Head(NamedTuple):
    """What is read ahead, and whether that is the whole file."""

    margin_db: float | None
    clock: Clock
    channels: Channels
    slots: list[_Slot]
    whole: bool


def _open(request: _Request, resources: ExitStack) -> tuple[_Head, Iterator[_Slot]]:
    """The head, and the slots after it."""
    opener = gzip.open if request.path.suffix.lower() == ".gz" else open
    file = resources.enter_context(
        opener(request.path, "rt", encoding="utf-8-sig", errors="replace")
    )
    survey = read_survey(file)
    rule = Rule(survey, request.threshold, request.idle_value)
    channels = Channels(survey, request.channels)
    dated = survey.head[0].stamp is not None and request.keeps_times
    calendar = Calendar(survey.head) if dated else None

    clock: Clock = "offset" if not request.keeps_times else "slots"
    if calendar:
        clock = "utc" if calendar.zoned else "local"

    def slots(sweeps: list[Sweep]) -> list[_Slot]:
        times_ns = [calendar.time_ns(sweep) if calendar else None for sweep in sweeps]
        return list(zip(channels.read(rule.judge(sweeps)), times_ns, strict=True))

    # Faults in what has been read ahead show before the first slot.
    head = _Head(rule.margin_db, clock, channels, slots(survey.head), whole=not survey.rest)
    return head, (slots([sweep])[0] for sweep in survey.rest or ())


@functools.lru_cache(maxsize=2)
def _kept_head(request: _Request, *_file_version: int) -> _Head:
    with ExitStack() as resources:
        return _open(request, resources)[0]


@contextmanager
def reopening() -> Iterator[None]:
    """For opening a source run after run: no notices, and an unchanged survey's head is kept."""
    token = _REOPENING.set(True)
    try:
        with silenced():
            yield
    finally:
        _REOPENING.reset(token)


class Replay:
    """Iterate over it once, for each sweep's channels: 1 busy, 0 idle and NaN unknown."""

    def __init__(self, settings: Settings) -> None:
        self._path = path = expand_home(settings.source)
        # A channel plan is made from all of the bins.
        wanted = settings.channels if settings.channels_given and not settings.band else None
        threshold = settings.threshold
        if threshold is not None:
            threshold -= settings.level_offset or 0
        request = _Request(path, threshold, settings.idle_value, wanted, settings.slot_time is None)
        with ExitStack() as resources, _naming(path, InputError):
            if _REOPENING.get():
                file = path.stat()
                head = _kept_head(request, file.st_ino, file.st_size, file.st_mtime_ns)
                self._rest = iter(()) if head.whole else self._read_on(request)
            else:
                head, self._rest = _open(request, resources)
            self._resources = resources.pop_all()

        self.margin_db, self.clock = head.margin_db, head.clock
        self.channels, self._head = head.channels, head.slots
        #: How many there are, where the whole file has been read ahead.
        self.sweeps = len(self._head) if head.whole else None
        self.start_time_ns = self._head[0][1]
        #: The time of the latest sweep, from the first.
        self.offset_s: float | None = None

    @property
    def period_s(self) -> float | None:
        """The usual time from sweep to sweep, though several may share a timestamp."""
        times_ns = [time_ns for _, time_ns in self._head if time_ns is not None]
        steps_s = np.diff(np.array(times_ns, np.float64) - (self.start_time_ns or 0)) / 1e9
        if not (steps_s > 0).any():
            return None
        pause_s = 3 * np.median(steps_s[steps_s > 0])
        return round(float(steps_s[(steps_s >= 0) & (steps_s <= pause_s)].mean()), 6) or None

    def _read_on(self, request: _Request) -> Iterator[_Slot]:
        """Only a run that outlasts a kept head opens the file."""
        with silenced():
            _, rest = _open(request, self._resources)
        yield from rest

    def __iter__(self) -> Iterator[Floats]:
        return (rows[0] for rows in self.with_levels())

    def with_levels(self) -> Iterator[Floats]:
        """The same, with two more rows: each channel's level and its floor, in dB."""
        with _naming(self._path, RunError):
            for rows, time_ns in itertools.chain(self._head, self._rest):
                if time_ns is not None and self.start_time_ns is not None:
                    self.offset_s = (time_ns - self.start_time_ns) / 1e9
                yield rows

    def close(self) -> None:
        self._resources.close()
