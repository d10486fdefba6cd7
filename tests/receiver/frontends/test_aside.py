"""A radio's other tunings show a signal that has filled its own from the start."""

import pytest

from receiver import Receiver, Status
from tests.support import receive
from tests.virtual_support import source

pytestmark = pytest.mark.usefixtures("virtual_radio")
# One transmitter, 2.8 MHz wide, over a tuning of 2 MHz.
FILLED = "spacing=4e6,start=100e6"


@pytest.mark.parametrize("options", [{}, {"band": "99.3M:100.7M:100k", "center": "100M"}])
@pytest.mark.parametrize("snr", [1, 100])
def test_a_featureless_signal_that_fills_the_tuning_is_never_idle(tmp_path, snr, options):
    decisions, _ = receive(source=source(tmp_path, FILLED, [[snr]]), slots=120, **options)
    assert not any(d.idle for d in decisions)
    assert decisions[-1].status is Status.RAISED_FLOOR
    assert len(decisions[-1].busy) >= len(decisions[-1].sensed) - 2


@pytest.mark.parametrize("radios", [1, 2])
def test_nor_is_one_that_fills_every_tuning_of_a_hopping_radio(tmp_path, radios):
    """The dwells are too short to show that the virtual signal repeats."""
    names = [source(tmp_path, f"spacing=11e6,start=100e6,seed={n}", [[10]]) for n in range(radios)]
    decisions, _ = receive(source=names, band="97M:103M:100k", snapshots=256, slots=60)
    assert not any(d.idle for d in decisions)
    assert decisions[-1].status is Status.RAISED_FLOOR


def test_its_recording_is_replayed_with_what_the_radio_saw_aside(tmp_path):
    name = source(tmp_path, FILLED, [[10]])
    live, receiver = receive(source=name, slots=90, record=tmp_path / "take")
    assert receiver.settings.reference_floor == pytest.approx([-40] * 64, abs=1)
    again = list(Receiver(source=tmp_path / "take", bind="none"))
    assert [(d.idle, d.busy) for d in again] == [(d.idle, d.busy) for d in live]


def test_an_empty_band_is_idle_within_a_second(tmp_path):
    decisions, _ = receive(source=source(tmp_path, FILLED, [[0]]), slots=90)
    first = next(d for d in decisions if d.idle)
    assert 0.5 <= first.offset_s < 0.55
    assert len(first.idle) > 50
