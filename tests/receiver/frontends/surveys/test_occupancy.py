"""From levels and bins to busy channels."""

import numpy as np
import pytest

from tests.receiver.frontends.surveys.support import (
    NAN,
    assert_reads,
    hop,
    log,
)
from tests.support import receive


def test_grouped_bins_are_busy_if_any_is_and_else_unknown_if_any_is(save):
    lines = [hop(40, 0, [0, 0, 0, 1]), hop(40, 1, ["nan", 1, "nan", 0])]
    assert_reads(save(lines), np.array([[0, 1, 1, NAN]]), channels=4)
    run = receive(source=save(lines), channels=2)[1].run
    assert run.frequencies_hz == [100_960_000, 103_520_000]


@pytest.mark.parametrize(("threshold", "margin_db"), [(None, 2.5), (-20, None)])
def test_the_run_states_what_decides(save, threshold, margin_db):
    run = receive(source=save(log()), threshold=threshold)[1].run
    assert (run.settings["threshold"], run.margin_db) == (threshold, margin_db)
