import json

import msgspec
import numpy as np
import pytest

from receiver import Receiver
from receiver.errors import RunError
from receiver.loop import second_core
from tests.support import noise, tone

SLOT = 16 * 256


@pytest.fixture(autouse=True)
def short_files_too(monkeypatch):
    monkeypatch.setattr(second_core, "_LEAST_SLOTS", 1)


def save(folder, iq):
    (0.01 * iq).astype(np.complex64).tofile(path := folder / "take.cf32")
    return {"source": path, "rate": "1M", "channels": 16, "snapshots": 256, "bind": "none"}


class Messages(list):
    def send(self, message, encoded):
        fields = json.loads(encoded)
        if fields["type"] in ("decision", "event", "emission"):
            self.append({k: v for k, v in fields.items() if k not in ("run", "time_ns")})


def test_every_message_is_the_same_as_on_one_core(tmp_path, rng):
    iq = noise(rng, length := 300 * SLOT + 3000)
    for start in rng.integers(0, length - 9000, 60):
        iq[start : start + 9000] += 3 * tone(9000, rng.uniform(-0.4, 0.4))
    iq[200 * SLOT + 5] = np.nan
    options, heard = save(tmp_path, iq), (Messages(), Messages())
    for cores, messages in enumerate(heard, 1):
        with Receiver(**options, cores=cores, sinks=[messages]) as receiver:
            assert isinstance(receiver._front_end, second_core.SecondCore) == (cores == 2)
            statuses = {decision.status for decision in receiver}
        assert statuses == {"ok", "invalid-samples"}
    assert sum(message["type"] == "emission" for message in heard[0]) > 40
    assert heard[0] == heard[1]


def test_a_raised_floor_can_be_accepted(tmp_path, rng):
    iq = noise(rng, 700 * SLOT)
    iq[150 * SLOT :] *= 10
    with Receiver(**save(tmp_path, iq), cores=2) as receiver:
        decisions = []
        for decision in receiver:
            decisions.append(msgspec.structs.asdict(decision))
            if decision.slot == 250:
                receiver.accept_floor()
    assert (decisions[250]["status"], decisions[250]["idle"]) == ("raised-floor", [])
    assert len(decisions[-1]["idle"]) > 12


@pytest.mark.parametrize("fault", ["died", "shrank"])
def test_a_failure_of_the_second_process_ends_the_run_with_its_cause(tmp_path, rng, fault):
    options = save(tmp_path, noise(rng, 600 * SLOT))
    with Receiver(**options, cores=2) as receiver:
        decisions, process = iter(receiver), receiver._front_end._process
        next(decisions)
        process.kill() if fault == "died" else options["source"].write_bytes(b"")
        with pytest.raises(RunError, match=fault):
            list(decisions)
    assert receiver.summary.ended == "error"
    assert process.returncode is not None


def test_a_file_named_by_its_descriptor_is_read(tmp_path, rng):
    options = save(tmp_path, noise(rng, 20 * SLOT))
    with options["source"].open("rb") as file:
        options |= {"source": f"/dev/fd/{file.fileno()}", "format": "cf32"}
        assert not isinstance(
            (receiver := Receiver(**options, cores=2))._front_end, second_core.SecondCore
        )
        assert len(list(receiver)) == 20
