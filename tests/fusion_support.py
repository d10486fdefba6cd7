"""Receivers whose every call is known, for the tests and the benchmark of fusing."""

import numpy as np

from receiver import Decision, Run, Status
from receiver.bus.messages import encode
from tests.support import receive

EPOCH_NS = 1_800_000_000 * 10**9


def describe(name, channels=4, slot_s=0.01, low_hz=100e6, width_hz=1e3, **fields):
    centers_hz = [low_hz + (channel + 0.5) * width_hz for channel in range(channels)]
    usual = {
        "version": 1, "run": name, "time_ns": EPOCH_NS, "source": "soapy:driver=virtual",
        "settings": {"policy": "myopic", "seed": 1}, "channels": channels, "branches": channels,
        "snapshots": 1, "dwells": 1, "rate_hz": channels * width_hz, "center_hz": centers_hz[0],
        "frequencies_hz": centers_hz, "slot_s": slot_s, "slots": None, "noise_floor": "given",
        "endpoint": None, "clock": "utc", "axis": "radio", "grant_s": slot_s,
    }  # fmt: skip
    return Run(**usual | fields)


def decide(run, slot, busy=(), start_ns=EPOCH_NS, unknown=(), unsensed=(), risk=0.001, **fields):
    """Every channel that is not named is idle, and granted at `risk`."""
    sensed = [channel for channel in range(run.channels) if channel not in unsensed]
    idle = [channel for channel in sensed if channel not in busy and channel not in unknown]
    usual = {
        "version": 1, "run": run.run, "slot": slot, "offset_s": slot * run.slot_s,
        "time_ns": start_ns + round(slot * run.slot_s * 1e9), "duration_s": run.slot_s,
        "sensed": sensed, "idle": idle, "busy": sorted(busy), "status": Status.OK,
        "p_busy": [1.0 if c in busy else 0.3 if c in unknown else 1e-6 for c in sensed],
        "power_db": [-30.12 if c in busy else -50.34 for c in sensed],
        "noise_db": [-50.56] * len(sensed), "belief": [0.912345] * run.channels,
        "granted": idle, "p_collision": [risk] * len(idle),
    }  # fmt: skip
    return Decision(**usual | fields)


def write_log(path, *messages):
    path.write_bytes(b"".join(encode(message) + b"\n" for message in messages))
    return path


def deaf_worlds(folder, slots, channels=48):
    """Which cells are busy, and for each of three receivers the options of an emulator that is
    deaf to another third of the transmitters."""
    rng, truth = np.random.default_rng(18), np.zeros((slots, channels), bool)
    for slot in range(1, slots):
        truth[slot] = rng.random(channels) > np.where(truth[slot - 1], 0.4, 0.9)
    worlds = []
    for receiver in range(3):
        heard, path = truth & (np.arange(channels) % 3 != receiver), folder / f"{receiver}.csv"
        np.savetxt(path, heard, "%d", ",")
        worlds.append({"source": path, "idle_value": 0, "branches": channels, "seed": receiver})
    return truth, worlds


def deaf_logs(folder, slots):
    """Which cells are busy, and each receiver's log and idle calls."""
    truth, worlds = deaf_worlds(folder, slots)
    logs = [world["source"].with_suffix(".jsonl") for world in worlds]
    calls = [receive(**world, log=log)[0] for world, log in zip(worlds, logs, strict=True)]
    return truth, logs, [table([d.idle for d in each], truth.shape[1]) for each in calls]


def table(lists, channels):
    cells = np.zeros((len(lists), channels), bool)
    for row, listed in zip(cells, lists, strict=True):
        row[list(listed)] = True
    return cells
