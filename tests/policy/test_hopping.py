import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policy.hopping import Myopic, Random, Sweep, Watch, best_windows, plan_for
from policy.interfaces import Outlook, Problem
from policy.windows import Windows


def plans(kind, windows, beliefs, bound=None):
    rng = np.random.default_rng(0)
    channels = beliefs.shape[1]
    policy = kind(Problem(channels, windows.widest, None, 0, None, rng, 1, 0, windows, bound))
    sensed = None
    for belief in beliefs:
        plan = policy.plan(Outlook(belief, np.empty(0, np.int64), sensed=sensed))
        sensed = plan.channels
        yield plan


def longest_gap(visits, channels):
    last, longest = np.full(channels, -1), 0
    for slot, plan in enumerate(visits):
        longest = max(longest, slot - last.min())
        last[plan.channels] = slot
    return longest


@settings(max_examples=60, deadline=None)
@given(st.integers(2, 30), st.integers(1, 9), st.integers(1, 3), st.integers(0, 12), st.booleans())
def test_no_channel_waits_longer_than_the_bound(channels, width, tuners, spare, fickle):
    windows = Windows.adjacent(channels, min(width, channels), tuners)
    bound = windows.sweep_slots + spare
    beliefs = np.random.default_rng(spare).random((3 * bound, channels))
    beliefs = beliefs if fickle else beliefs[[0] * len(beliefs)]
    for kind in (Watch, Myopic):
        assert longest_gap(plans(kind, windows, beliefs, bound), channels) <= bound
    assert longest_gap(plans(Sweep, windows, beliefs), channels) == windows.sweep_slots


@pytest.mark.parametrize(("kind", "favourite"), [(Watch, [5, 6, 7]), (Myopic, [14, 15, 16])])
def test_every_slot_that_the_bound_spares_goes_to_the_best_window(kind, favourite):
    belief = np.full(30, 0.5)
    belief[5:8], belief[14:17] = 0.01, 0.99
    visits = list(plans(kind, Windows.adjacent(30, 3), np.tile(belief, (200, 1)), bound=40))
    assert sum(plan.channels.tolist() == favourite for plan in visits) == 200 - 5 * 10


@pytest.mark.parametrize("kind", [Watch, Myopic, Sweep, Random])
def test_each_tuner_gets_a_window_of_its_own(kind):
    windows = Windows.adjacent(20, 4, tuners=3)
    for plan in plans(kind, windows, np.random.default_rng(1).random((40, 20))):
        assert len(set(plan.windows)) == 3
        assert set(plan.channels) == {w + i for w in plan.windows for i in range(4)}


def test_a_slow_tuner_moves_only_for_a_larger_gain():
    worth = np.array([1.0, 1.2, 0, 0])
    quick, slow = (Windows.adjacent(4, 1, retune_slots=cost) for cost in (0, 2))
    assert best_windows(quick, worth, held=[0]) == [1]
    assert best_windows(slow, worth, held=[0]) == [0]
    assert best_windows(slow, worth * [1, 2, 1, 1], held=[0]) == [1]


def test_a_tuner_is_not_moved_to_make_way_for_another():
    assert plan_for(Windows.adjacent(9, 1, 3), [7, 2, 4], held=(4, 5, 7)).windows == (4, 2, 7)
