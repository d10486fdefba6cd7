"""The settings of each cell of a comparison."""

import dataclasses
import itertools
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from receiver.errors import InputError
from receiver.frontends.preview import count_channels
from receiver.frontends.surveys.replay import reopening
from receiver.settings import Settings, parsing, read_config
from receiver.settings.running import NO_OUTPUTS

_DEFAULT_POLICIES = ("myopic", "paper", "k-arm")
_DEFAULT_HOPPING_POLICIES = ("myopic", "watch", "sweep")
_EMULATED_SLOTS = 1000
_MOST_CELLS = 10_000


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
        cell = Settings.load(config, **chosen | NO_OUTPUTS, fast=True)
        if cell.surveyed:
            cell = dataclasses.replace(cell, frontend=cell.frontend or "emulator")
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
