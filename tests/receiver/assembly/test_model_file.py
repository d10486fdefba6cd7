import shutil
from pathlib import Path

import numpy as np
import pytest

from receiver import InputError, Receiver, RunError
from tests.support import noise, receive, receive_iq

WORLD = {"channels": 8, "branches": 2, "p00": [0.99] * 4 + [0.3] * 4, "p10": [0.5] * 4 + [0.1] * 4}


def first_belief(path, **options):
    with Receiver(bind="none", model=path, **WORLD | options) as receiver:
        return np.array(receiver.belief)


@pytest.fixture
def path(tmp_path):
    receive(model=tmp_path / "band.model", slots=400, **WORLD)
    return tmp_path / "band.model"


def test_a_run_starts_from_what_the_last_one_learned(path):
    belief = first_belief(path)
    assert belief[:4].min() > 0.8
    assert belief[4:].mean() < 0.5
    assert [file.name for file in path.parent.iterdir()] == ["band.model"]


def test_a_version_1_model_opens(tmp_path):
    stored = shutil.copy(Path(__file__).with_name("released") / "version1.model", tmp_path)
    assert first_belief(stored)[:4].min() > 0.8


def test_levels_survive_a_noiseless_run_and_follow_min_snr(path):
    def levels_db():
        with np.load(path) as stored:
            shares = stored["levels"].sum(axis=0)
            return np.average(np.arange(91), weights=shares) + 10 * np.log10(stored["lowest_snr"])

    before = levels_db()
    assert before == pytest.approx(12.5, abs=3)
    receive(model=path, slots=5, noiseless=True, **WORLD)
    assert levels_db() == before
    receive(model=path, slots=1, min_snr=-5, **WORLD)
    assert levels_db() == pytest.approx(before, abs=1)


def test_another_band_is_refused_and_the_model_kept(path, tmp_path, rng):
    stored = path.read_bytes()
    with pytest.raises(InputError, match="another band, of 8 channels"):
        receive(model=path, slots=5)
    assert path.read_bytes() == stored
    iq, tuned = noise(rng, 16 * 128 * 5), tmp_path / "tuned.model"
    receive_iq(tmp_path, iq, model=tuned, center="100M")
    receive_iq(tmp_path, iq, model=tuned, center="100.001M")
    with pytest.raises(InputError, match=r"from 99\.5\d* to 100\.4\d* MHz"):
        receive_iq(tmp_path, iq, model=tuned, center="101M")


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b"notes\n", lambda b: b[:-99], lambda b: b[:500] + b"?" + b[501:]],
)
def test_a_file_that_is_no_model_is_left_alone(path, damage):
    path.write_bytes(content := damage(path.read_bytes()))
    with pytest.raises(InputError, match="not a model"):
        first_belief(path)
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mabcss_model": 3}, "version 3"),
        ({"chain_prior": np.full(144, np.nan)}, "damaged"),
        ({"levels": np.ones(3)}, "damaged"),
    ],
)
def test_a_model_is_checked(path, change, message):
    with np.load(path) as stored:
        arrays = dict(stored) | change
    with path.open("wb") as file:
        np.savez(file, **arrays)
    with pytest.raises(InputError, match=message):
        first_belief(path)


def test_a_failed_save_leaves_the_old_model(path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    stored = path.read_bytes()
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(RunError, match="No space"):
        receive(model=path, slots=5, **WORLD)
    assert path.read_bytes() == stored
    assert len(list(path.parent.iterdir())) == 1


def test_a_private_model_stays_private(path):
    path.chmod(0o600)
    stored = path.read_bytes()
    receive(model=path, slots=5, **WORLD)
    assert path.read_bytes() != stored
    assert path.stat().st_mode & 0o777 == 0o600


def test_it_needs_a_learner_and_a_folder(tmp_path):
    with pytest.raises(InputError, match="policy that learns"):
        receive(model=tmp_path / "m", policy="paper")
    with pytest.raises(InputError, match="check --model"):
        receive(model=tmp_path / "missing" / "m")
