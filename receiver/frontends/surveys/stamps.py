"""Reads a log's dates and times, as the tools write them and as spreadsheets rewrite them."""

import contextlib
import re
from collections.abc import Sequence
from datetime import datetime

from receiver.frontends.surveys.rows import SurveyError
from receiver.frontends.surveys.sweeps import Stamp, Sweep
from receiver.iq_files.description import utc_ns
from receiver.notices import notice

_DATE_FORMS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y"),
)
_CLOCK = r"(\d\d?):([0-5]\d):([0-6]\d)(?:[.,](\d{1,9}))?\s*([ap]m)?"
_TIME = re.compile(_CLOCK + r"(?:z|([-+]\d\d):?(\d\d)?)?", re.I)
_ZONE = re.compile(r"(z|[-+]\d\d:?(\d\d)?)$", re.I)
_STAMP = re.compile(r'(\d{4}-\d\d-\d\d)(?:T|\W+)(\d\d:\d\d:\d\d(?:,\d+(?=")|[\w.:+-]*)(?: [AP]M)?)')
_REMEDY = "write it like 2024-01-31, 18:30:00, or give --slot-time to ignore the log's times"


def find_stamp(text: str) -> Stamp | None:
    return (found[1], found[2]) if (found := _STAMP.search(text)) else None


def _midnight_ns(date: str, form: str) -> int | None:
    with contextlib.suppress(ValueError):
        return utc_ns(datetime.strptime(date.strip(), form))
    return None


class Calendar:
    """Times that name no zone, as in every log, are counted as if they were UTC."""

    def __init__(self, head: Sequence[Sweep]) -> None:
        self._date, self._midnight_ns, self._latest_ns, self._went_back = "\n", 0, -(2**63), False
        dates = {sweep.stamp[0] for sweep in head if sweep.stamp}
        fitting = [f for f in _DATE_FORMS if all(_midnight_ns(d, f) is not None for d in dates)]
        self._forms = fitting or _DATE_FORMS
        _, first_time = head[0].stamp or ("", "")
        self.zoned = bool(_ZONE.search(first_time.strip()))

    def time_ns(self, sweep: Sweep) -> int:
        date, time = sweep.stamp or ("", "")
        if date != self._date:
            readings = {ns for form in self._forms if (ns := _midnight_ns(date, form)) is not None}
            if len(readings) != 1:
                fault = "may put the day or the month first" if readings else "is not a date"
                raise SurveyError(f"line {sweep.line}: {date.strip()!r:.40} {fault}; {_REMEDY}")
            self._date, self._midnight_ns = date, readings.pop()
        if not (match := _TIME.fullmatch(time.strip())):
            raise SurveyError(f"line {sweep.line}: {time.strip()!r:.40} is not a time; {_REMEDY}")
        hour, minute, second, fraction, half, zone, zone_minutes = match.groups("0")
        hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half.lower() == "pm")
        minutes = 60 * (hours - int(zone)) + int(minute) - int(zone[0] + zone_minutes)
        time_ns = self._midnight_ns + int(f"{second}{fraction:0<9}") + minutes * 60 * 10**9
        if time_ns < self._latest_ns and not self._went_back:
            self._went_back = True
            notice(f"the survey's times go back at line {sweep.line:,}; its rows keep their order")
        self._latest_ns = time_ns
        return time_ns
