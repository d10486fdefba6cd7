"""The policies that choose where to dwell."""

from collections.abc import Sequence

import numpy as np

from policy.forecast.forecaster import Forecaster
from policy.interfaces import Floats, Indices, Outlook, Plan, Problem
from policy.windows import Windows

#: Unless told otherwise, a channel waits at most as long as this many sweeps would take.
WATCH_SWEEPS, MYOPIC_SWEEPS = 8, 32
# A move is paid for once, and a better window stays better for about this many slots.
_PAYBACK_SLOTS = 4
# Enough to settle a tie in favour of staying.
_INERTIA = 1e-6


def plan_for(windows: Windows, chosen: Sequence[int], held: Sequence[int] = ()) -> Plan:
    """A tuner keeps the window that it has `held`, if that is chosen again."""
    if held:
        fresh = (window for window in chosen if window not in held)
        chosen = [window if window in chosen else next(fresh) for window in held]
    channels = [windows.channels(window) for window in chosen]
    return Plan(np.unique(np.concatenate(channels)), windows=tuple(chosen))


def best_windows(
    windows: Windows, reward: Floats, chosen: Sequence[int] = (), held: Sequence[int] = ()
) -> list[int]:
    """Adds to `chosen` until each tuner has a window. Those in `held` need no retuning."""
    chosen, reward = list(chosen), reward.copy()
    for window in chosen:
        reward[windows.channels(window)] = 0
    while len(chosen) < windows.tuners:
        totals = windows.totals(reward)
        totals[list(held)] *= 1 + _INERTIA + windows.retune_slots / _PAYBACK_SLOTS
        totals[chosen] = -1
        chosen.append(int(totals.argmax()))
        reward[windows.channels(chosen[-1])] = 0
    return chosen


class Deadlines:
    """Sees that no channel goes more than `bound` slots from one visit to the next.

    The windows of the cover are served earliest deadline first, and as late as is safe. The run
    starts with one sweep, as the noise floor needs an observation of the whole band.
    """

    def __init__(self, windows: Windows, channels: int, bound: int) -> None:
        self._windows, self._bound = windows, bound
        members = [windows.channels(window) for window in windows.cover]
        self._members = np.concatenate(members)
        self._firsts = np.cumsum([0, *map(len, members[:-1])])
        #: How many slots after this one each channel can still wait.
        self._slack = np.full(channels, windows.sweep_slots - 1)

    def due(self) -> list[int]:
        """The windows that cannot be left to later slots."""
        slack = np.minimum.reduceat(self._slack[self._members], self._firsts)
        order = slack.argsort(kind="stable")
        excess = (np.arange(1, len(order) + 1) - self._windows.tuners * slack[order]).max()
        due: list[int] = self._windows.cover[
            order[: min(max(excess, 0), self._windows.tuners)]
        ].tolist()
        return due

    def end_slot(self, sensed: Indices) -> None:
        self._slack[sensed] = self._bound
        self._slack -= 1


class _Hopper:
    def __init__(self, problem: Problem) -> None:
        self.tracker = Forecaster(problem.channels, problem.slot_s)
        # Without a tuner to move, each branch is a window of one channel.
        self._windows = problem.windows or Windows.adjacent(problem.channels, 1, problem.branches)
        self._rng = problem.rng


class _Seeker(_Hopper):
    """Dwells on the windows with the highest reward, when no other is due."""

    _sweeps: int

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        bound = problem.revisit_slots or self._sweeps * self._windows.sweep_slots
        self._deadlines = Deadlines(self._windows, problem.channels, bound)
        self._last = Plan(np.empty(0, np.int64))
        self._has_data = np.ones(problem.channels)

    def _reward(self, belief: Floats) -> Floats:
        raise NotImplementedError

    def plan(self, outlook: Outlook) -> Plan:
        windows = self._windows
        if windows.tuners == len(windows.bounds):
            if not self._last.windows:
                self._last = plan_for(windows, range(windows.tuners))
            return self._last
        if outlook.sensed is not None:
            self._deadlines.end_slot(outlook.sensed)
            self._has_data[outlook.sensed] = 1
        if outlook.missing is not None:
            self._has_data[outlook.missing] = 0
        belief = outlook.belief
        if windows.retune_slots >= 0.5:
            # A tuner that moves arrives only after it has retuned.
            belief, held = self.tracker.ahead(windows.retune_slots), self._last.channels
            belief[held] = outlook.belief[held]
        reward = self._reward(belief) * self._has_data
        chosen = best_windows(windows, reward, self._deadlines.due(), self._last.windows)
        self._last = plan_for(windows, chosen, self._last.windows)
        return self._last


class Myopic(_Seeker):
    """Where idle channels are likeliest."""

    _sweeps = MYOPIC_SWEEPS

    def _reward(self, belief: Floats) -> Floats:
        return self.tracker.upper_index(belief)


class Watch(_Seeker):
    """Where busy channels are likeliest."""

    _sweeps = WATCH_SWEEPS

    def _reward(self, belief: Floats) -> Floats:
        return 1 - belief


class Sweep(_Hopper):
    """Each part of the band in turn."""

    _next = 0

    def plan(self, outlook: Outlook) -> Plan:
        windows = self._windows
        turns = self._next + np.arange(windows.tuners)
        self._next = (self._next + windows.tuners) % len(windows.cover)
        return plan_for(windows, windows.cover.take(turns, mode="wrap").tolist())


class Random(_Hopper):
    """Parts of the band drawn at random."""

    def plan(self, outlook: Outlook) -> Plan:
        windows = self._windows
        return plan_for(windows, self._rng.choice(windows.cover, windows.tuners, False).tolist())
