"""Exact support recovery for the noiseless model.

The snapshots span a subspace of the busy columns' span. With as many snapshots as busy channels
the two are equal, and a channel is busy exactly when its column lies inside. With fewer, every
way to complete the subspace by a few columns is tried, fewest first. A subspace of dimension
d < K that holds d columns is no accident, so the answer proves itself; finding none is failure.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from policy.belief import CERTAIN
from policy.interfaces import Complexes, Evidence, Floats, Indices, Plan
from policy.planner import sparsity_limit_table
from receiver.errors import InputError
from receiver.frontends.interfaces import BranchSamples, Measurement
from receiver.recovery.classic import Classic
from receiver.recovery.interfaces import Decoder, Recovery
from receiver.status import Status

# Squared lengths, relative to a vector's own. Rounding leaves about 1e-30 of a snapshot, and
# more of a column, because a weak signal's direction is known less precisely.
_NEW_DIRECTION = 1e-24
_INSIDE = 1e-12
_MOST_COMPLETIONS = 1_000_000


@njit(cache=True)
def _project_out(vector: Complexes, basis: Complexes, rank: int) -> float:
    """Put the unit part of `vector` outside basis[:rank] in basis[rank]; return its share."""
    rest = basis[rank]
    whole = left = 0.0
    for k in range(len(vector)):
        rest[k] = vector[k]
        whole += vector[k].real ** 2 + vector[k].imag ** 2
    for _ in range(2):  # Gram-Schmidt is accurate only when done twice.
        for row in range(rank):
            along = 0j
            for k in range(len(rest)):
                along += basis[row, k].conjugate() * rest[k]
            for k in range(len(rest)):
                rest[k] -= along * basis[row, k]
    for k in range(len(rest)):
        left += rest[k].real ** 2 + rest[k].imag ** 2
    if left == 0:
        return 0.0
    for k in range(len(rest)):
        rest[k] *= 1 / math.sqrt(left)
    return left / whole


@njit(cache=True)
def _next_subset(subset: Indices, size: int) -> bool:
    for place in range(len(subset) - 1, -1, -1):
        if subset[place] < size - len(subset) + place:
            subset[place] += 1
            for later in range(place + 1, len(subset)):
                subset[later] = subset[later - 1] + 1
            return True
    return False


@njit("b1(c16[:, ::1], c16[:, ::1], i8, b1[::1])", cache=True)
def _find_support(
    samples: Complexes, columns: Complexes, gamma: int, busy: NDArray[np.bool_]
) -> bool:
    size, branches = columns.shape
    basis = np.empty((branches + 1, branches), np.complex128)
    rank = 0
    for m in range(len(samples)):
        if _project_out(samples[m], basis, rank) > _NEW_DIRECTION:
            rank += 1
            if rank > gamma:
                return False
    most_missing = gamma - rank if rank == len(samples) else 0
    for missing in range(most_missing + 1):
        subset = np.arange(missing)
        while True:
            for place in range(missing):
                _project_out(columns[subset[place]], basis, rank + place)
            inside = 0
            for i in range(size):
                busy[i] = _project_out(columns[i], basis, rank + missing) < _INSIDE
                inside += busy[i]
            if inside == rank + missing:
                return True
            if not _next_subset(subset, size):
                break
    return False


@njit("f8[::1](c16[:, ::1], c16[:, ::1], b1[::1])", cache=True)
def _busy_powers(samples: Complexes, columns: Complexes, busy: NDArray[np.bool_]) -> Floats:
    """Least squares, by back-substitution in an orthonormal basis of the busy columns."""
    support = np.nonzero(busy)[0]
    basis = np.empty((len(support), columns.shape[1]), np.complex128)
    for rank in range(len(support)):
        _project_out(columns[support[rank]], basis, rank)
    power = np.zeros(len(columns))
    for m in range(len(samples)):
        rest = samples[m].copy()
        for rank in range(len(support) - 1, -1, -1):
            column = columns[support[rank]]
            along = gain = 0j
            for k in range(len(rest)):
                along += basis[rank, k].conjugate() * rest[k]
                gain += basis[rank, k].conjugate() * column[k]
            amplitude = along / gain
            for k in range(len(rest)):
                rest[k] -= amplitude * column[k]
            power[support[rank]] += abs(amplitude) ** 2 / len(samples)
    return power


@njit("b1(c16[:, ::1], c16[:, :], i8, f8[::1], f8[::1])", cache=True)
def _recover(
    samples: Complexes, mixture: Complexes, gamma: int, power: Floats, log_ratio: Floats
) -> bool:
    """The search and the powers in one call, since a small slot costs less than the calls."""
    columns, busy = np.ascontiguousarray(mixture.T), np.zeros(len(power), np.bool_)
    if not _find_support(samples, columns, gamma, busy):
        return False
    for i, found in enumerate(_busy_powers(samples, columns, busy)):
        power[i], log_ratio[i] = found, CERTAIN if found > 0 else -CERTAIN
    return True


class ExactDecoder(Decoder):
    """Resolves up to `gamma` busy channels. A slot with more reveals nothing but its failure."""

    load = yield_table = np.empty(0)

    def __init__(
        self,
        channels: int,
        branches: int,
        snapshots: int,
        gamma: int,
        classic: Classic | None = None,
    ) -> None:
        """A `classic` method replaces the search, and its answer must pass the same proof."""
        self._classic = classic
        if (
            classic is None
            and branches < channels
            and any(
                math.comb(channels, missing) > _MOST_COMPLETIONS
                for missing in range(gamma - snapshots + 1)
            )
        ):
            raise InputError(
                f"finding {gamma} busy channels of {channels} from {snapshots} snapshots takes "
                f"too long a search; raise --snapshots to {gamma} or lower --gamma"
            )
        self._gamma = gamma
        self.load = np.ones(channels)
        self.yield_table = sparsity_limit_table(channels, branches, gamma)

    def decode(
        self, plan: Plan, measurement: Measurement, belief: Floats, time_s: float
    ) -> Recovery:
        seen, mixture = measurement.data, plan.mixture
        if isinstance(seen, tuple):
            power = seen[0].power[0, plan.channels].astype(np.float64)
        elif mixture is not None and isinstance(seen, BranchSamples):
            samples = seen.samples
            power, log_ratio = np.empty(len(belief)), np.empty(len(belief))
            if self._classic is None:
                if _recover(samples, mixture, self._gamma, power, log_ratio):
                    return Recovery(Evidence(log_ratio), power)
                return Recovery.nothing(plan, Status.OVERLOADED, exceeded=self._gamma)
            columns = np.ascontiguousarray(mixture.T)
            if (busy := self._guess(self._classic, samples, columns)) is None:
                return Recovery.nothing(plan, Status.OVERLOADED, exceeded=self._gamma)
            power = _busy_powers(samples, columns, busy)
        else:
            return Recovery.nothing(plan, measurement.status)
        return Recovery(Evidence(np.where(power > 0, CERTAIN, -CERTAIN)), power)

    def _guess(
        self, classic: Classic, samples: Complexes, columns: Complexes
    ) -> NDArray[np.bool_] | None:
        busy = np.zeros(len(columns), np.bool_)
        rounding = _NEW_DIRECTION * float(np.linalg.norm(samples)) ** 2
        guess = classic(samples.T, columns.T, rounding, self._gamma)
        guessed = columns[guess]
        fitted = np.linalg.lstsq(guessed.T, samples.T)[0]
        if np.linalg.norm(samples.T - guessed.T @ fitted) ** 2 > rounding:
            return None
        # A greedy guess may hold a wrong channel beside the right ones; it then has no power.
        kept = guessed[np.linalg.norm(fitted, axis=1) ** 2 > rounding / _INSIDE**0.5]
        return busy if _find_support(kept, columns, len(kept), busy) else None
