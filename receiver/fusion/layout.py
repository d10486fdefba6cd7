"""The channels and slots of a fused run, and how each receiver's channels lie in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from policy.interfaces import Floats, Indices
from receiver.bus.messages import Axis, Run
from receiver.emissions.channels import channel_edges
from receiver.errors import InputError
from receiver.notices import notice

# Surveys round their frequencies. An overlap under this share of the narrower channel is none.
_ROUNDING = 0.01

Edges = tuple[Floats, Floats]


def _edges(run: Run) -> Edges:
    return channel_edges(run.frequencies_hz, run.rate_hz, run.widths_hz)


def _overlaps(one: Edges, other: Edges) -> tuple[Indices, Indices, Floats]:
    """Each overlap's channel in `one` and in `other`, and its width."""
    first = np.maximum.accumulate(other[1]).searchsorted(one[0], "right")
    counts = np.maximum(other[0].searchsorted(one[1]) - first, 0)
    i = np.repeat(np.arange(len(first)), counts)
    j = first[i] + np.arange(len(i)) - (counts.cumsum() - counts)[i]
    shared = np.minimum(one[1][i], other[1][j]) - np.maximum(one[0][i], other[0][j])
    real = shared > _ROUNDING * np.minimum((one[1] - one[0])[i], (other[1] - other[0])[j])
    return i[real], j[real], shared[real]


def _union(bands: Sequence[Edges]) -> Edges:
    """The narrowest channels, and then whatever the wider ones add to them."""
    low, high = np.empty(0), np.empty(0)
    for band in sorted(bands, key=lambda band: float(np.median(band[1] - band[0]))):
        free = np.append(-np.inf, high), np.append(low, np.inf)
        i, j, shared = _overlaps(band, free)
        kept = shared > _ROUNDING * np.min(band[1] - band[0])
        low = np.append(low, np.maximum(band[0][i], free[0][j])[kept])
        high = np.append(high, np.minimum(band[1][i], free[1][j])[kept])
        order = low.argsort()
        low, high = low[order], high[order]
    return low, high


@dataclass(frozen=True, slots=True)
class Links:
    """One link for each overlap of a receiver's channel with a fused one."""

    own: Indices
    fused: Indices
    #: The fused channels that it has any link to, and whether it hears the whole of each.
    covered: Indices
    whole: NDArray[np.bool_]
    #: Each link's place in `covered`.
    place: Indices
    #: The width of its channels, if it states frequencies of the same kind as the fused run.
    channel_hz: float | None

    def equals(self, other: Self) -> bool:
        return np.array_equal((self.own, self.fused), (other.own, other.fused))

    @classmethod
    def between(cls, own_edges: Edges, fused_edges: Edges, stated: bool) -> Self:
        own, fused, shared = _overlaps(own_edges, fused_edges)
        covered, place = np.unique(fused, return_inverse=True)
        widths = (fused_edges[1] - fused_edges[0])[covered]
        whole = np.bincount(place, shared) > widths * (1 - _ROUNDING)
        channel_hz = float(np.min(own_edges[1] - own_edges[0])) if stated else None
        return cls(own, fused, covered, whole, place, channel_hz)


@dataclass(frozen=True, slots=True)
class Layout:
    """A run lasts as long as this stays the same."""

    frequencies_hz: list[float]
    widths_hz: list[float]
    axis: Axis
    slot_s: float
    grant_s: float


def _axis(run: Run) -> Axis:
    return run.axis or ("radio" if run.center_hz else "offset")


def lay_out(runs: dict[str, Run], slot_s: float | None) -> tuple[Layout, dict[str, Links]]:
    """`runs` and the links are by the receivers' names."""
    best = min(runs, key=lambda name: ("radio", "offset", "channels").index(_axis(runs[name])))
    axis, bands = _axis(runs[best]), {}
    for name, run in runs.items():
        if _axis(run) == axis != "channels":
            bands[name] = _edges(run)
            continue
        if run.channels != runs[best].channels:
            raise InputError(
                f"{name} states no frequencies, and has {run.channels} channels where {best} has "
                f"{runs[best].channels}; run it with --center and --rate"
            )
        if _axis(run) != axis:
            notice(f"{name} states no frequencies; its channels are taken to be those of {best}")
        bands[name] = _edges(runs[best])
    low, high = edges = _union(list(bands.values()))
    slot_s = slot_s or min(run.slot_s for run in runs.values())
    layout = Layout(
        frequencies_hz=((low + high) / 2).round(3).tolist(),
        widths_hz=(high - low).round(3).tolist(),
        axis=axis,
        slot_s=slot_s,
        grant_s=min(run.grant_s or slot_s for run in runs.values()),
    )
    return layout, {
        name: Links.between(band, edges, _axis(runs[name]) == axis != "channels")
        for name, band in bands.items()
    }
