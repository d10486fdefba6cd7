"""--record: SigMF by the sigmf package's judgement, and a replay that decides the same."""

import json
import shutil
import signal
import subprocess
import time

import msgspec
import numpy as np
import pytest
import sigmf

from receiver import InputError, Receiver, RunError, Settings
from receiver.frontends.interfaces import Reading
from receiver.frontends.recording import Recording
from receiver.recorder import meta_file
from tests.support import MABCSS, noise, read_log, receive, tone

SLOT = 16 * 128
SCENE = {"rate": "1M", "center": "433M", "channels": 16, "snapshots": 128}
# As a radio's samples are judged; at this rate the scene outlasts the time of listening.
LIVE = SCENE | {"rate": "100k", "as_live": True}
pytestmark = pytest.mark.filterwarnings("error:Found undeclared extensions")


@pytest.fixture
def scene(tmp_path, rng):
    """Channel 11 is always busy, and channel 3 in slots 20 to 29 and from 50."""
    slot = np.arange(80 * SLOT + 500) // SLOT
    keyed = ((slot >= 20) & (slot < 30)) | (slot >= 50)
    iq = noise(rng, len(slot)) + tone(len(slot), 3 / 16) + keyed * tone(len(slot), -5 / 16)
    (0.01 * iq).astype(np.complex64).tofile(tmp_path / "scene.cf32")
    return tmp_path / "scene.cf32"


def anonymous(decisions):
    return [msgspec.structs.replace(d, run="x", sequence=None) for d in decisions]


def replay(name, **options):
    return list(Receiver(source=name, bind="none", **options))


def opened(name):
    recording = sigmf.fromfile(f"{name}.sigmf-meta")
    sigmf.validate.validate(json.loads(name.with_suffix(".sigmf-meta").read_text()))
    return recording


def lose(monkeypatch, losses):
    """Make a file lose samples in the reads with these numbers, as a radio would."""
    read, numbers = Recording.read, iter(range(10**6))
    monkeypatch.setattr(
        Recording, "read", lambda *a: Reading(read(*a).filled, losses.get(next(numbers), 0))
    )


@pytest.mark.parametrize("losses", [{}, {0: 9, 7: 1, 8: 5000, 41: 123_456_789}])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"branches": 4, "rate": "40k"},
        {"branches": 4, "rate": "40k", "policy": "adaptive", "swap_iq": True, "min_snr": 3},
        {"slots": 50, "snapshots": None, "slot_time": "30ms"},
    ],
)
def test_a_replay_makes_the_same_decisions(scene, tmp_path, monkeypatch, options, losses):
    name = tmp_path / "take"
    with monkeypatch.context() as patch:
        lose(patch, losses)
        live, _ = receive(source=scene, record=name, seed=None, **LIVE | options)
    assert any(d.idle for d in live)
    assert any(d.status == "lost-samples" for d in live) == bool(losses)
    assert anonymous(replay(name)) == anonymous(live)
    assert anonymous(replay(name, **LIVE | options)) == anonymous(live)
    slots = [a for a in opened(name).get_annotations() if "mabcss:slot" in a]
    assert [(a["mabcss:idle"], a["mabcss:busy"], a["mabcss:status"]) for a in slots] == [
        (d.idle, d.busy, d.status) for d in live
    ]


def test_a_file_that_was_read_ahead_is_replayed_so(scene, tmp_path):
    first, _ = receive(source=scene, record=tmp_path / "take", rate="100k", channels=16)
    assert first[0].idle
    assert anonymous(replay(tmp_path / "take")) == anonymous(first)


def test_the_replay_of_a_live_run_may_be_read_ahead_after_all(scene, tmp_path):
    live, _ = receive(source=scene, record=tmp_path / "take", **LIVE)
    assert not live[10].idle
    assert len(replay(tmp_path / "take", as_live=False)[10].idle) > 12


def test_a_recording_of_version_1_0_keeps_its_slots(scene, tmp_path):
    receive(source=scene, record=tmp_path / "take", rate="100k", channels=16, snapshots=1024)
    path = tmp_path / "take.sigmf-meta"
    meta = json.loads(path.read_text())
    meta["global"]["core:extensions"][0]["version"] = "1.0.0"
    stored = meta["global"]["mabcss:settings"]
    del stored["snapshots"], stored["as_live"]
    path.write_text(json.dumps(meta))
    assert [d.duration_s for d in replay(tmp_path / "take")] == [16 * 1024 / 1e5] * 10


def test_the_samples_and_the_bursts_are_where_other_tools_look(scene, tmp_path):
    receive(source=scene, record=tmp_path / "take.sigmf-data", **SCENE)
    recording = opened(tmp_path / "take")
    samples = recording.read_samples()
    assert len(samples) == 80 * SLOT + 12 * 16
    np.testing.assert_array_equal(samples, np.fromfile(scene, np.complex64, len(samples)))
    assert recording.get_global_field("core:sample_rate") == 1e6
    boxes = [a for a in recording.get_annotations() if a.get("core:label") == "emission"]
    slots = [(a["core:sample_start"] / SLOT, a["core:sample_count"] / SLOT) for a in boxes]
    np.testing.assert_allclose(slots, [(0, 80), (20, 10), (50, 30)], atol=0.15)
    edges = [(a["core:freq_lower_edge"], a["core:freq_upper_edge"]) for a in boxes]
    np.testing.assert_allclose(
        edges, 433e6 + 62_500 * np.array([[3, 3], [-5, -5], [-5, -5]]), 0, 15e3
    )


def test_a_signal_too_faint_to_report_leaves_no_box(tmp_path, rng):
    iq = noise(rng, 80 * SLOT) + 0.13 * tone(80 * SLOT, 0.2)
    (0.01 * iq).astype(np.complex64).tofile(source := tmp_path / "faint.cf32")
    options = {
        "record": tmp_path / "take",
        "clips": tmp_path / "clips",
        "log": tmp_path / "a.jsonl",
    }
    decisions, _ = receive(source=source, **SCENE, **options)
    reported = [each["id"] for each in read_log(tmp_path / "a.jsonl", "emission")]
    assert len(reported) < 3 < 10 < sum(bool(decision.busy) for decision in decisions)
    boxes = [a for a in opened(tmp_path / "take").get_annotations() if "core:label" in a]
    assert [box["mabcss:emission"] for box in boxes] == reported
    assert len(list((tmp_path / "clips").iterdir())) == 2 * len(reported)


def test_annotations_count_in_the_files_samples_after_a_gap(scene, tmp_path, monkeypatch):
    lose(monkeypatch, {5: 1_000_000})
    receive(source=scene, record=tmp_path / "take", slots=8, **LIVE)
    recording = opened(tmp_path / "take")
    starts = [a["core:sample_start"] for a in recording.get_annotations() if "mabcss:slot" in a]
    # After a gap, the filter's look-ahead of twelve snapshots is skipped.
    assert starts == [slot * SLOT + 12 * 16 * (slot > 5) for slot in range(8)]
    gap = recording.get_captures()[1]
    assert gap["core:global_index"] - gap["core:sample_start"] == 1_000_000


def test_a_channel_plan_is_recorded_and_replayed(scene, tmp_path, monkeypatch):
    name, plan = tmp_path / "take", {"band": "432.6M:433.4M:50k", "ignore": "432.8M:432.9M"}
    with monkeypatch.context() as patch:
        lose(patch, {3: 777})
        live, _ = receive(
            source=scene, record=name, rate="1M", center="433M", snapshots=128, as_live=True, **plan
        )
    assert anonymous(replay(name)) == anonymous(live)
    boxes = [a for a in opened(name).get_annotations() if "core:label" in a]
    assert {a["core:freq_lower_edge"] // 50e3 * 50e3 for a in boxes} == {432.65e6, 433.15e6}


def test_a_stopped_run_replays_no_slot_more(scene, tmp_path):
    with Receiver(source=scene, record=tmp_path / "take", bind="none", **SCENE) as receiver:
        for decision in receiver:
            if decision.slot == 9:
                receiver.stop()
    assert len(replay(tmp_path / "take")) == 10


def test_the_metadata_is_whole_after_every_write(scene, tmp_path, monkeypatch):
    write, sizes = meta_file.MetaFile._write, set()

    def checked(self, position, text):
        write(self, position, text)
        assert position // 4096 == (position + len(text) - 1) // 4096
        content = (tmp_path / "take.sigmf-meta").read_bytes()
        sizes.add(len(content))
        assert json.loads(content)["captures"]

    monkeypatch.setattr(meta_file.MetaFile, "_write", checked)
    receive(source=scene, record=tmp_path / "take", **SCENE)
    assert len(sizes) > 1


def test_a_killed_run_leaves_a_recording_that_replays(scene, tmp_path):
    name, log = tmp_path / "take", tmp_path / "log.jsonl"
    options = "--source - --format cf32 --rate 1M --channels 16 --snapshots 128 --branches 4"
    command = [MABCSS, "run", *options.split(), "--bind", "none", "--record", name, "--log", log]
    with subprocess.Popen([*command, "--quiet"], stdin=subprocess.PIPE) as process:
        for _ in range(3):
            process.stdin.write(scene.read_bytes())
        process.stdin.flush()
        time.sleep(0.002)
        process.send_signal(signal.SIGKILL)
    log.write_text(log.read_text().rpartition("\n")[0])
    live, again = read_log(log, "decision"), replay(name)
    assert 100 < len(live) <= len(again)
    for field in ("time_ns", "sensed", "idle", "busy", "p_busy"):
        assert [d[field] for d in live] == [getattr(d, field) for d in again[: len(live)]]
    assert len(opened(name).get_annotations()) >= len(live) - 1


@pytest.mark.parametrize("suffix", [".sigmf-meta", ".sigmf-data"])
def test_nothing_is_overwritten(scene, tmp_path, suffix):
    (tmp_path / f"take{suffix}").write_text("mine")
    with pytest.raises(InputError, match="never overwritten"):
        receive(source=scene, record=tmp_path / "take", **SCENE)
    assert [path.read_text() for path in tmp_path.glob("take*")] == ["mine"]


def test_a_refused_run_leaves_no_recording(scene, tmp_path):
    for options, cause in [
        ({"source": "emulator"}, "one wideband stream"),
        ({"log": tmp_path / "absent" / "log.jsonl"}, "log.jsonl"),
        ({"record": tmp_path / "absent" / "take"}, "No such file"),
        ({"record": tmp_path}, "is a folder"),
    ]:
        with pytest.raises(InputError, match=cause):
            receive(**SCENE | {"source": scene, "record": tmp_path / "take"} | options)
    assert list(tmp_path.iterdir()) == [scene]


def test_a_full_disk_ends_the_run_and_keeps_what_was_decided(scene, tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    receiver, live = Receiver(source=scene, record=tmp_path / "take", bind="none", **LIVE), []
    resource.setrlimit(resource.RLIMIT_FSIZE, (40 * SLOT * 8 + 3, limits[1]))
    try:
        with pytest.raises(RunError, match="cannot record"):
            live.extend(receiver)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(live) == 39
    assert anonymous(replay(tmp_path / "take")) == anonymous(live)


def test_samples_go_on_when_the_annotations_are_full(scene, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(meta_file, "LARGEST_METADATA_BYTES", (16 << 20) + 8192)
    live, _ = receive(source=scene, record=tmp_path / "take", **SCENE)
    assert caplog.text.count("full of annotations") == 1
    assert 20 < len(opened(tmp_path / "take").get_annotations()) < 80
    assert anonymous(replay(tmp_path / "take")) == anonymous(live)


def test_options_win_and_take_along_what_depends_on_them(scene, tmp_path):
    name = tmp_path / "take"
    receive(source=scene, record=name, slots=2, branches=8, noise_floor=-52, **SCENE)
    same = Settings.load(source=name, channels="16", slot_time="4ms")
    assert (same.branches, same.noise_floor, same.snapshots) == (8, -52, None)
    # A narrower channel has less noise: the recorded floor would hide signals.
    other = Settings.load(source=name, channels=64)
    assert (other.branches, other.noise_floor, other.snapshots) == (None, None, 128)


def test_a_recording_names_no_code_and_no_file(scene, tmp_path, caplog):
    receive(source=scene, record=tmp_path / "take", slots=2, **SCENE)
    path = tmp_path / "take.sigmf-meta"
    document = json.loads(path.read_text())
    document["global"]["mabcss:settings"] |= {"policy": "mine:Own", "log": "a.csv", "model": "b"}
    path.write_text(json.dumps(document))
    settings = Settings.load(source=path)
    assert (settings.policy, settings.log, settings.model) == ("myopic", None, None)
    assert "only if you give it as --policy" in caplog.text
    document["global"]["core:extensions"][0]["version"] = "2.0.0"
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match="later mabcss"):
        Settings.load(source=path)


def test_the_model_that_a_run_started_from_is_kept(scene, tmp_path):
    options = SCENE | {"source": scene, "branches": 4, "model": tmp_path / "model.json"}
    receive(**options)
    live, _ = receive(record=tmp_path / "take", **options)
    assert anonymous(replay(tmp_path / "take")) != anonymous(live)
    for part in tmp_path.glob("take.*"):
        with pytest.raises(InputError, match="belongs to a recording"):
            replay(tmp_path / "take", model=part)
    copy = shutil.copy(tmp_path / "take.start-model", tmp_path / "copy")
    again = replay(tmp_path / "take", model=copy)
    assert anonymous(again) == anonymous(live)


@pytest.mark.parametrize(
    ("change", "channels"),
    [({"policy": "myopic"}, 4), ({"channels": 16}, 16), ({"ignore": "432.8M:433M"}, 3)],
)
def test_a_replay_drops_the_settings_that_a_change_undoes(scene, tmp_path, change, channels):
    plan = {"band": "432.8M:433.3M:100k", "ignore": "433.05M", "policy": "watch", "revisit": "1s"}
    receive(source=scene, rate="1M", center="433M", record=tmp_path / "take", **plan)
    assert len(replay(tmp_path / "take", **change)[0].belief) == channels
