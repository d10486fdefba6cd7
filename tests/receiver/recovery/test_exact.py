import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policy.interfaces import Plan
from receiver import Status
from receiver.frontends.interfaces import BranchSamples, Measurement
from receiver.recovery.exact import ExactDecoder
from tests.support import noise


@settings(max_examples=400)
@given(st.integers(1, 6), st.integers(1, 12), st.integers(1, 8), st.integers(0, 2**32), st.data())
def test_it_is_exact_up_to_gamma_and_says_so_beyond(branches, extra, snapshots, seed, data):
    rng, size = np.random.default_rng(seed), branches + extra
    gamma = data.draw(st.integers(0, branches - 1))
    busy = rng.permutation(size) < data.draw(st.integers(0, branches + 1))
    signals = noise(rng, snapshots, size) * busy * 10 ** rng.uniform(0, 3, size)
    plan = Plan(np.arange(size), noise(rng, branches, size))
    measurement = Measurement(BranchSamples(signals @ plan.mixture.T, snapshots))

    recovery = ExactDecoder(size, branches, snapshots, gamma).decode(
        plan, measurement, np.ones(size), 0.0
    )

    if busy.sum() <= gamma:
        assert recovery.status is Status.OK
        assert (np.sign(recovery.evidence.log_ratio) == np.where(busy, 1, -1)).all()
        assert recovery.power == pytest.approx((np.abs(signals) ** 2).mean(axis=0), rel=1e-6)
    else:
        assert recovery.status is Status.OVERLOADED
        assert not recovery.evidence.log_ratio.any()
        assert recovery.power is None
