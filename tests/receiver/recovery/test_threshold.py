import numpy as np
import pytest

from receiver import InputError, Receiver
from tests.support import noise, receive, receive_iq, tone

LENGTH = 16 * 128 * 40


@pytest.fixture
def iq(rng):
    """A channel's noise is at -52 dBFS, channel 12 at -40 and channel 4 at -30."""
    return (noise(rng, LENGTH) + tone(LENGTH, 0.25) + 10**0.5 * tone(LENGTH, -0.25)) / 100


@pytest.mark.parametrize("offset_db", [0, -47.5])
@pytest.mark.parametrize(("threshold_db", "busy"), [(-45, [4, 12]), (-35, [4]), (-25, [])])
def test_on_iq_a_channel_is_busy_above_it_and_idle_below(
    tmp_path, iq, threshold_db, busy, offset_db
):
    options = {"threshold": f"{threshold_db + offset_db} dBm", "level_offset": offset_db}
    for decision in receive_iq(tmp_path, iq, **options):
        assert (decision.busy, len(decision.idle)) == (busy, 16 - len(busy))
        assert decision.power_db[4] == pytest.approx(-30 + offset_db, abs=0.3)


def test_it_holds_under_a_raised_floor_and_in_a_replay(tmp_path, iq):
    iq[LENGTH // 2 :] *= 3
    options = {"as_live": True, "rate": "10k", "threshold": -25, "record": tmp_path / "take"}
    last = receive_iq(tmp_path, iq, **options)[-1]
    assert (last.busy, len(last.idle), last.status) == ([4], 15, "ok")
    assert list(Receiver(source=tmp_path / "take", bind="none"))[-1].idle == last.idle


def test_an_offset_moves_the_levels_and_a_given_floor_but_no_call(tmp_path, iq):
    plain = receive_iq(tmp_path, iq, noise_floor=-52)
    moved = receive_iq(tmp_path, iq, noise_floor=-92, level_offset=-40)
    assert [(d.idle, d.busy) for d in moved] == [(d.idle, d.busy) for d in plain]
    assert np.add(moved[-1].noise_db, 40) == pytest.approx(plain[-1].noise_db, abs=0.011)


def test_a_surveys_threshold_is_on_the_scale_of_its_offset(tmp_path):
    (path := tmp_path / "a.csv").write_text("-30.1,-20.3,-10.5\n" * 3)
    first, *_ = receive(source=path, level_offset=-60, threshold=-80.3)[0]
    assert (first.power_db, first.busy) == ([-90.1, -80.3, -70.5], [2])


def test_it_is_refused_where_no_level_is_measured(tmp_path, iq):
    with pytest.raises(InputError, match="measured levels"):
        receive(threshold=3)
    with pytest.raises(InputError, match="its own level"):
        receive_iq(tmp_path, iq, threshold=-40, branches=4)
