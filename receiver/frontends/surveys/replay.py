"""A survey file as slots of occupancy, in constant memory."""

import gzip
import itertools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from policy.interfaces import Floats
from receiver.errors import InputError, ReceiverError, RunError
from receiver.frontends.file_errors import unreadable
from receiver.frontends.surveys.logs import is_log, read_log
from receiver.frontends.surveys.occupancy import Channels, Rule
from receiver.frontends.surveys.rows import SurveyError, read_rows
from receiver.frontends.surveys.stamps import Calendar
from receiver.frontends.surveys.sweeps import Sweep
from receiver.frontends.surveys.tables import read_table
from receiver.settings import Settings
from receiver.settings.parsing import expand_home


@contextmanager
def _naming(path: Path, kind: type[ReceiverError]) -> Iterator[None]:
    try:
        yield
    except SurveyError as error:
        raise kind(f"{path}: {error}") from None


class Replay:
    """Iterate over it once, for each sweep's channels: 1 busy, 0 idle and NaN unknown."""

    def __init__(self, settings: Settings) -> None:
        self._path = path = expand_home(settings.source)
        with ExitStack() as resources, _naming(path, InputError):
            opener = gzip.open if path.suffix.lower() == ".gz" else open
            try:
                file = resources.enter_context(
                    opener(path, "rt", encoding="utf-8-sig", errors="replace")
                )
            except OSError as error:
                raise unreadable(error) from None
            sample, others = read_rows(file)
            if is_log(sample):
                survey = read_log(itertools.chain(sample, others))
            else:
                survey = read_table(sample, others)
            self.rule = Rule(survey, settings.threshold, settings.idle_value)
            self.channels = Channels(survey, settings.channels if settings.channels_given else None)
            dated = survey.head[0].stamp is not None and settings.slot_time is None
            self._calendar = Calendar(survey.head) if dated else None
            # Faults in what has been read ahead show before the first slot.
            self._head = list(map(self._slot, survey.head))
            self._rest = survey.rest
            self._resources = resources.pop_all()

        #: How many there are, where the whole file has been read ahead.
        self.sweeps = None if survey.rest else len(self._head)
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

    def _slot(self, sweep: Sweep) -> tuple[Floats, int | None]:
        time_ns = self._calendar.time_ns(sweep) if self._calendar else None
        return self.channels.occupancy(sweep, self.rule), time_ns

    def __iter__(self) -> Iterator[Floats]:
        with _naming(self._path, RunError):
            for occupancy, time_ns in itertools.chain(
                self._head, map(self._slot, self._rest or ())
            ):
                if time_ns is not None and self.start_time_ns is not None:
                    self.offset_s = (time_ns - self.start_time_ns) / 1e9
                yield occupancy

    def close(self) -> None:
        self._resources.close()
