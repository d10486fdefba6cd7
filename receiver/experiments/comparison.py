"""Runs policies over a grid of settings, each on the same seeded worlds."""

import dataclasses
import itertools
import math
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from receiver.bus.messages import Score
from receiver.errors import InputError
from receiver.experiments.intervals import estimate
from receiver.experiments.workers import Workers
from receiver.frontends.preview import count_channels, replay_survey
from receiver.frontends.surveys.replay import reopening
from receiver.loop.run import Receiver
from receiver.loop.tally import Tally
from receiver.settings import Settings, parsing, read_config
from receiver.settings.sensing import policy_name

_DEFAULT_POLICIES = ("myopic", "paper", "k-arm")
_DEFAULT_HOPPING_POLICIES = ("myopic", "watch", "sweep")
_EMULATED_SLOTS = 1000
_MOST_CELLS = 10_000
# About what worker processes take to start, since each loads numba and the kernels.
_WORKERS_START_S = 2.0


def _with_occupancy(settings: Settings, text: str) -> Settings:
    try:
        occupancy = parsing.probability(0.001, 0.999)(text)
    except ValueError as error:
        raise InputError(f"--occupancy {text!r:.60} {error}") from None
    memory = settings.p00[0] - settings.p10[0]
    if len(settings.p00) + len(settings.p10) > 2 or memory < 0:
        raise InputError("--occupancy needs one --p00 and one --p10 that is no higher")
    p10 = (1 - occupancy) * (1 - memory)
    return dataclasses.replace(settings, p00=(p10 + memory,), p10=(p10,))


def _is_pipe(source: str) -> bool:
    # Any other fault of the path is reported when the source is opened.
    with suppress(OSError):
        return source == "-" or parsing.expand_home(source).is_fifo()
    return False


def grid(
    axes: Mapping[str, Sequence[str]],
    config: str | os.PathLike[str] | None,
    options: Mapping[str, Any],
) -> list[Settings]:
    """The settings of every combination of the axes' values, over `options` and `config`."""
    if not axes.get("policy") and not (config and "policy" in read_config(Path(config))):
        hops = options.get("window") or (config and "window" in read_config(Path(config)))
        axes = {**axes, "policy": _DEFAULT_HOPPING_POLICIES if hops else _DEFAULT_POLICIES}
    axes = {name: list(dict.fromkeys(values)) for name, values in axes.items() if values}
    if math.prod(map(len, axes.values())) > _MOST_CELLS:
        raise InputError(f"the grid has over {_MOST_CELLS:,} cells; list fewer values")
    cells = []
    for values in itertools.product(*axes.values()):
        chosen: dict[str, Any] = {**options, **dict(zip(axes, values, strict=True))}
        occupancy, rollout = chosen.pop("occupancy", None), chosen.pop("rollout", None)
        revisit = chosen.pop("revisit", None)
        cell = Settings.load(
            config, **chosen, bind="none", log=None, record=None, gnuradio=None, fast=True
        )
        if rollout is not None and cell.policy == "adaptive":
            cell = dataclasses.replace(cell, rollout=rollout)
        if revisit is not None and cell.policy in ("watch", "myopic" if cell.window else None):
            cell = dataclasses.replace(cell, revisit=revisit)
        if cell.radio_arguments is not None or cell.source.startswith("zmq:"):
            raise InputError("a radio cannot repeat its signals; compare on a recording")
        if _is_pipe(cell.source):
            raise InputError("a pipe cannot be read twice; compare on a file")
        if cell.model and not os.path.isfile(parsing.expand_home(cell.model)):  # noqa: PTH113
            raise InputError(f"there is no model {cell.model}; learn one with `mabcss run --model`")
        if cell.surveyed and occupancy is not None:
            raise InputError("a survey has its own occupancy; drop --occupancy")
        if cell.band and not cell.emulated:
            raise InputError("--band detects a recording directly, so policies tie; drop it")
        if not cell.channels_given:
            with reopening():
                cell = dataclasses.replace(cell, channels=count_channels(cell))
        if not cell.emulated and axes.keys() & {"snr", "occupancy"}:
            raise InputError("--snr and --occupancy describe the emulator, not a recording")
        cells.append(cell if occupancy is None else _with_occupancy(cell, occupancy))
    # Every policy gets the same number of mixer settings a slot.
    dwells = max(cell.dwell_count for cell in cells)
    return [
        dataclasses.replace(
            cell,
            dwells=dwells,
            slots=cell.slots or (_EMULATED_SLOTS if cell.source == "emulator" else None),
        )
        for cell in cells
    ]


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
    tally = Tally()
    with ExitStack() as stack:
        ours = stack.enter_context(_trial(settings))
        decisions = iter(ours)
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


def _occupancy(cell: Settings) -> float:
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
