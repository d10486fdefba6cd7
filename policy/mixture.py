"""Mixing matrices: K branches by L channels, complex, with columns of about unit norm."""

import functools

import numpy as np

from policy.interfaces import Complexes, Floats

# One for each size that a run mixes by default.
_CACHED_FRAMES = 256
# A large frame gets fewer rounds, so that designing it never holds a slot up for long.
_MOST_ROUNDS, _MOST_PRODUCTS = 60, 2_000_000
#: About what designing a frame of a few branches takes.
DESIGN_S = 0.005
# The rows of all the frames that are designed ahead, which keeps that to half a second.
_DESIGNED_ROWS = 1024
# With these the descent settles within those rounds.
_STEP, _MOMENTUM = 0.3, 0.75


def random_mixture(branches: int, size: int, rng: np.random.Generator) -> Complexes:
    """Gaussian entries, so that any K columns are independent with probability 1."""
    parts: Floats = rng.normal(0, (2 * branches) ** -0.5, (branches, 2 * size))
    return parts.view(np.complex128)


def _unit(frame: Complexes) -> Complexes:
    return np.asarray(frame / np.sqrt((frame * frame.conj()).real.sum(axis=0)))


@functools.lru_cache(_CACHED_FRAMES)
def spread_frame(branches: int, size: int) -> Complexes:
    """A nearly tight frame of low coherence. Its first columns are the furthest apart.

    Descent on the sum of |b_i^H b_j|^4 evens out the columns' outer products, which are what a
    covariance tells apart.
    """
    frame = _unit(random_mixture(branches, size, np.random.default_rng(size)))
    if branches == 1:
        return frame
    velocity = np.zeros_like(frame)
    for _ in range(min(_MOST_ROUNDS, _MOST_PRODUCTS // (branches * size**2))):
        gram = frame.conj().T @ frame
        np.fill_diagonal(gram, 0)
        push = frame @ (gram * (gram * gram.conj()).real)
        push -= frame * (frame.conj() * push).real.sum(axis=0)
        velocity = _MOMENTUM * velocity - _STEP * min(1, branches**2 / size) * push
        frame = _unit(frame + velocity)
    # Orthogonal rows spread the noise evenly, so each channel keeps K / L of its SNR.
    for _ in range(3):
        frame = _unit(np.linalg.solve(np.linalg.cholesky(frame @ frame.conj().T), frame))

    rest = frame.copy()
    for place in range(min(branches, size)):
        furthest = place + np.linalg.norm(rest[:, place:], axis=0).argmax()
        for columns in (frame, rest):
            columns[:, [place, furthest]] = columns[:, [furthest, place]]
        direction = _unit(rest[:, place, None])
        rest -= direction @ (direction.conj().T @ rest)
    return frame


def design_frames(branches: int, largest: int) -> None:
    """Design now what would otherwise hold up the first slot of each size, smallest first."""
    for size in range(branches + 1, largest + 1)[: _DESIGNED_ROWS // max(branches, 8)]:
        spread_frame(branches, size)


def spread_mixture(branches: int, load: Floats, rng: np.random.Generator) -> Complexes:
    """The channels with the most `load` are kept furthest apart.

    The assignment is partly random, so that no two channels stay hard to tell apart.
    """
    mixture = np.empty((branches, len(load)), np.complex128)
    order = (load * (-1 - rng.random(len(load)))).argsort(kind="stable")
    mixture[:, order] = spread_frame(branches, len(load))
    return mixture
