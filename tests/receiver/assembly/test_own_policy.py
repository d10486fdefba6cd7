import dataclasses
import re

import numpy as np
import pytest

from policy.interfaces import Plan
from policy.policies import KArm
from receiver import RunError
from tests.support import ROOT, mabcss, noise, receive


def planning(plan):
    return lambda problem: type("Fixed", (), {"plan": staticmethod(plan)})


def test_the_example_is_short_and_runs_in_both_commands(tmp_path):
    assert len((ROOT / "examples" / "own_policy.py").read_text().splitlines()) < 30
    options = ["--policy", "examples.own_policy:Budget", "--slots", 200]
    shown = mabcss(
        "run", *options, "--fast", "--bind", "none", "-q", "--seed", 0, cwd=ROOT, check=True
    ).stdout
    assert float(re.search(r"throughput +([\d.]+)", shown)[1]) > 15
    assert (
        "Budget"
        in mabcss(
            "compare", *options, "--trials", 2, "--out", tmp_path, cwd=ROOT, check=True
        ).stdout
    )


def test_a_mixture_follows_its_channels_in_any_order(rng):
    plan = Plan(np.array([5, 1, 7, 0, 3]), noise(rng, 4, 5))
    decisions, _ = receive(
        policy=planning(lambda outlook: plan), channels=8, branches=4, noiseless=True, slots=50
    )
    assert all(d.sensed == [0, 1, 3, 5, 7] for d in decisions)
    decoded = [d for d in decisions if d.status == "ok"]
    assert any(d.busy for d in decoded)
    assert all(d.busy == [c for c in d.sensed if c in d.truth] for d in decoded)


@pytest.mark.parametrize(
    "plan",
    [
        [],
        [0, 0],
        [-1],
        [64],
        [0.5],
        [[1]],
        None,
        [True],
        Plan(np.arange(9), np.ones((8, 9))),
        Plan(np.arange(9), np.eye(8, 9)),
        Plan(np.arange(9), np.eye(9)),
    ],
)
def test_an_impossible_plan_is_refused(plan):
    with pytest.raises(RunError, match="must plan"):
        receive(policy=planning(lambda outlook: plan), slots=1)


@pytest.mark.parametrize("decoder", ["exact", "omp", "music"])
def test_a_mixture_with_dependent_columns_gives_no_false_idle(rng, decoder):
    plan = Plan(np.arange(16), rng.choice([-1, 1], (4, 16)))
    options = {"channels": 16, "branches": 4, "noiseless": True, "slots": 250}
    _, receiver = receive(policy=planning(lambda outlook: plan), decoder=decoder, **options)
    score = receiver.summary.score
    assert score.throughput > 0
    assert score.false_idle_rate == 0


def test_a_policy_may_bring_its_own_tracker():
    assert receive(policy=KArm, slots=3)[1].summary.model.p00 == [0.9] * 64

    def broken(problem):
        policy = KArm(problem)
        policy.tracker.weigh = lambda belief, evidence: [0.0]
        return policy

    with pytest.raises(RunError, match="8 finite numbers"):
        receive(policy=broken, slots=3)


def test_a_policys_own_error_names_its_line():
    with pytest.raises(RunError, match=r"ZeroDivisionError at .*test_own_policy\.py:\d+"):
        receive(policy=planning(lambda outlook: 1 / 0), slots=1)


def test_a_policy_may_treat_its_outlook_as_a_dataclass():
    class Contrary:
        def __init__(self, problem):
            pass

        def plan(self, outlook):
            return [dataclasses.replace(outlook, belief=1 - outlook.belief).belief.argmax()]

    assert len(receive(policy=Contrary, slots=3, noiseless=True)[0]) == 3
