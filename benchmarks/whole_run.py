"""Times whole runs of the command and the Python API, with the bus and a log on."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.channelizer import measure
from channel_emulator.occupancy import MarkovOccupancy, Scene
from channel_emulator.signals import render_iq
from receiver.settings.option import flag
from tests.support import STORED, mabcss, read_log, receive

SLOTS, CHANNELS, SNAPSHOTS = 1000, 64, 1024


def slot_times_us(folder, **options):
    """The loop's wall time for one slot, through the command and through the API."""
    log = folder / "log.jsonl"
    options |= {"bind": "tcp://127.0.0.1:*", "log": log, "seed": 1, "slots": SLOTS, "fast": True}
    flags = [flag(name) + ("" if value is True else f"={value}") for name, value in options.items()]
    mabcss("run", *flags, check=True)
    receive(**options)
    times_us = [summary["elapsed_s"] / SLOTS * 1e6 for summary in read_log(log, "summary")]
    log.unlink()
    return times_us


def main(folder):
    rng = np.random.default_rng(0)
    occupancy = MarkovOccupancy(Scene(CHANNELS), rng)
    iq = np.concatenate([render_iq(occupancy.advance(), SNAPSHOTS, rng) for _ in range(SLOTS)])
    values = iq.view(np.float32) / np.abs(iq).max()
    peer_us = CHANNELS * SNAPSHOTS / measure(CHANNELS)[1]

    print(
        "| Run | Command, µs a slot | API, µs a slot | Command against liquid-dsp's channelizer |"
    )
    print("|---|--:|--:|--:|")
    for format, branches in [*((format, CHANNELS) for format in STORED), ("cs16", 8)]:
        STORED[format](values).tofile(path := folder / f"scene.{format}")
        command, api = slot_times_us(folder, source=path, rate="20M", branches=branches)
        path.unlink()
        print(
            f"| {format} file, "
            f"K = {branches} | {command:.0f} | {api:.0f} | {peer_us / command:.1f} |"
        )
    for name, options in {
        "Emulator, defaults": {},
        "Emulator, N = 4,096": {"channels": 4096},
        "Noiseless `paper`, N = 20, K = 4": {
            "noiseless": True,
            "policy": "paper",
            "channels": 20,
            "branches": 4,
        },
    }.items():
        command, api = slot_times_us(folder, **options)
        print(f"| {name} | {command:.0f} | {api:.0f} | |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
