"""Runs policies over a grid of settings, each on the same seeded worlds."""

import dataclasses
import itertools
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from channel_emulator.occupancy import Scene
from channel_emulator.world import World
from receiver.bus.messages import Score
from receiver.experiments.intervals import estimate
from receiver.frontends.preview import replay_survey
from receiver.frontends.surveys.replay import reopening
from receiver.loop.run import Receiver
from receiver.loop.tally import Tally
from receiver.settings import Settings, parsing
from receiver.settings.sensing import policy_name
from receiver.workers import Workers

# About what worker processes take to start, since each loads numba and the kernels.
_WORKERS_START_S = 2.0
# Several periods of the slowest schedule.
_OCCUPANCY_SLOTS = 1000


@contextmanager
def _trial(settings: Settings) -> Iterator[Receiver]:
    """A run saves its model. On a copy, that reaches neither the user's file nor another trial."""
    with ExitStack() as stack:
        if settings.model:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            copy = shutil.copyfile(parsing.expand_home(settings.model), Path(folder, "model.npz"))
            settings = dataclasses.replace(settings, model=str(copy))
        yield stack.enter_context(Receiver(settings))


@reopening()
def score(settings: Settings) -> Score:
    """A recording has no truth; what direct detection calls busy stands in for it."""
    with ExitStack() as stack:
        ours = stack.enter_context(_trial(settings))
        decisions, tally = iter(ours), Tally(settings.grant_slots(ours.run.slot_s))
        if not settings.emulated:
            direct = Receiver(
                settings,
                branches=None,
                policy="k-arm",
                model=None,
                gamma=None,
                rollout=0,
                revisit=None,
                dwells=1,
                snapshots=ours.run.snapshots,
                slot_time=None,
            )
            pairs = zip(decisions, stack.enter_context(direct), strict=True)
            decisions = (msgspec.structs.replace(mine, truth=seen.busy) for mine, seen in pairs)
        for decision in decisions:
            tally.add(decision)
    assert tally.score is not None
    return tally.score


@reopening()
def _surveyed_occupancy(survey: Settings) -> float:
    """The share of known cells that are busy."""
    busy = known = 0
    with replay_survey(survey) as sweeps:
        for sweep in itertools.islice(sweeps, survey.slots):
            busy += int((sweep == 1).sum())
            known += int((sweep >= 0).sum())
    return busy / max(known, 1)


def _scheduled_occupancy(cell: Settings) -> float:
    """Schedules are drawn from the seed, so this is the share in the first trial's world."""
    scene = Scene(cell.channels, cell.p00, cell.p10, traffic=cell.traffic or ())
    # A run gives its world the first of its generators.
    world = World(scene, False, 1.0, np.random.default_rng(cell.seed or 0).spawn(1)[0])
    busy = 0
    for _ in range(_OCCUPANCY_SLOTS):
        world.advance()
        busy += len(world.truth)
    return round(busy / _OCCUPANCY_SLOTS / cell.channels, 3)


def _occupancy(cell: Settings) -> float:
    if cell.traffic:
        return _scheduled_occupancy(cell)
    chains = itertools.islice(
        zip(itertools.cycle(cell.p00), itertools.cycle(cell.p10)), cell.channels
    )
    return sum((1 - p00) / (1 - p00 + p10) for p00, p10 in chains) / cell.channels


def _describe(cell: Settings, occupancy: float) -> dict[str, Any]:
    world = {
        "snr_low_db": cell.snr[0],
        "snr_high_db": cell.snr[1],
        "occupancy": round(occupancy, 6),
    }
    return {
        "policy": policy_name(cell.policy),
        "decoder": cell.decoder or ("exact" if cell.noiseless else "covariance"),
        "N": cell.channels,
        "K": cell.branch_count,
        "dwells": cell.dwell_count,
    } | (world if cell.emulated else {})


def check(cells: Sequence[Settings]) -> None:
    """Bad input shows before any work, and the kernels compile once instead of in every worker."""
    for number, cell in enumerate(cells):
        with reopening() if number else nullcontext():
            Receiver(cell).close()


@reopening()
def _finishes_within(cells: Sequence[Settings], limit_s: float) -> bool:
    """Whether one trial of every cell does. Only running tells: slots differ a thousandfold."""
    deadline_s = time.monotonic() + limit_s
    for cell in cells:
        with _trial(cell) as receiver:
            if any(time.monotonic() > deadline_s for _ in receiver):
                return False
    return True


def compare(cells: Sequence[Settings], trials: int, workers: Workers) -> list[dict[str, Any]]:
    """A row for each cell: its settings, then each figure's mean over trials and its interval."""
    if workers == Workers() and _finishes_within(cells, _WORKERS_START_S / trials):
        workers = Workers(jobs=1)
    tasks = [
        partial(score, dataclasses.replace(cell, seed=((cell.seed or 0) + trial) % 2**63))
        for cell in cells
        for trial in range(trials)
    ]
    scores = workers.run("Comparing", tasks)
    # Of all the axes, only N changes how a survey is read.
    surveys = {cell.channels: cell for cell in cells if cell.surveyed}
    surveyed = {channels: _surveyed_occupancy(cell) for channels, cell in surveys.items()}
    rows = []
    for number, cell in enumerate(cells):
        occupancy = surveyed[cell.channels] if cell.surveyed else _occupancy(cell)
        row = _describe(cell, occupancy) | {"trials": trials}
        for name in Score.__struct_fields__:
            row |= estimate(
                name, [getattr(s, name) for s in scores[number * trials : (number + 1) * trials]]
            )
        rows.append(row)
    return rows
