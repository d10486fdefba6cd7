"""Many short runs of Bagheri & Scaglione's model, compiled, for their Fig. 1.

The planner and the belief update are the live loop's own. Recovery is the paper's rule, that a
mixed slot is decoded when at most Gamma are busy, which is what the exact decoder does.
"""

from collections.abc import Callable

import numpy as np
from numba import njit, types
from numpy.typing import NDArray

from channel_emulator.occupancy import MarkovOccupancy, Scene
from policy.belief import predict
from policy.interfaces import Floats
from policy.planner import best_size, sparsity_limit_table, threshold_size

SLOTS = 30
_VECTOR, _TABLE = types.float64[::1], types.float64[:, ::1]


# Kernels of other files come as arguments: numba's cache would not notice their changing.
@njit(
    _VECTOR(
        types.boolean[:, :, ::1],
        types.float64,
        types.float64,
        types.int64,
        _TABLE,
        types.FunctionType(types.int64(_VECTOR, types.int64, _TABLE)),
        types.FunctionType(types.void(_VECTOR, _VECTOR, _VECTOR)),
    ),
    cache=True,
)
def _play(
    busy: NDArray[np.bool_],
    p00: float,
    p10: float,
    branches: int,
    yield_table: Floats,
    size_rule: Callable[[Floats, int, Floats], int],
    advance: Callable[[Floats, Floats, Floats], None],
) -> Floats:
    slots, trials, channels = busy.shape
    stays, returns = np.full(channels, p00), np.full(channels, p10)
    won = np.zeros(trials)
    for trial in range(trials):
        belief, order = np.full(channels, p10 / (1 - p00 + p10)), np.arange(channels)
        for slot in range(slots):
            size = size_rule(belief, branches, yield_table)
            count = 0
            for i in range(size):
                count += busy[slot, trial, order[i]]
            if size == branches or count < yield_table.shape[1]:
                won[trial] += size - count
                for i in range(size):
                    belief[i] = not busy[slot, trial, order[i]]
            advance(belief, stays, returns)
            # The beliefs stay in falling order; few move, so insertion is the fastest sort.
            for i in range(1, channels):
                moving, channel, place = belief[i], order[i], i
                while place and belief[place - 1] < moving:
                    belief[place], order[place] = belief[place - 1], order[place - 1]
                    place -= 1
                belief[place], order[place] = moving, channel
    won /= slots
    return won


def draw_worlds(
    p00: float, p10: float, channels: int, trials: int, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Whether each [slot, trial, channel] is busy."""
    occupancy = MarkovOccupancy(Scene(trials * channels, p00, p10), rng)
    return np.array([occupancy.advance() > 0 for _ in range(SLOTS)]).reshape(
        SLOTS, trials, channels
    )


def throughputs(
    busy: NDArray[np.bool_], p00: float, p10: float, branches: int
) -> dict[str, Floats]:
    """Each policy's throughput in each trial, all on the same worlds."""

    def play(
        gamma: int,
        largest: int = busy.shape[2],
        size_rule: Callable[[Floats, int, Floats], int] = best_size,
    ) -> Floats:
        table = sparsity_limit_table(largest, branches, gamma)
        return _play(busy, p00, p10, branches, table, size_rule, predict)

    return {
        "k_arm": play(0, branches),
        "gamma_ceil_half_minus_1": play((branches + 1) // 2 - 1),
        "gamma_half": play(branches // 2),
        "gamma_k_minus_1": play(branches - 1),
        "threshold_gamma_half": play(branches // 2, size_rule=threshold_size),
    }
