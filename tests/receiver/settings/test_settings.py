import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from receiver import InputError, Settings
from receiver.settings import OPTIONS
from receiver.settings.option import flag
from tests.support import mabcss, receive


@pytest.mark.parametrize(
    ("typed", "hz"),
    [
        ("433.92M", 433.92e6),
        ("433.92 MHz", 433.92e6),
        ("2.4ghz", 2.4e9),
        ("20mhz", 20e6),
        ("250k", 250e3),
        ("250K", 250e3),
        ("2e6", 2e6),
        (" 2.048 MS/s ", 2.048e6),
        ("1_000_000Hz", 1e6),
        (2_400_000, 2.4e6),
    ],
)
def test_frequencies_read_as_people_type_them(typed, hz):
    assert Settings(rate=typed).rate == hz


@pytest.mark.parametrize(
    "typed", ["2,4M", "2.4 parsec", "nan", "inf", "-1M", "0", "1e999", "1e3k", "", True]
)
def test_doubtful_frequencies_are_refused(typed):
    with pytest.raises(InputError, match="--rate"):
        Settings(rate=typed)


@pytest.mark.parametrize(
    ("typed", "seconds"), [("1ms", 1e-3), ("500 us", 5e-4), ("2s", 2), (0.01, 0.01)]
)
def test_durations(typed, seconds):
    assert Settings(slot_time=typed).slot_time == seconds


def test_slot_time_sets_the_snapshots_where_the_rate_is_known():
    assert receive(rate="1.28M", slot_time="10ms", slots=1)[1].run.snapshots == 200
    run = receive(slot_time="1ms", slots=1)[1].run
    assert (run.snapshots, run.slot_s) == (1024, pytest.approx(0.001))


def test_the_defaults_are_those_of_the_contract():
    _, receiver = receive(slots=1)
    run, chosen = receiver.run, receiver.settings
    assert (run.channels, run.branches, run.snapshots, run.slot_s) == (64, 8, 1024, 0.01)
    assert (chosen.p00, chosen.p10, chosen.snr, chosen.policy) == (
        (0.9,),
        (0.4,),
        (5, 20),
        "myopic",
    )


@settings(max_examples=500)
@given(
    st.sampled_from(list(OPTIONS)),
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | st.text("0123456789.:,e-km")
    | st.lists(st.floats()),
)
def test_any_value_is_either_refused_or_stable(name, value):
    try:
        accepted = Settings(**{name: value})
    except InputError:
        return
    assert Settings(**vars(accepted)) == accepted


def test_help_lists_every_option():
    listed = re.findall(r"^  (--[\w-]+)", mabcss("run", "--help").stdout, re.MULTILINE)
    assert [name for name in OPTIONS if flag(name) not in listed] == []


def test_a_mixed_dwell_too_large_to_hold_is_refused():
    with pytest.raises(InputError, match="limit of 8,388,608"):
        receive(branches=9, snapshots=2**20, slots=1)
