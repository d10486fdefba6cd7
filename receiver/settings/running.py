"""Settings of a run's length, pace and outputs."""

from dataclasses import dataclass

from receiver import parsing
from receiver.settings.option import option

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5557"


@dataclass(frozen=True, kw_only=True)
class RunningSettings:
    slots: int | None = option(None, parsing.integer(1, 10**15), "T", "Stop after this many slots.")
    seed: int | None = option(None, parsing.integer(0, 2**63 - 1), "S", "Repeat a run exactly.")
    fast: bool = option(False, parsing.switch, None, "Do not pace the emulator to the clock.")
    realtime: bool = option(False, parsing.switch, None, "Pace a file to the clock.")
    bind: str = option(
        DEFAULT_ENDPOINT, parsing.endpoint, "ENDPOINT", "Where to publish; none for no bus."
    )
    log: str | None = option(
        None, parsing.text, "FILE", "Append every message to this .jsonl file."
    )
