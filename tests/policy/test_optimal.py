import numpy as np
import pytest

from policy.optimal import DynamicProgram
from tests.reference import OPTIMAL_VALUE


@pytest.mark.parametrize(("p00", "p10", "channels", "branches", "gamma"), OPTIMAL_VALUE)
def test_the_dynamic_program_matches_the_reference(p00, p10, channels, branches, gamma):
    start = np.full(channels, p10 / (1 - p00 + p10))
    values = [
        DynamicProgram(p00, p10, branches, gamma, myopic).value(start, 5)
        for myopic in (False, True)
    ]
    assert values == pytest.approx(OPTIMAL_VALUE[p00, p10, channels, branches, gamma], abs=1e-6)
