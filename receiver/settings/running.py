"""Settings of a run's length, pace and outputs."""

from dataclasses import dataclass
from functools import partial

from receiver.settings import parsing, retention
from receiver.settings.monitoring import MONITOR_SETTINGS, MonitorSettings
from receiver.settings.option import option

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5557"
DEFAULT_DASHBOARD_PORT = 8557
#: Settings that say where a run's work is done and its messages go, and change no decision.
OUTPUT_SETTINGS = (
    "cores",
    "bind",
    "keys",
    "insecure",
    "wait",
    "history",
    "history_port",
    "event_hold",
    "occupancy_interval",
    *retention.LOG_SETTINGS,
    "record",
    "clips",
    "clips_limit",
    "gnuradio",
    "dashboard",
    "dashboard_port",
    *MONITOR_SETTINGS,
)


@dataclass(frozen=True, kw_only=True)
class RunningSettings(MonitorSettings):
    slots: int | None = option(None, parsing.integer(1, 10**15), "T", "Stop after this many slots.")
    seed: int | None = option(None, parsing.integer(0, 2**63 - 1), "S", "Repeat a run exactly.")
    fast: bool = option(False, parsing.switch, None, "Do not pace the emulator to the clock.")
    realtime: bool = option(False, parsing.switch, None, "Pace a file to the clock.")
    cores: int | None = option(
        None,
        parsing.integer(1, 1 << 16),
        "N",
        "With 2 or more, a second process measures a long file and helps a first run to compile. "
        "Default: all there are; in Python, 1.",
    )
    bind: str = option(
        DEFAULT_ENDPOINT, parsing.endpoint, "ENDPOINT", "Where to publish; none for no bus."
    )
    keys: str | None = option(
        None, parsing.text, "FOLDER", "Encrypt the bus with the keys from `mabcss keys`."
    )
    insecure: bool = option(
        False,
        parsing.switch,
        None,
        "Publish beyond this machine without keys, or send a password without TLS.",
    )
    wait: bool = option(
        False, parsing.switch, None, "Start only once a subscriber or a browser has joined."
    )
    history: int = option(
        64, parsing.integer(0, 1 << 20), "MB", "Messages kept for subscribers that missed them."
    )
    history_port: int | None = option(
        None, parsing.integer(0, 65535), "PORT", "The history's port. Default: any free one."
    )
    event_hold: int = option(
        5,
        parsing.integer(1, 10**9),
        "CALLS",
        "Idle calls in a row before an event says that a busy channel became idle.",
    )
    occupancy_interval: float = option(
        60.0,
        partial(parsing.period, least_s=0),
        "TIME",
        "What each occupancy message sums, such as 15min; 0 for no such messages.",
    )
    log: str | None = option(
        None, parsing.text, "FILE", "Append every message to this .jsonl, .csv or .sqlite file."
    )
    log_only: tuple[str, ...] | None = option(
        None,
        retention.message_types,
        "TYPE,...",
        "Log only these types, such as occupancy,emission, beside run, summary and gap.",
    )
    log_rotate: str | None = option(
        None,
        retention.time_or_size,
        "TIME|SIZE",
        "Write the log as numbered files, each of this time or size, such as 1d or 100MB.",
    )
    log_limit: float | None = option(
        None,
        retention.megabytes,
        "SIZE",
        "Rotate the log, and delete its oldest files to keep them within this, such as 2GB.",
    )
    record: str | None = option(
        None, parsing.text, "NAME", "Save the samples and decisions as a new SigMF recording."
    )
    clips: str | None = option(
        None, parsing.text, "FOLDER", "Save each emission's samples there as SigMF."
    )
    clips_limit: int = option(
        1000, parsing.integer(1, 10**9), "MB", "Save no more clips once their folder holds this."
    )
    gnuradio: str | None = option(
        None, parsing.endpoint, "ENDPOINT", "Also publish decisions there as GNU Radio messages."
    )
    dashboard: bool = option(False, parsing.switch, None, "Serve a live page to this machine.")
    dashboard_port: int | None = option(
        None,
        parsing.integer(0, 65535),
        "PORT",
        f"The dashboard's port. Default: {DEFAULT_DASHBOARD_PORT}, "
        "or any free one if that is taken.",
    )


#: For the commands that have no business with the outputs that a file of settings may name.
NO_OUTPUTS = {name: getattr(RunningSettings, name) for name in OUTPUT_SETTINGS}
NO_OUTPUTS |= {"bind": "none", "occupancy_interval": 0}
