"""What a report was asked for, and what a run's figures rest on."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from receiver.bus.messages import Axis, Clock, Run
from receiver.emissions.channels import channel_edges
from receiver.occupancy.calls import Floats
from receiver.settings.band import names_a_survey


@dataclass(frozen=True, slots=True)
class Request:
    bandwidth_hz: float | None = None
    interval_s: float | None = None
    #: The start of the ids of the runs to take.
    run: str = ""
    #: Where several files are sensed: so many processes, or a Dask cluster.
    jobs: int | None = None
    dask_address: str | None = None


def _number(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else None


@dataclass(frozen=True, slots=True)
class Basis:
    """Runs that share all of this are joined. The defaults hold where no `run` was logged."""

    channels: int
    slot_s: float
    frequencies_hz: tuple[float, ...] | None = None
    lone_width_hz: float = 1.0
    clock: Clock = "offset"
    axis: Axis = "channels"
    surveyed: bool = False
    emulated: bool = False
    #: Whether every channel is sensed in every slot.
    direct: bool = False
    hops: bool = False
    threshold_db: float | None = None
    margin_db: float | None = None
    level_offset_db: float | None = None
    max_false_idle: float = 0.01

    @classmethod
    def of(cls, run: Run) -> Self:
        settings, live = run.settings, run.source.startswith(("soapy:", "zmq:"))
        surveyed = names_a_survey(run.source, str(settings.get("format") or ""))
        # Logs from before 0.4.0 state neither clock nor axis, and emulated every survey.
        emulated = run.emulated or run.source == "emulator" or (surveyed and not run.clock)
        axis = run.axis or ("radio" if run.center_hz else "channels" if surveyed else "offset")
        exact = surveyed and not emulated
        return cls(
            channels=len(run.frequencies_hz),
            slot_s=run.slot_s,
            frequencies_hz=None if axis == "channels" else tuple(run.frequencies_hz),
            lone_width_hz=run.rate_hz if run.channels == 1 and axis != "channels" else 1.0,
            clock=run.clock or ("utc" if live else "offset"),
            axis=axis,
            surveyed=surveyed,
            emulated=emulated,
            direct=run.branches == run.channels,
            hops=bool(run.window),
            threshold_db=(threshold_db := _number(settings.get("threshold"))),
            margin_db=run.margin_db,
            level_offset_db=_number(settings.get("level_offset")),
            # A level is on one side of a threshold or the other.
            max_false_idle=0
            if exact or (threshold_db is not None and not emulated)
            else _number(settings.get("max_false_idle")) or 0.01,
        )

    @property
    def dated(self) -> bool:
        return self.clock in ("utc", "local")

    @property
    def edges(self) -> tuple[Floats, Floats]:
        """In hertz, or else in channels."""
        centers = self.frequencies_hz or np.arange(self.channels, dtype=np.float64).tolist()
        return channel_edges(centers, self.lone_width_hz)
