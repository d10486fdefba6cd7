import msgspec
import numpy as np
import pytest

from channel_emulator.occupancy import MarkovOccupancy, Scene
from channel_emulator.signals import render_iq
from receiver import Receiver, RunError
from receiver.settings.sensing import POLICIES
from tests.support import receive

CHANNELS, SNAPSHOTS, SLOTS = 8, 128, 70
SHAPE = {"channels": CHANNELS, "snapshots": SNAPSHOTS}


@pytest.fixture
def scene(tmp_path, rng):
    occupancy, path = MarkovOccupancy(Scene(CHANNELS), rng), tmp_path / "scene.cf32"
    slots = [render_iq(occupancy.advance(), SNAPSHOTS, rng) for _ in range(SLOTS)]
    np.concatenate(slots).astype(np.complex64).tofile(path)
    return {"source": path, "rate": "100M", "center": "1G"}


class EveryOther:
    def __init__(self, problem):
        self._slot = 0

    def plan(self, outlook):
        self._slot += 1
        return range(self._slot % 2, CHANNELS, 2)


@pytest.mark.parametrize(
    "options",
    [
        *(SHAPE | {"policy": name} for name in [*POLICIES, EveryOther] if name != "optimal"),
        SHAPE | {"dwells": 2},
        SHAPE | {"branches": 4},
        {"band": "980M:1020M:10M", "snapshots": 64},
    ],
)
def test_an_unpaced_replay_decides_as_a_paced_one(scene, options):
    unpaced, paced = (
        [
            msgspec.structs.replace(d, run="", time_ns=0)
            for d in receive(**scene, **options, **pace)[0]
        ]
        for pace in ({}, {"fast": False, "realtime": True})
    )
    assert len(unpaced) > 32
    assert unpaced == paced


def test_the_slots_before_a_failure_are_decided(scene):
    slots = []
    with Receiver(bind="none", **scene, **SHAPE) as receiver:
        with scene["source"].open("r+b") as file:
            file.truncate(8 * CHANNELS * SNAPSHOTS * 41)
        with pytest.raises(RunError, match="shrank"):
            slots.extend(decision.slot for decision in receiver)
    assert slots == list(range(40))
