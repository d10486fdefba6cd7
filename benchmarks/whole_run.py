"""Times whole runs of the command, with the bus and a log on and start-up left out."""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from channel_emulator.occupancy import MarkovOccupancy, Scene
from channel_emulator.signals import render_iq
from receiver import Receiver
from receiver.settings.option import flag
from tests.support import STORED, mabcss

CHANNELS, SNAPSHOTS, FILE_SLOTS = 64, 1024, 2000
PAPER = {"noiseless": True, "policy": "paper", "channels": 20, "branches": 4}
ANY_PORT = "tcp://127.0.0.1:*"


def command_s(*arguments):
    """The process time of a command, with all its threads."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    mabcss(*arguments, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def slot_us(slots, repeats=3, **options):
    """One slot's process time: the median run of `slots`, less the median run of one."""
    flags = [flag(name) + ("" if value is True else f"={value}") for name, value in options.items()]

    def run_s(count):
        with tempfile.TemporaryDirectory() as folder:
            outputs = ("--bind", ANY_PORT, "--log", Path(folder, "log.jsonl"))
            return command_s(
                "run", *flags, *outputs, "-q", "--fast", "--cores=1", "--seed=1", f"--slots={count}"
            )

    short_s, long_s = np.median([(run_s(1), run_s(slots)) for _ in range(repeats)], axis=0)
    return (long_s - short_s) / (slots - 1) * 1e6


def api_slot_us(slots, **options):
    """The same through the Python API, with the bus on."""
    receiver = Receiver(slots=slots, fast=True, seed=1, bind=ANY_PORT, **options)
    started_s = time.process_time()
    for _ in receiver:
        pass
    return (time.process_time() - started_s) / slots * 1e6


def write_scene(path, channels=CHANNELS, snapshots=SNAPSHOTS, slots=FILE_SLOTS):
    """The default world as IQ, in the format of the path's extension, repeating every 200 slots."""
    rng = np.random.default_rng()
    occupancy, once = MarkovOccupancy(Scene(channels), rng), min(slots, 200)
    iq = np.concatenate([render_iq(occupancy.advance(), snapshots, rng) for _ in range(once)])
    stored = STORED[path.suffix[1:]](0.99 * iq.view(np.float32) / np.abs(iq).max())
    with path.open("wb") as file:
        for _ in range(slots // once):
            stored.tofile(file)
    return path


def omp_us(solves=3000):
    """scikit-learn's quickest public OMP, for 3 of 24 columns in 8 rows, with validation off."""
    import sklearn
    from sklearn.linear_model import orthogonal_mp_gram

    rng = np.random.default_rng(0)
    columns = rng.normal(size=(8, 24))
    columns /= np.linalg.norm(columns, axis=0)
    measured = columns[:, :3] @ rng.normal(size=3)
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        started_s = time.process_time()
        for _ in range(solves):
            orthogonal_mp_gram(columns.T @ columns, columns.T @ measured, n_nonzero_coefs=3)
    return (time.process_time() - started_s) / solves * 1e6
