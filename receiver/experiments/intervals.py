"""Means of independent trials, with their 95% intervals."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from policy.interfaces import Floats


def half_width(trials: Floats) -> Floats:
    """Student's interval for the mean along the first axis."""
    return np.asarray(
        stdtrit(len(trials) - 1, 0.975) * trials.std(axis=0, ddof=1) / len(trials) ** 0.5
    )


def estimate(name: str, trials: ArrayLike) -> dict[str, float]:
    values = np.asarray(trials, np.float64)
    return {name: float(values.mean()), f"{name}_ci95": float(half_width(values))}


def first_reach(name: str, counts: ArrayLike, trials: Floats, target: Floats) -> dict[str, float]:
    """The count at which the mean of `trials` [trial, count] first reaches that of `target`.

    It is interpolated, and NaN if never reached. The interval joins those of both means.
    """
    curve = np.maximum.accumulate(trials.mean(axis=0))
    nearest = np.abs(curve - target.mean()).argmin()
    doubt = np.hypot(half_width(trials)[nearest], half_width(target))
    levels = target.mean() + np.array([-doubt, 0, doubt])
    fewest, count, most = np.interp(levels, curve, np.asarray(counts, np.float64), right=np.nan)
    return {name: float(count), f"{name}_ci95": float(most - fewest) / 2}
