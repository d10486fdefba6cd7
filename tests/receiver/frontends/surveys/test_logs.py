"""Hops, sweeps, frequencies and dates of rtl_power's format."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from receiver import InputError, Settings
from receiver.frontends.surveys.replay import Replay
from tests.receiver.frontends.surveys.support import (
    BUSY,
    NAN,
    RESAVED,
    assert_reads,
    hop,
    log,
    occupancy,
    unknown,
)
from tests.support import receive


@pytest.mark.parametrize(
    "token", ["-1.#J", "nan", "-nan", "-inf", "inf", "-nan(ind)", "1.#QO", "#NAME?", "", "-999"]
)
def test_invalid_cells_are_never_idle(save, token):
    """Field fault 1."""
    path = save([hop(40 + t, 0, [0, 1, token, 1]) for t in range(10)])
    assert_reads(path, np.tile([0, 1, NAN, 1], (10, 1)))
    decisions, _ = receive(source=path)
    assert {channel for d in decisions for channel in d.idle} == {0}
    assert {channel for d in decisions for channel in d.busy} == {1, 3}


@pytest.mark.parametrize(("level", "samples"), [("-inf", "16"), ("nan", "0"), ("-120.00", "0")])
def test_failed_hops_are_unknown_and_leave_the_threshold_alone(save, level, samples):
    """Field fault 2."""
    lines = log()
    for i in (2, 3, 6, 7, 10, 11):
        lines[i] = hop(40 + i // 4, i % 4, [level] * 4).replace(", 16,", f", {samples},")
    assert_reads(save(lines), unknown(np.s_[:, 8:]))
    assert receive(source=save(lines))[0][0].noise_db[:8] == [-40.75] * 8


def test_frequencies_may_be_floats(save):
    """Field fault 3."""
    floats = save([re.sub(r"(\d{9}),", r"\1.0,", line) for line in log()], "b.csv")
    assert_reads(floats, BUSY)
    assert (
        receive(source=floats)[1].run.frequencies_hz
        == receive(source=save(log()))[1].run.frequencies_hz
    )


@pytest.mark.parametrize("time", [lambda s, p: 40, lambda s, p: f"40.{(4 * s + p) // 3}"])
def test_times_do_not_mark_sweeps(save, time):
    """Field fault 4."""
    assert_reads(save(log(time=time)), BUSY)


@pytest.mark.parametrize(
    "order",
    [
        (0, 2, 1, 3),
        (3, 2, 1, 0),
        (0, 0, 1, 2, 3),
        (0, 1, 2, 1, 3),
        (0, 1, 2, 3, 3),
        (0, 1, 2, 3, 1),
    ],
)
def test_hops_out_of_order_or_repeated(save, order):
    """Field fault 5."""
    assert_reads(save(log(order=order)), BUSY)


def test_a_repeated_hop_cannot_clear_a_bin(save):
    lines = log()
    lines.insert(1, hop(40, 0, [0, 0, 1, "nan"]))
    expected = unknown((0, 3))
    expected[0, 2] = 1
    assert_reads(save(lines), expected)


@pytest.mark.parametrize("time", [lambda s, p: 40, lambda s, p: 40 + s])
@pytest.mark.parametrize("dropped", [(5, 6), (4, 5), (6, 7), (4, 7), (1, 2), (3,), (8,)])
def test_a_short_sweep_shifts_nothing(save, dropped, time):
    """Field fault 6."""
    lines = [line for i, line in enumerate(log(time=time)) if i not in dropped]
    assert_reads(
        save(lines), unknown(*((i // 4, slice(i % 4 * 4, i % 4 * 4 + 4)) for i in dropped))
    )


def test_a_log_that_starts_in_mid_sweep(save):
    assert_reads(save(log()[2:]), unknown(np.s_[0, :8]))


@pytest.mark.parametrize("repeat", [False, True])
def test_a_last_line_cut_anywhere_gives_no_wrong_cell(save, repeat):
    """Field fault 6. Cutting 15.25 to 1 would make a busy bin idle."""
    busy = np.where(np.arange(16) > 11, 1, BUSY)
    text = "".join(log(busy, repeat=repeat)).replace("-10.25", "15.25").replace("-40.75", "3.75")
    for end in range(text.rindex("2001"), len(text)):
        found = occupancy(save(text[:end]), threshold=15.21)
        assert found.shape == busy.shape
        assert np.array_equal(found[:, :12], busy[:, :12])
        assert np.array_equal(found[~np.isnan(found)], busy[~np.isnan(found)])
    assert np.array_equal(found, busy)


@pytest.mark.parametrize("repeat", [False, True])
def test_bins_and_centres_are_exact(save, repeat):
    """Field fault 7."""
    run = receive(source=save(log(repeat=repeat)))[1].run
    assert run.frequencies_hz == [100_000_000 + 640_000 * i for i in range(16)]
    assert (run.channels, run.branches, run.rate_hz, run.center_hz) == (16, 16, 10.24e6, 104.8e6)


def test_a_rounded_step_and_a_gap_between_hops(save):
    """Field fault 7."""
    levels = ", ".join(f"-30.{i % 7}" for i in [*range(384), 383])
    lines = [
        f"2020-04-01, 20:15:40, {low}, {low + 2_000_000}, 5208.33, 384, {levels}\n"
        for low in (90_000_000, 95_000_000)
    ]
    centers_hz = Replay(Settings(source=save(lines))).channels.centers_hz
    expected = [low + i * 2e6 / 384 for low in (90e6, 95e6) for i in range(384)]
    assert centers_hz == pytest.approx(expected, abs=1e-3, rel=0)


@pytest.mark.parametrize(
    ("date", "time"),
    [
        ("13.09.2001", "13:46:"),
        ("9/13/2001", "13:46:"),
        ("13/09/01", "13:46:"),
        ("2001/09/13", "13:46:"),
    ],
)
def test_a_spreadsheets_dates(save, date, time):
    text = "".join(log()).replace("2001-09-09, 01:46:", f"{date},{time}")
    assert Replay(Settings(source=save(text))).start_time_ns == (10**9 + 108 * 3600) * 10**9


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.data())
def test_any_occupancy_comes_back_from_a_log(tmp_path_factory, data):
    sweeps = data.draw(st.integers(1, 5))
    cells = data.draw(
        st.lists(st.sampled_from([0, 1, NAN]), min_size=16 * sweeps, max_size=16 * sweeps)
    )
    expected = np.array([0, *cells[1:]], float).reshape(sweeps, 16)
    order, shuffled = data.draw(st.permutations(range(4))), data.draw(st.booleans())
    repeat, lines = data.draw(st.booleans()), []
    for sweep, row in enumerate(expected):
        for number in data.draw(st.permutations(range(4))) if shuffled else order:
            bins = ["-1.#J" if np.isnan(cell) else cell for cell in row[4 * number :][:4]]
            lines.append(hop(40 + sweep, number, bins, repeat))
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(RESAVED[data.draw(st.sampled_from(list(RESAVED)))]("".join(lines)).encode())
    assert_reads(path, expected, threshold=-20)


@pytest.mark.parametrize("step", ["640000.00", "0.64"])
def test_a_log_in_megahertz_is_not_taken_for_a_table(save, step):
    text = re.sub(r"\d{9}", lambda hz: str(int(hz[0]) / 1e6), "".join(log()))
    with pytest.raises(InputError, match="use Hz"):
        occupancy(save(text.replace("640000.00", step)))
