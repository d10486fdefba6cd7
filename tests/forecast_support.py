"""Scores forecasts and grants against a trace. Arrays are slots by channels."""

import numpy as np

from channel_emulator.occupancy import Scene
from channel_emulator.world import World
from policy.belief import CERTAIN
from policy.forecast.forecaster import Forecaster
from policy.forecast.grants import Grants
from policy.learning import LearnedBelief
from tests.support import RECORDINGS

SURVEYS = RECORDINGS.with_name("surveys")


def world_of(kind, seed, channels=16, **scene):
    return World(Scene(channels, traffic=(kind,), **scene), True, 1.0, np.random.default_rng(seed))


def trace_of(kind, seed, slots, channels=16, **scene):
    world, busy = world_of(kind, seed, channels, **scene), np.zeros((slots, channels), bool)
    for row in busy:
        world.advance()
        row[world.truth] = True
    return busy


def cells(decisions, field):
    marked = np.zeros((len(decisions), len(decisions[0].belief)), bool)
    for row, decision in zip(marked, decisions, strict=True):
        row[list(getattr(decision, field))] = True
    return marked


def follow(busy, span=1, limit=0.01, seen=None, slot_s=0.01):
    """The beliefs after each slot, the cells granted, and the `Grants`.

    A slot in which nothing is `seen` is lost, and shows only as a gap in time.
    """
    grants = Grants(forecaster := Forecaster(busy.shape[1], slot_s), span, limit)
    seen = np.ones_like(busy) if seen is None else seen
    belief, granted = np.full(busy.shape, np.nan), np.zeros(busy.shape, bool)
    for slot in np.flatnonzero(seen.any(axis=1)):
        sensed = np.flatnonzero(seen[slot])
        grants.seek(float(slot))
        forecaster.update(sensed, np.where(busy[slot, sensed], CERTAIN, -CERTAIN))
        granted[slot, grants.grant(sensed[~busy[slot, sensed]])[0]] = True
        belief[slot] = forecaster.belief
    return belief, granted, grants


def chain_beliefs(busy):
    chains, everything, belief = LearnedBelief(busy.shape[1]), np.arange(busy.shape[1]), []
    for row in busy:
        chains.update(everything, np.where(row, CERTAIN, -CERTAIN))
        belief.append(chains.belief)
    return np.array(belief)


def log_loss_bits(belief, busy):
    """Over the second half."""
    half = len(busy) // 2
    return -np.log2(np.where(busy[half + 1 :], 1 - belief[half:-1], belief[half:-1])).mean()


def spoiled(busy, span):
    """Whether the channel is busy in the `span` after each slot, but for the last `span`."""
    so_far = busy.cumsum(axis=0)
    return so_far[span:] > so_far[:-span]


def grant_shares(granted, busy, span=1):
    """Over the second half: the share of free spans granted, and of grants that collided."""
    half = len(busy) // 2
    hit, granted = spoiled(busy, span)[half:], granted[half:-span]
    return (granted & ~hit).sum() / (~hit).sum(), (granted & hit).sum() / max(granted.sum(), 1)
