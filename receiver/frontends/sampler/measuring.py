"""Measures a mixer's matrix with a test tone, and its noise on a terminated input."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls

from policy.interfaces import Complexes, Floats
from receiver.errors import RunError
from receiver.frontends.sampler.branches import Branches
from receiver.status import Status

# They measure a power to about 1%.
_SNAPSHOTS = 8192
# A capture may lose samples by chance, but not this often in a row.
_ATTEMPTS = 5
# Standard errors by which the tone must stand above the noise.
_HEARD_SIGMAS = 15


def _covariance(branches: Branches, setting: Complexes | int) -> Complexes:
    for _ in range(_ATTEMPTS):
        _, covariance, status, _ = branches.capture(setting, _SNAPSHOTS)
        if status is Status.OK:
            return covariance
    remedy = "lower --gain or the tone" if status is Status.CLIPPED else "check the radio"
    raise RunError(f"cannot calibrate: {_ATTEMPTS} captures in a row were {status}; {remedy}")


def measure_responses(branches: Branches, set_tone: Callable[[int | None], None]) -> Complexes:
    """Patterns by branches by channels, of mean power 1. A programmable mixer has one pattern.

    Each column keeps an unknown phase of its own, which no covariance depends on.
    """
    patterns, channels = branches.mixer.patterns, branches.mixer.channels
    if patterns:
        quiet = [[_covariance(branches, p) for p in range(patterns)]] * channels
    else:
        quiet = [[_covariance(branches, branches.alone(i))] for i in range(channels)]
    responses = np.zeros((patterns or 1, *branches.shape), np.complex128)
    for channel in range(channels):
        set_tone(channel)
        for pattern, before in enumerate(quiet[channel]):
            loud = _covariance(branches, pattern if patterns else branches.alone(channel))
            powers, directions = np.linalg.eigh(loud - before)
            if powers[-1] > _HEARD_SIGMAS * np.linalg.norm(before, 2) / _SNAPSHOTS**0.5:
                responses[pattern, :, channel] = directions[:, -1] * powers[-1] ** 0.5
        if not responses[:, :, channel].any():
            raise RunError(f"no test tone was heard in channel {channel}; raise its level")
    set_tone(None)
    if (responses.any(axis=1).sum(axis=1) < branches.shape[0]).any():
        raise RunError("a pattern passes fewer channels than there are branches; leave it out")
    return np.asarray(responses / np.sqrt(np.mean(np.abs(responses[responses != 0]) ** 2)))


def measure_branch_noise(branches: Branches) -> Floats:
    """What a programmable mixer's branches add after the mixing."""
    silence = _covariance(branches, np.zeros(branches.shape, np.complex128))
    return np.array(silence.diagonal().real, np.float64)


def measure_noise(branches: Branches, responses: Complexes) -> tuple[Floats, Floats]:
    """The noise of each channel, or one figure for all; and of each branch."""
    count, channels = branches.shape
    if not branches.mixer.patterns:
        own = measure_branch_noise(branches)
        heard = [np.trace(_covariance(branches, branches.alone(i))).real for i in range(channels)]
        return (np.array(heard) - own.sum()) / (np.abs(responses[0]) ** 2).sum(axis=0), own
    measured = np.array([_covariance(branches, p) for p in range(len(responses))])
    terms = [responses @ responses.conj().transpose(0, 2, 1)]
    terms += [np.broadcast_to(np.diag(row), measured.shape) for row in np.eye(count)]
    design = np.array(terms, np.complex128).reshape(len(terms), -1).view(np.float64)
    unit = np.abs(measured).max()
    fit = nnls(design.T, measured.ravel().view(np.float64) / unit)[0] * unit
    return fit[:1], fit[1:]
