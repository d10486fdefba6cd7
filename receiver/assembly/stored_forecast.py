"""The forecast's part of a model file.

Bursts and their phases are left out: a transmitter's clock drifts while the receiver is off.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from policy.forecast.grants import Grants
from policy.forecast.predictor import Predictor
from policy.interfaces import Floats
from receiver.notices import notice

# Lengths are learned in slots. Two logs of one survey differ in their mean period by less.
_SAME_SLOT = 0.05


def _of(name: str, predictor: Predictor | None) -> dict[str, NDArray[Any]]:
    if predictor is None:
        return {}
    return {
        f"{name}_counts": predictor.counts,
        f"{name}_own": predictor.own,
        f"{name}_shared": predictor.shared,
    }


def _learned(grants: Grants, with_span: bool) -> dict[str, NDArray[Any]]:
    forecaster = grants.forecaster
    return (
        {"slots_seen": forecaster.history["slots_seen"]}
        | _of("slot", forecaster.predictor)
        | _of("span", grants.predictor if with_span else None)
    )


def arrays(grants: Grants) -> dict[str, NDArray[Any]]:
    slot_s = grants.forecaster.slot_s
    lengths = {"slot_s": slot_s} | ({"span_s": grants.span * slot_s} if grants.predictor else {})
    return _learned(grants, True) | {name: np.array(value) for name, value in lengths.items()}


def resume(grants: Grants, stored: Mapping[str, Floats], name: str) -> None:
    """Raises ValueError or KeyError if what is stored is damaged."""
    slot_s = grants.forecaster.slot_s
    if math.isclose(float(stored.get("slot_s", 0)), slot_s, rel_tol=_SAME_SLOT):
        same_span = math.isclose(
            float(stored.get("span_s", 0)), grants.span * slot_s, rel_tol=_SAME_SLOT
        )
        for key, ours in _learned(grants, same_span).items():
            theirs = stored[key]
            # Of the weights, only the rows of variances cannot be negative.
            unsigned = theirs[..., 1, :] if ours.ndim > 2 and theirs.ndim > 2 else theirs
            if theirs.shape != ours.shape or not (abs(theirs) < 1e30).all() or unsigned.min() < 0:
                raise ValueError
            ours[...] = theirs
    elif "slot_s" in stored:
        notice(f"{name} was learned with slots of another length, so its forecast starts afresh")
    grants.forecaster.refresh()
