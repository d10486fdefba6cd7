"""Reads a log's dates and times, as the tools write them and as spreadsheets rewrite them."""

import contextlib
import re
from collections.abc import Sequence
from datetime import datetime

from receiver.frontends.iq_files.description import utc_ns
from receiver.frontends.surveys.rows import SurveyError
from receiver.frontends.surveys.sweeps import Sweep
from receiver.notices import notice

_DATE_FORMS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y"),
)
_TIME = re.compile(
    r"\s*(\d\d?):([0-5]\d):([0-6]\d)(?:[.,](\d{1,9}))?\s*([ap]m)?"
    r"(?:z|([-+])(\d\d):?(\d\d)?)?\s*",
    re.I,
)
_REMEDY = "write it like 2024-01-31, 18:30:00, or give --slot-time to ignore the log's times"


def _midnight_s(date: str, form: str) -> int | None:
    with contextlib.suppress(ValueError):
        if (time_ns := utc_ns(datetime.strptime(date.strip(), form))) is not None:
            return time_ns // 10**9
    return None


class Calendar:
    """Times that name no zone, as in every log, are taken as UTC."""

    def __init__(self, head: Sequence[Sweep]) -> None:
        self._forms: Sequence[str] = _DATE_FORMS
        self._date: str | None = None
        self._midnight_s = 0
        self._latest_ns: int | None = None
        self._went_back = False
        for date in dict.fromkeys(sweep.stamp[0] for sweep in head if sweep.stamp):
            fitting = [form for form in self._forms if _midnight_s(date, form) is not None]
            self._forms = fitting or self._forms

    def time_ns(self, sweep: Sweep) -> int:
        time_ns = self._read(sweep)
        if time_ns < (self._latest_ns or time_ns) and not self._went_back:
            self._went_back = True
            notice(f"the survey's times go back at line {sweep.line:,}; its rows keep their order")
        self._latest_ns = time_ns
        return time_ns

    def _read(self, sweep: Sweep) -> int:
        date, time = sweep.stamp or ("", "")
        if date != self._date:
            readings = {s for form in self._forms if (s := _midnight_s(date, form)) is not None}
            if len(readings) != 1:
                fault = "may put the day or the month first" if readings else "is not a date"
                raise SurveyError(f"line {sweep.line}: {date.strip()!r:.40} {fault}; {_REMEDY}")
            self._date, self._midnight_s = date, readings.pop()
        if not (match := _TIME.fullmatch(time)):
            raise SurveyError(f"line {sweep.line}: {time.strip()!r:.40} is not a time; {_REMEDY}")
        hour = int(match[1])
        if match[5]:
            hour = hour % 12 + 12 * (match[5].lower() == "pm")
        seconds = self._midnight_s + 3600 * hour + 60 * int(match[2]) + int(match[3])
        if match[6]:
            seconds -= int(f"{match[6]}1") * (3600 * int(match[7]) + 60 * int(match[8] or 0))
        return seconds * 10**9 + int((match[4] or "").ljust(9, "0"))
