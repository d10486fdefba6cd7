import numpy as np
import pytest

from policy.belief import CERTAIN
from receiver.recovery.decision import Judge

ALL_SEEN = np.empty(0)


def settled_judge():
    judge = Judge(0.01)
    judge.calls(np.arange(20), np.full(20, 0.95), np.full(20, -CERTAIN), ALL_SEEN)
    judge.end_slot(overloaded=False)
    return judge


def test_a_confident_prior_alone_is_not_idle():
    belief, log_ratio = (
        np.array([0.9999, 0.9999, 0.5, 0.5, 1e-4]),
        np.array([0, -3, -3, CERTAIN, 0]),
    )
    _, idle, busy = settled_judge().calls(np.arange(5), belief, log_ratio, ALL_SEEN)
    assert (idle.tolist(), busy.tolist()) == ([1], [3])


def test_beliefs_that_a_slot_bears_out_follow_bayes_rule():
    log_ratio = np.array([np.log(4)] + [-CERTAIN] * 15)
    p_busy = settled_judge().calls(np.arange(16), np.full(16, 0.8), log_ratio, ALL_SEEN)[0]
    assert p_busy[0] == pytest.approx(0.5, abs=1e-3)


def test_a_band_that_has_filled_up_overrules_the_beliefs():
    judge, belief = settled_judge(), np.full(8, 0.98)
    log_ratio = np.array([-3] + [CERTAIN] * 7)
    assert not len(judge.calls(np.arange(8), belief, log_ratio, ALL_SEEN)[1])
    judge.end_slot(overloaded=False)
    assert not len(judge.calls(np.arange(1), belief, log_ratio[:1], ALL_SEEN)[1])
    assert len(settled_judge().calls(np.arange(1), belief, log_ratio[:1], ALL_SEEN)[1])
