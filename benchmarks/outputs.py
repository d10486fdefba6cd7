"""Times the publishing of a slot to each output, on decisions made beforehand."""

import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from receiver import Settings
from receiver.bus.events import EventDetector
from receiver.loop.outputs import Outputs
from tests.support import receive


class Discard:
    def send(self, message, encoded):
        pass


WORLDS = {
    "N = 20, K = 4, noiseless `paper`": {
        "channels": 20, "branches": 4, "noiseless": True, "policy": "paper"
    },
    "N = 64, K = 8": {},
}  # fmt: skip
OUTPUTS = {
    "Events alone": {},
    "Events and JSON, which every output needs": {"sinks": [Discard()]},
    "Bus, with history": {"bind": "tcp://127.0.0.1:*"},
    "Dashboard": {"dashboard": True, "dashboard_port": 0},
    "JSON Lines": {"log": "a.jsonl"},
    "CSV": {"log": "a.csv"},
    "SQLite": {"log": "a.sqlite"},
}


def slot_us(decisions, run, sinks=(), **options):
    with tempfile.TemporaryDirectory() as scratch:
        log = {"log": Path(scratch, options["log"])} if "log" in options else {}
        settings = Settings(**{"bind": "none"} | options | log)
        with closing(Outputs(settings, run.channels, sinks, lambda: False)) as outputs:
            outputs.open_files(front_end=None, tracker=None)
            outputs.emit(run)
            detector = EventDetector(run.frequencies_hz, settings.event_hold)
            started_s = time.process_time()
            for decision in decisions:
                outputs.emit(decision, *detector.follow(decision))
            return (time.process_time() - started_s) / len(decisions) * 1e6


if __name__ == "__main__":
    runs = [receive(slots=2000, **world) for world in WORLDS.values()]
    print(f"| µs a slot | {' | '.join(WORLDS)} |\n|---|--:|--:|")
    for name, options in OUTPUTS.items():
        times_us = [
            statistics.median(slot_us(decisions * 5, receiver.run, **options) for _ in range(5))
            for decisions, receiver in runs
        ]
        print(f"| {name} | {' | '.join(f'{time_us:.1f}' for time_us in times_us)} |")
