"""Zahedi et al.: choosing rows a so that y = a . x + w reveals the support of a sparse x.

The belief is a Gaussian mixture with one Kalman filter for each support. The kernels take it as
`supports` [component, s], `weight` [component], `mean` [component, s] and `covariance`
[component, s, s], and work in units in which the noise w has variance 1.
"""

import itertools
import math

import numpy as np
from numba import njit

from policy.interfaces import Floats, Indices

MOST_SUPPORTS = 200_000
MOST_SPARSITY = 8
# Components lighter than this change the information by less than the quadrature's error.
_NEGLIGIBLE = 1e-7
# Standard deviations beyond which a component has no mass, and the width of a panel within them.
_REACH, _PANEL = 5.0, 1.5
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(3)
_BELIEF = "i8[:, ::1], f8[::1], f8[:, ::1], f8[:, :, ::1]"


@njit(cache=True, inline="always")
def _forecast(
    supports: Indices, mean: Floats, covariance: Floats, d: int, row: Floats, gain: Floats
) -> tuple[float, float]:
    """The mean and variance of y under support d. `gain` receives C a."""
    centre, variance = 0.0, 1.0
    for i in range(len(gain)):
        gain[i] = 0
        for j in range(len(gain)):
            gain[i] += covariance[d, i, j] * row[supports[d, j]]
        centre += row[supports[d, i]] * mean[d, i]
        variance += row[supports[d, i]] * gain[i]
    return centre, variance


@njit(f"void({_BELIEF}, f8[::1], f8, f8[::1])", cache=True, error_model="numpy")
def _observe(
    supports: Indices,
    weight: Floats,
    mean: Floats,
    covariance: Floats,
    row: Floats,
    y: float,
    gain: Floats,
) -> None:
    """The weights use each filter's forecast from before y; the paper's text indexes it after."""
    total = 0.0
    for d in range(len(weight)):
        centre, variance = _forecast(supports, mean, covariance, d, row, gain)
        innovation = (y - centre) / variance
        # The floor keeps the weights defined when no support explains y.
        weight[d] *= math.exp(-0.5 * min(innovation * (y - centre), 1200)) / math.sqrt(variance)
        total += weight[d]
        for i in range(len(gain)):
            mean[d, i] += gain[i] * innovation
            for j in range(len(gain)):
                covariance[d, i, j] -= gain[i] * gain[j] / variance
    for d in range(len(weight)):
        weight[d] /= total


@njit("f8(f8[::1], f8[::1], f8[::1])", cache=True, error_model="numpy")
def _mixture_information(weight: Floats, centre: Floats, spread: Floats) -> float:
    """h(y) - h(y | support). The first is integrated in panels as fine as the nearest component."""
    height = weight / (spread * math.sqrt(2 * math.pi))
    left, end = (centre - _REACH * spread).min(), (centre + _REACH * spread).max()
    information = -(weight * np.log(spread * math.sqrt(2 * math.pi * math.e))).sum()
    while left < end:
        width = end - left + 1e-9
        for d in range(len(weight)):
            if left < centre[d] + _REACH * spread[d]:
                width = min(width, max(_PANEL * spread[d], centre[d] - _REACH * spread[d] - left))
        for node in range(len(_NODES)):
            y, density = left + width * (1 + _NODES[node]) / 2, 1e-300
            for d in range(len(weight)):
                distance = (y - centre[d]) / spread[d]
                if abs(distance) < _REACH + 1:
                    density += height[d] * math.exp(-0.5 * distance**2)
            information -= width / 2 * _NODE_WEIGHTS[node] * density * math.log(density)
        left += width
    return float(information)


@njit(f"f8[::1]({_BELIEF}, f8[:, ::1])", cache=True)
def _information(
    supports: Indices, weight: Floats, mean: Floats, covariance: Floats, rows: Floats
) -> Floats:
    alive = np.nonzero(weight > _NEGLIGIBLE / len(weight))[0]
    centre, spread, gain = np.empty(len(alive)), np.empty(len(alive)), np.empty(mean.shape[1])
    alive_weight, information = weight[alive], np.empty(len(rows))
    for r in range(len(rows)):
        for i in range(len(alive)):
            centre[i], variance = _forecast(supports, mean, covariance, alive[i], rows[r], gain)
            spread[i] = math.sqrt(variance)
        information[r] = _mixture_information(alive_weight, centre, spread)
    return information


@njit("f8(f8[::1])", cache=True)
def _entropy(weight: Floats) -> float:
    nats = 0.0
    for share in weight:
        if share > _NEGLIGIBLE:
            nats -= share * math.log(share)
    return nats


@njit(f"f8[::1]({_BELIEF}, f8[:, ::1], f8[:, ::1], i8[:, ::1], f8[:, ::1])", cache=True)
def _later_information(
    supports: Indices,
    weight: Floats,
    mean: Floats,
    covariance: Floats,
    rows: Floats,
    clean: Floats,
    base_rows: Indices,
    noise: Floats,
) -> Floats:
    """For each first row, the mean fall in entropy over the base policy's rows that follow it.

    By the chain rule that is the sum of their rewards. `clean` is a . x, [future, row].
    """
    gain, later = np.empty(mean.shape[1]), np.zeros(len(rows))
    for first in range(len(rows)):
        for future in range(len(clean)):
            w, m, c = weight.copy(), mean.copy(), covariance.copy()
            _observe(supports, w, m, c, rows[first], clean[future, first] + noise[future, 0], gain)
            later[first] += _entropy(w)
            for step, r in enumerate(base_rows[future]):
                _observe(
                    supports, w, m, c, rows[r], clean[future, r] + noise[future, step + 1], gain
                )
            later[first] -= _entropy(w)
    return later / len(clean)


@njit(f"f8[:, ::1]({_BELIEF}, f8[:, ::1], f8[::1])", cache=True)
def _observe_all(
    supports: Indices, weight: Floats, mean: Floats, covariance: Floats, rows: Floats, ys: Floats
) -> Floats:
    gain, history = np.empty(mean.shape[1]), np.empty((len(rows), len(weight)))
    for k in range(len(rows)):
        _observe(supports, weight, mean, covariance, rows[k], ys[k], gain)
        for d in range(len(weight)):
            history[k, d] = weight[d]
    return history


class SupportBelief:
    """The posterior over which `sparsity` entries of x are not zero, and over their values.

    A support's prior is proportional to the product of its entries' `prior`. The values are
    independent N(0, `snr`), and the noise has variance 1.
    """

    def __init__(self, prior: Floats, sparsity: int, snr: float) -> None:
        possible = np.flatnonzero(prior).tolist()
        if (
            not 1 <= sparsity <= MOST_SPARSITY
            or not 1 <= math.comb(len(possible), sparsity) <= MOST_SUPPORTS
        ):
            raise ValueError(
                f"the sparsity must be 1 to {MOST_SPARSITY}, "
                f"and give 1 to {MOST_SUPPORTS:,} supports"
            )
        self._length = len(prior)
        self.supports = np.array(list(itertools.combinations(possible, sparsity)), np.int64)
        self.weight: Floats = np.asarray(prior, np.float64)[self.supports].prod(axis=1)
        self.weight /= self.weight.sum()
        self.mean: Floats = np.zeros(self.supports.shape)
        self.covariance = np.tile(snr * np.eye(sparsity), (len(self.supports), 1, 1))

    @property
    def _arrays(self) -> tuple[Indices, Floats, Floats, Floats]:
        return self.supports, self.weight, self.mean, self.covariance

    def _checked(self, rows: Floats) -> Floats:
        if rows.ndim != 2 or rows.shape[1] != self._length:
            raise ValueError(f"rows must be a matrix with {self._length} columns")
        return np.ascontiguousarray(rows, np.float64)

    def observe(self, rows: Floats, ys: Floats) -> Floats:
        """Take in one measurement a row, and return the supports' weights after each."""
        if len(rows) != len(ys):
            raise ValueError("each row needs one measurement")
        return _observe_all(*self._arrays, self._checked(rows), np.array(ys, np.float64))

    def information(self, rows: Floats) -> Floats:
        """The reward of each row: I(y; support | history), in nats."""
        return _information(*self._arrays, self._checked(rows))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
        """Signals from the belief: the number of each one's support, and x."""
        chosen = rng.choice(len(self.weight), count, p=self.weight)
        normal = rng.normal(size=(count, self.mean.shape[1], 1))
        values = self.mean[chosen] + (np.linalg.cholesky(self.covariance[chosen]) @ normal)[..., 0]
        signals = np.zeros((count, self._length))
        np.put_along_axis(signals, self.supports[chosen], values, axis=1)
        return chosen, signals

    def greedy(self, library: Floats) -> int:
        """The row of the library with the highest reward."""
        return int(self.information(library).argmax())

    def rollout(
        self, library: Floats, steps: int, rng: np.random.Generator, samples: int = 50
    ) -> int:
        """The row with the best Q-value over `steps` measurements, when random rows follow it.

        Every row meets the same sampled futures, so that chance does not pick the winner.
        """
        q_values = self.information(library)
        if steps > 1:
            clean = self.draw(samples, rng)[1] @ library.T
            base_rows = rng.integers(len(library), size=(samples, steps - 1))
            noise = rng.normal(size=(samples, steps))
            q_values += _later_information(
                *self._arrays, self._checked(library), clean, base_rows, noise
            )
        return int(q_values.argmax())
