"""Settings of the policy, the decoder and the calls."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from receiver.settings import parsing
from receiver.settings.option import option

POLICIES = {
    "myopic": "policy.policies:Myopic",
    "adaptive": "policy.adaptive:Adaptive",
    "paper": "policy.policies:Paper",
    "paper-threshold": "policy.policies:PaperThreshold",
    "optimal": "policy.policies:Optimal",
    "k-arm": "policy.policies:KArm",
    "sweep": "policy.policies:Sweep",
    "random": "policy.policies:Random",
    "watch": "policy.hopping:Watch",
}
#: Those that can keep to a tuner's window.
HOPPING_POLICIES = {
    name: f"policy.hopping:{name.title()}" for name in ("myopic", "watch", "sweep", "random")
}
ADAPTIVE_DWELLS = 4


def policy_name(policy: str | Callable[..., Any]) -> str:
    if isinstance(policy, str):
        return policy
    return f"{policy.__module__}:{getattr(policy, '__qualname__', type(policy).__name__)}"


def _levels(value: object) -> tuple[float, ...]:
    return tuple(map(parsing.decibels(-250, 250), parsing.parts(value, ",")))


def _linear(db: float) -> float:
    return 10 ** (db / 10)


@dataclass(frozen=True, kw_only=True)
class SensingSettings:
    policy: str | Callable[..., Any] = option(  # noqa: RUF009
        "myopic",
        parsing.name_or_class(POLICIES),
        "NAME",
        f"{', '.join(POLICIES)}, or your own module:Class.",
    )
    revisit: float | None = option(
        None,
        parsing.duration,
        "TIME",
        "The longest that watch, or myopic when hopping, leaves a channel unvisited. "
        "Default: the time of 8 sweeps for watch, and 32 for myopic.",
    )
    decoder: str | None = option(
        None,
        parsing.one_of(("covariance", "exact", "omp", "music")),
        "NAME",
        "covariance, exact, omp or music. Default: exact with --noiseless, else covariance.",
    )
    sweeps: int = option(
        8, parsing.integer(2, 1000), "S", "Sweeps that the Gibbs sampler averages in a mixed dwell."
    )
    max_mixed: int = option(
        192,
        parsing.integer(2, 1024),
        "L",
        "The most channels that a learning policy mixes. Decoding takes time as their cube.",
    )
    dwells: int | None = option(
        None,
        parsing.integer(1, 1024),
        "D",
        f"Plans in one slot, sharing its snapshots. Default: {ADAPTIVE_DWELLS} for adaptive, "
        "else 1.",
    )
    rollout: int = option(
        0,
        parsing.integer(0, 1000),
        "SAMPLES",
        "Futures that adaptive samples to choose a dwell; 0 is greedy.",
    )
    horizon: int = option(5, parsing.integer(1, 30), "T", "Slots that optimal looks ahead.")
    model: str | None = option(
        None,
        parsing.text,
        "FILE",
        "Resume from this file if it exists, and save what is learned to it.",
    )
    max_false_idle: float = option(
        0.01,
        parsing.probability(1e-6, 0.5),
        "P",
        "The highest probability of being busy at which a channel is called idle.",
    )
    grant_time: float | None = option(
        None,
        parsing.duration,
        "TIME",
        "How long a grant lasts, rounded up to whole slots. Default: one slot.",
    )
    max_collision: float = option(
        0.01,
        parsing.probability(1e-4, 0.5),
        "P",
        "The highest chance of meeting a signal at which a channel is granted.",
    )
    min_snr: float | None = option(
        None,
        parsing.decibels(-10, 60),
        "DB",
        "Ignore signals weaker than this, over their channel's noise. "
        "Default: none that a slot can show; 0 when mixing.",
    )
    noise_floor: float | None = option(
        None,
        parsing.decibels(-250, 250),
        "DB",
        "A channel's measured noise power, on the scale of noise_db. Default: estimated.",
    )
    reference_floor: tuple[float, ...] | None = option(
        None,
        _levels,
        "DB[,DB...]",
        "The radio's noise at another tuning, in dBFS for the whole rate, at points spread evenly "
        "over it. A floor well above it is a signal. Default: a radio tunes aside to measure it.",
    )

    @property
    def linear_min_snr(self) -> float:
        """The weakest signal that mixing must find."""
        return _linear(self.min_snr or 0)

    def grant_slots(self, slot_s: float) -> int:
        # A slot's length is rounded to whole samples, which must not cost a slot more.
        return max(math.ceil((self.grant_time or 0) / slot_s - 0.01), 1)
