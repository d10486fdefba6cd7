import pytest

from receiver import Emission
from tests.fusion_support import EPOCH_NS, decide, describe


def log(name, *reports, slots=60, **levels):
    """Each report is its start and end in seconds, its centre in kHz, and other fields."""
    run = describe(name, 16, 0.1)
    timed = [((slot + 1) / 10, decide(run, slot, **levels)) for slot in range(slots)]
    for number, (start_s, end_s, khz, fields) in enumerate(reports):
        usual = {
            "version": 1, "run": name, "id": number, "final": True, "slot": 0, "sequence": 0,
            "time_ns": EPOCH_NS + round(start_s * 1e9), "offset_s": start_s, "clipped": False,
            "duration_s": end_s - start_s, "seen_s": end_s - start_s, "bandwidth_hz": 500.0,
            "center_hz": 100e6 + khz * 1e3, "first_channel": int(khz), "last_channel": int(khz),
            "power_db": -30.0, "snr_db": 10.0,
        }  # fmt: skip
        timed.append((end_s + 0.15, Emission(**usual | fields)))
    return [run, *(message for _, message in sorted(timed, key=lambda pair: pair[0]))]


def spans(emissions):
    return [
        (e.offset_s, pytest.approx(e.offset_s + e.duration_s), e.first_channel) for e in emissions
    ]


def test_one_transmission_is_one_emission_with_the_best_receivers_levels(fuse):
    first = log("a", (0.5, 0.8, 3.5, {}), (2.0, 2.1, 9.5, {}))
    second = log("b", (0.4, 0.7, 3.6, {"snr_db": 25.0}), (0.5, 0.8, 4.5, {}), (2.2, 2.3, 9.5, {}))
    emissions = fuse(first, second).of(Emission)
    assert spans(emissions) == [(0.4, 0.8, 3), (0.5, 0.8, 4), (2.0, 2.1, 9), (2.2, 2.3, 9)]
    assert (emissions[0].snr_db, emissions[0].center_hz) == (25, 100.0036e6)
    assert len({emission.id for emission in emissions}) == 4


def test_an_emissions_power_is_on_the_scale_of_the_fused_floor(fuse):
    amplified = {"noise_db": [-10.56] * 16, "power_db": [-10.0] * 16}
    second = log("b", (2.0, 2.1, 9.5, {"power_db": 10.0}), **amplified)
    emissions = fuse(log("a", (0.5, 0.8, 3.5, {})), second).of(Emission)
    assert [emission.power_db for emission in emissions] == [-30, -30]


def test_the_fragments_that_one_hears_of_a_long_signal_are_part_of_it(fuse):
    lasting = [(0.0, end_s, 3.5, {"id": 0, "final": end_s > 4}) for end_s in (1.1, 2.2, 3.3, 4.1)]
    fragments = [(start_s, start_s + 0.1, 3.5, {}) for start_s in (0.1, 0.5, 1.5, 3.9)]
    emissions = fuse(log("a", *lasting), log("b", *fragments)).of(Emission)
    assert {emission.id for emission in emissions} == {0}
    assert [emission.final for emission in emissions] == [False, False, False, True]
    assert spans(emissions)[-1] == (0.0, 4.1, 3)


def test_an_emission_ends_when_its_receiver_dies(fuse):
    dying = log("a", (0.0, 1.1, 3.5, {"final": False}), slots=14)
    emissions = fuse(dying, log("b")).of(Emission)
    assert [emission.final for emission in emissions] == [False, True]
    assert emissions[-1].slot < 59


def test_a_narrow_signal_under_a_wide_one_is_its_own(fuse):
    wide = {"bandwidth_hz": 9e3, "first_channel": 2, "last_channel": 10}
    assert len(fuse(log("a", (1, 2, 6.5, wide)), log("b", (1, 2, 6.5, {}))).of(Emission)) == 2
