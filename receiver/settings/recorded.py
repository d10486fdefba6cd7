"""The settings that a recording carries, so that its replay makes the same decisions."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from receiver.errors import InputError
from receiver.iq_files.formats import START_MODEL_SUFFIX
from receiver.notices import notice
from receiver.settings.band import DEFAULT_SNAPSHOTS
from receiver.settings.option import flag
from receiver.settings.options import Options
from receiver.settings.parsing import expand_home
from receiver.settings.sensing import POLICIES, SensingSettings, policy_name

#: Of the `mabcss` extension to SigMF.
VERSION = "1.1.0"
_STORED = (
    *("channels", "branches", "snapshots", "slot_time", "band", "ignore", "as_live"),
    *("seed", "p00", "p10", "gamma"),
    *("threshold", "level_offset"),
    *(field.name for field in dataclasses.fields(SensingSettings)),
)
# Change a setting on the left, and those on the right no longer hold as recorded.
_DEPENDENTS = {
    ("snapshots", "slot_time"): ("snapshots", "slot_time"),
    ("ignore",): ("channels", "p00", "p10"),
    ("channels", "band"): (
        "channels",
        "band",
        "ignore",
        "branches",
        "noise_floor",
        "threshold",
        "p00",
        "p10",
        "gamma",
    ),
    ("branches",): ("gamma", "threshold"),
    ("min_snr",): ("threshold",),
    ("level_offset",): ("noise_floor", "threshold"),
    ("policy",): ("rollout", "revisit", "gamma"),
}


def to_store(values: Mapping[str, Any]) -> dict[str, Any]:
    stored = {name: values[name] for name in _STORED if values.get(name) is not None}
    if "model" in stored:
        stored["model"] = expand_home(stored["model"]).exists()
    if values["swap_iq"]:
        stored["swap_iq"] = True
    return stored | {"policy": policy_name(stored["policy"])}


def with_recorded(given: dict[str, Any]) -> dict[str, Any]:
    """`given`, and the recording's settings for the rest. None of them names code or a file."""
    source = str(given.get("source", "emulator"))
    if source in ("emulator", "-") or source.startswith(("soapy:", "zmq:")) or "\0" in source:
        return given
    # Imported late, since the readers of files load NumPy.
    from receiver.iq_files.locating import metadata_beside

    try:
        metadata = metadata_beside(expand_home(source))
    except (OSError, ValueError):
        # Opening the source says what is wrong with it.
        return given
    if metadata is None or metadata.overall.settings is None:
        return given
    if metadata.overall.extension_version.partition(".")[0] != VERSION.partition(".")[0]:
        raise InputError(f"{source} was recorded by a later mabcss; upgrade to replay it")
    stored, stated = metadata.overall.settings, set(given)
    if not stored.keys() & {"snapshots", "slot_time", "dwells"}:
        # Version 1.0.0 left out a slot length that was the default, and this was that default.
        stored = stored | {"snapshots": DEFAULT_SNAPSHOTS}
    for causes, dependents in _DEPENDENTS.items():
        if any(name in given and str(given[name]) != str(stored.get(name)) for name in causes):
            stated.update(dependents)
    if stored.get("swap_iq") and given.get("swap_iq") is True:
        notice(f"{source} was recorded with --swap-iq, which is not applied again")
        given = given | {"swap_iq": False}
    taken = {n: stored[n] for n in _STORED if n in stored and n not in stated}
    if taken.pop("model", False):
        notice(
            f"{source} was recorded with a model; for the same decisions, "
            f"give --model a copy of its {START_MODEL_SUFFIX} file"
        )
    if "policy" in taken and str(taken["policy"]) not in POLICIES:
        notice(
            f"{source} was recorded with the policy {taken.pop('policy')!r:.80}, "
            "which runs only if you give it as --policy"
        )
    taken = {name: tuple(v) if isinstance(v, list) else v for name, v in taken.items()}
    unusual = [
        f"{flag(n)} {v!r:.30}"
        for n, v in taken.items()
        if n != "reference_floor" and v != getattr(Options, n)
    ]
    if unusual:
        notice(f"as recorded: {' '.join(unusual)}")
    return taken | given
