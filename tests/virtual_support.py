"""Scenes for the virtual radio, and the scoring of runs on them."""

import itertools

import numpy as np
import pytest

from channel_emulator.occupancy import MarkovOccupancy, Scene
from receiver import Receiver, Settings
from receiver.calibration.measuring import calibrate
from tests.support import receive

SAMPLER = "mixer=32,branches=4"
# A dwell at 100 kS/s: 1,024 snapshots, a batch of 64 and 1 ms of settling.
DWELL_S = 0.01188
BUSY = {3, 10, 21}
STEADY = [[10 * (channel in BUSY) for channel in range(32)]]
_serials = itertools.count()


def source(folder, arguments="", scene=STEADY):
    path = folder / f"scene{next(_serials)}.txt"
    np.savetxt(path, scene, "%.5g")
    return f"soapy:driver=virtual,paced=0,scene={path},{arguments}".rstrip(",")


def calibrated(folder, arguments=SAMPLER, noise=False, **options):
    options = {"frontend": "mixer", "calibration": folder / "cal.json"} | options
    settings = Settings(source=source(folder, arguments), **options)
    for step in (False, True)[: 1 + noise]:
        calibrate(settings, step, pytest.fail)
    return options


def assert_safe(decisions, least_idle=3):
    assert not any(BUSY & set(decision.idle) for decision in decisions)
    assert np.mean([len(decision.idle) for decision in decisions[-20:]]) >= least_idle


def score(decisions, scene, slot_s):
    """Truly idle calls a scene slot; the shares of idle calls, and of busy channels, missed."""
    right = wrong = sensed_busy = 0
    for decision in decisions:
        busy = scene[round(decision.offset_s / slot_s)] > 0
        wrong += busy[decision.idle].sum()
        right += (~busy[decision.idle]).sum()
        sensed_busy += busy[decision.sensed].sum()
    slots = round(decisions[-1].offset_s / slot_s) + 1
    return right / slots, wrong / max(right + wrong, 1), wrong / max(sensed_busy, 1)


def emulated(slots, seed=1, **chain):
    """The emulator's decisions, and the SNRs of the scene that it played."""
    options = {"channels": 32, "branches": 4, "slot_time": DWELL_S, "snapshots": 1024}
    decisions, receiver = receive(slots=slots, seed=seed, **options, **chain)
    rng = np.random.default_rng(seed).spawn(3)[0].spawn(3)[0]
    settings = receiver.settings
    occupancy = MarkovOccupancy(Scene(32, settings.p00, settings.p10, settings.snr), rng)
    scene = np.array([occupancy.advance() for _ in range(slots)])
    assert [row.nonzero()[0].tolist() for row in scene] == [d.truth for d in decisions]
    return decisions, scene


def sampled(folder, scene, arguments, **options):
    name = source(folder, f"{arguments},slot={DWELL_S}", scene)
    with Receiver(source=name, bind="none", seed=1, **options) as receiver:
        end_s = (len(scene) - 0.5) * DWELL_S
        return list(itertools.takewhile(lambda decision: decision.offset_s < end_s, receiver))
