import numpy as np
import pytest

from policy.belief import CERTAIN
from receiver.recovery.decision import Judge

ALL_SEEN = np.empty(0)


def calls(judge, channels, belief, log_ratio):
    return judge.calls(channels, belief, log_ratio, np.ones(len(channels)), ALL_SEEN)


def settled_judge():
    judge = Judge(0.01)
    calls(judge, np.arange(20), np.full(20, 0.95), np.full(20, -CERTAIN))
    judge.end_slot(overloaded=False)
    return judge


def test_a_confident_prior_alone_is_not_idle():
    belief, log_ratio = (
        np.array([0.9999, 0.9999, 0.5, 0.5, 1e-4]),
        np.array([0, -3, -3, CERTAIN, 0]),
    )
    _, idle, busy = calls(settled_judge(), np.arange(5), belief, log_ratio)
    assert (idle.tolist(), busy.tolist()) == ([1], [3])


def test_beliefs_that_a_slot_bears_out_follow_bayes_rule():
    log_ratio = np.array([np.log(4)] + [-CERTAIN] * 15)
    p_busy = calls(settled_judge(), np.arange(16), np.full(16, 0.8), log_ratio)[0]
    assert p_busy[0] == pytest.approx(0.5, abs=1e-3)


def test_a_band_that_has_filled_up_overrules_the_beliefs():
    judge, belief = settled_judge(), np.full(8, 0.98)
    log_ratio = np.array([-3] + [CERTAIN] * 7)
    assert not len(calls(judge, np.arange(8), belief, log_ratio)[1])
    judge.end_slot(overloaded=False)
    assert not len(calls(judge, np.arange(1), belief, log_ratio[:1])[1])
    assert len(calls(settled_judge(), np.arange(1), belief, log_ratio[:1])[1])


def test_no_evidence_makes_a_channel_idle_while_the_weakest_signal_may_be_there():
    belief, log_ratio, proven = np.full(2, 0.99), np.full(2, -CERTAIN), np.array([0.0, 1.0])
    _, idle, _ = settled_judge().calls(np.arange(2), belief, log_ratio, proven, ALL_SEEN)
    assert idle.tolist() == [1]
