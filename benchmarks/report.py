"""Times `mabcss report` on long and on wide logs, and measures its memory."""

import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from receiver.bus.events import EventDetector
from receiver.bus.log import Log
from receiver.bus.messages import encode
from tests.support import MABCSS, receive

CASES = [
    (64, 8, 100_000, ".jsonl"),
    (64, 8, 1_000_000, ".jsonl"),
    (64, 8, 1_000_000, ".csv"),
    (64, 8, 1_000_000, ".sqlite"),
    (12_000, 12_000, 1000, ".jsonl"),
]
# A child's peak memory starts at its parent's, so a small process stands in between.
METER = """
import os, subprocess, sys
usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)[2]
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)
"""


def write_log(path, channels, branches, slots):
    """A short run's decisions, over and over."""
    decisions, receiver = receive(channels=channels, branches=branches, slots=200_000 // channels)
    detector = EventDetector(receiver.run.frequencies_hz, receiver.settings.event_hold)
    with closing(Log(path)) as log:
        log.send(receiver.run, encode(receiver.run))
        for slot in range(slots):
            time_ns = decisions[0].time_ns + slot * 10**7
            decision = replace(decisions[slot % len(decisions)], slot=slot, time_ns=time_ns)
            for message in (decision, *detector.follow(decision)):
                log.send(message, encode(message))


if __name__ == "__main__":
    print("| N | Slots | Log | Seconds | Memory, MB | Page, MB |\n|--:|--:|---|--:|--:|--:|")
    for channels, branches, slots, suffix in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            write_log(log := Path(scratch, "log" + suffix), channels, branches, slots)
            usage = subprocess.check_output([sys.executable, "-c", METER, MABCSS, "report", log])
            seconds, megabytes = map(float, usage.split())
            print(
                f"| {channels:,} | {slots:,} | `{suffix}`, {log.stat().st_size / 1e9:.2f} GB "
                f"| {seconds:.1f} | {megabytes:.0f} "
                f"| {log.with_suffix('.html').stat().st_size / 1e6:.2f} |",
                flush=True,
            )
