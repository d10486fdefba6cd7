"""What a policy is given, what it decides, and what it hears back."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from policy.windows import Windows

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Complexes = NDArray[np.complexfloating]


@dataclass(frozen=True, slots=True)
class Chain:
    """Each channel's probability of being idle next, if idle now (p00) or busy now (p10)."""

    p00: Floats
    p10: Floats


@dataclass(frozen=True, slots=True)
class Plan:
    """The L channels to sense, rising, and the K x L matrix that mixes them.

    Without a mixture, each channel has a branch to itself. A hopping receiver also needs the
    number of each tuner's window.
    """

    channels: Indices
    mixture: Complexes | None = None
    windows: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Evidence:
    """What one slot's samples say, apart from the prior.

    `log_ratio` is ln P(samples | busy) / P(samples | idle) for each channel of the plan; zero
    says nothing. `exceeded` is set when decoding failed as if more than that many were busy.
    """

    log_ratio: Floats
    exceeded: int | None = None


class DecoderYield(Protocol):
    """What a decoder tells the planner."""

    @property
    def yield_table(self) -> Floats:
        """Entry [L, k]: the share of idle channels found when L are sensed and k are busy.

        The yield is zero beyond the table. Row K describes unmixed sensing, whatever k is.
        """

    @property
    def load(self) -> Floats:
        """What each channel costs a mixture when it is busy, by its usual power; 1 is average."""


@dataclass(frozen=True, slots=True)
class Problem:
    """Everything a policy may know beforehand. A policy that learns ignores `chain`."""

    channels: int
    branches: int
    chain: Chain
    gamma: int
    decoder: DecoderYield
    rng: np.random.Generator
    #: How many slots `optimal` looks ahead, and how many futures `adaptive` samples.
    horizon: int = 1
    rollouts: int = 0
    #: What a hopping receiver can sense at once, and the most slots from visit to visit, if given.
    windows: Windows | None = None
    revisit_slots: int | None = None
    #: A slot's length, by which a daily cycle is told.
    slot_s: float = 0.01


@dataclass(frozen=True, slots=True)
class Outlook:
    """What is known when a dwell is planned."""

    #: Each channel's probability of being idle in this slot, given its dwells so far.
    belief: Floats
    #: The channels that can earn nothing in this slot: called already, or not to be observed.
    settled: Indices
    #: Dwells left in the slot and slots left in the run, this one included.
    dwells_left: int = 1
    slots_left: int | None = None
    #: The channels of the dwell before, and those of them that could not be observed.
    sensed: Indices | None = None
    missing: Indices | None = None


class Tracker(Protocol):
    """Carries the beliefs from slot to slot."""

    @property
    def belief(self) -> Floats:
        """Each channel's probability of being idle in the coming slot."""

    @property
    def chain(self) -> Chain:
        """The channel model in force, told or learned."""

    def weigh(self, belief: Floats, evidence: Evidence) -> Floats:
        """The log-likelihood ratios that it takes from a dwell over channels with `belief`."""

    def update(self, channels: Indices, log_ratio: Floats) -> None:
        """Advance one slot, in which `channels` were sensed."""


class Policy(Protocol):
    """Chooses what to sense. The loop may take a calibration dwell in place of a plan."""

    @property
    def tracker(self) -> Tracker: ...

    def plan(self, outlook: Outlook) -> Plan: ...
