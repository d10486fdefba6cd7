"""The entries of SigMF metadata that recordings and clips share."""

import functools
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from receiver.emissions.track import Track
from receiver.settings.recorded import VERSION

_version = functools.cache(version)


def overall(rate_hz: float) -> dict[str, Any]:
    return {
        "core:version": "1.2.0",
        "core:datatype": "cf32_le",
        "core:sample_rate": rate_hz,
        "core:recorder": f"mabcss {_version('mabcss')}",
        "core:extensions": [{"name": "mabcss", "version": VERSION, "optional": True}],
    }


def date(time_ns: int) -> dict[str, Any]:
    seconds, nanoseconds = divmod(time_ns, 10**9)
    day_and_time = datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S")
    return {"core:datetime": f"{day_and_time}.{nanoseconds // 1000:06}Z", "mabcss:time_ns": time_ns}


def box(track: Track, first_sample: int, rate_hz: float) -> dict[str, Any]:
    return {
        "core:sample_start": first_sample,
        "core:sample_count": max(round((track.end_s - track.start_s) * rate_hz), 1),
        "core:freq_lower_edge": round(track.center_hz - track.bandwidth_hz / 2, 3),
        "core:freq_upper_edge": round(track.center_hz + track.bandwidth_hz / 2, 3),
        "core:label": "emission",
        "mabcss:emission": track.id,
    }
