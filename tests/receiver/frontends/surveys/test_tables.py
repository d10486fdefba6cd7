"""Headings, labels and odd columns of tables."""

import numpy as np
import pytest

from tests.receiver.frontends.surveys.support import (
    MATRIX,
    NAN,
    assert_reads,
)
from tests.support import receive

IN_MATRIX = np.tile([[0.0, 1, 0, 0], [1, 0, 0, 0]], (6, 1))


@pytest.mark.parametrize(
    "heading",
    [",0,1,2", "time,88.0,88.1,88.2", "t,88000000,88100000,88200000", "slot,a,b,c", "a,b,c"],
)
def test_headings_and_labels_are_not_levels(save, heading):
    path = save(f"{heading}\n0,-90,-50,-90\n1,-50,-90,-90\n2,-90,-90,-90\n3,-90,-90,-90\n")
    assert_reads(path, np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, 0], [0, 0, 0]]))


def test_a_table_with_times_units_and_remarks(save, caplog):
    text = "when,a,b,remark\n-,dB,dB,-\n"
    text += "2001-09-09T03:46:40+02:00,-90,-50,rain\n2001-09-09T01:46:42.5Z,-50,-90,sun\n"
    decisions, _ = receive(source=save(text))
    assert [(d.time_ns - 10**18, d.busy) for d in decisions] == [(0, [1]), (2_500_000_000, [0])]
    assert "'remark' is not taken" in caplog.text


def test_a_first_sweep_that_is_mostly_empty_is_no_title(save):
    path = save("Gain,20,\n,,1\n1,0,0\n1,1,1\n")
    assert_reads(path, np.array([[NAN, NAN, 1], [1, 0, 0], [1, 1, 1]]), idle_value=0)


@pytest.mark.parametrize(
    "heading", ["36,40,44,149", "88.1,90.5,101.3,104", "4,3,2,1", "-75,-25,25,75"]
)
def test_a_heading_of_any_channel_numbers_is_no_sweep(save, heading):
    assert_reads(save(f"{heading}\n{MATRIX}"), IN_MATRIX)


def test_a_first_sweep_whose_levels_rise_is_no_heading(save):
    assert_reads(save(f"-90,-60,-30,0\n{MATRIX}"), np.r_[[[0, 1, 1, 1]], IN_MATRIX])


@pytest.mark.parametrize(
    ("form", "sweeps", "column"),
    [("{n},{row}", 3, 1), ("{half},{row}", 12, 1), ("{row},{n}", 12, 5), (",{row}", 12, 1)],
)
def test_a_column_without_a_name_is_left_out_with_a_word(save, caplog, form, sweeps, column):
    lines = enumerate(MATRIX.splitlines()[:sweeps])
    path = save([form.format(n=n, half=n // 2, row=row) + "\n" for n, row in lines])
    assert_reads(path, IN_MATRIX[:sweeps])
    assert f"column {column} is not taken" in caplog.text


def test_a_whole_level_that_lost_a_digit_is_not_idle(save, caplog):
    assert_reads(save("9,12,45\n11,9,4"), np.array([[0, 0, 1], [0, 0, NAN]]), threshold=30)
    assert "cut off in line 2" in caplog.text
