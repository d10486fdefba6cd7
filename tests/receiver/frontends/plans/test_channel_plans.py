import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from receiver import InputError, Settings
from receiver.cli.run import run as run_command
from receiver.frontends.plans.channels import ChannelPlan
from tests.support import RECORDINGS, noise, receive, tone

RATE_HZ, CENTER_HZ, LENGTH = 2e6, 868e6, 400_000
WHOLE = "867.05M:868.95M:100k"


def centers_mhz(**options):
    return [round(hz / 1e6, 6) for hz in ChannelPlan.of(Settings(**options)).centers_hz]


def test_ranges_are_sorted_and_cut_into_channels():
    assert centers_mhz(band="868M:868.25M:100k, 433 MHz:433.05 MHz:25 kHz") == [
        *(433.0125, 433.0375),
        *(868.05, 868.15, 868.25),
    ]


@pytest.mark.parametrize(
    ("preset", "count", "members"),
    [
        ("srd868", 70, [863.05, 869.95]),
        ("PMR446", 16, [446.00625, 446.19375]),
        ("zigbee", 16, [2405, 2480]),
        ("ble", 40, [2402, 2426, 2480]),
        ("fm", 206, [87.5, 108]),
        ("fm-us", 100, [88.1, 107.9]),
        ("airband", 760, [118, 121.5, 136.975]),
        ("2m", 161, [144, 145.5, 146]),
        ("ism433", 29, [433.92]),
        ("ism915", 130, [902.3]),
    ],
)
def test_presets_hold_the_well_known_channels(preset, count, members):
    centers = centers_mhz(band=preset)
    assert len(centers) == count
    assert set(members) <= set(centers)


def test_ignored_channels_are_left_out(caplog):
    ignore = ["1.15M", "1.3M:1.5M", "1.7M,9M"]
    assert centers_mhz(band="1M:2M:100k", ignore=ignore) == [1.05, 1.25, 1.55, 1.85, 1.95]
    assert "9 MHz is in no channel" in caplog.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"band": "863M:870M"}, "LO:HI:WIDTH"),
        ({"band": "863M-870M"}, "LO:HI:WIDTH"),
        ({"band": "srd686"}, "did you mean srd868"),
        ({"band": "870M:863M:100k"}, "lower frequency first"),
        ({"band": "863:870M:100k"}, "unit on each"),
        ({"band": "863:870:100k"}, "each with a unit"),
        ({"band": "1M:1G:1"}, "over the limit"),
        ({"band": "srd868,869M:871M:1M"}, "overlap at 869 MHz"),
        ({"band": "srd868", "channels": 64}, "gives 70 channels"),
        ({"band": "srd868", "ignore": "800M:900M"}, "leaves no channel"),
        ({"ignore": "868M"}, "--band"),
    ],
)
def test_a_bad_plan_names_its_fault(options, cause):
    with pytest.raises(InputError, match=cause):
        receive(slots=1, **options)


def test_repeated_flags_add_up_and_load_again(tmp_path):
    sources = ["soapy:driver=a,serial=1", "soapy:driver=a,serial=2"]
    flags = [*(f"--source={s}" for s in sources), "--band=fm", "--band=2m", "--print-config"]
    (tmp_path / "a.toml").write_bytes(CliRunner().invoke(run_command, flags).stdout_bytes)
    loaded = Settings.load(tmp_path / "a.toml")
    assert loaded == Settings(source=sources, band="fm,2m")
    assert (loaded.sources, loaded.channels_given) == (sources, False)


@settings(max_examples=100, deadline=None)
@given(
    st.lists(st.tuples(st.floats(0, 2e6), st.floats(5e3, 1.5e6), st.integers(1, 30)), min_size=1)
)
def test_the_tunings_see_every_channel_clear_of_skirts_and_spike(parts):
    edges, low_hz = [], 1e8
    for gap_hz, width_hz, count in parts[:4]:
        edges.append(low_hz + gap_hz + width_hz * np.arange(count + 1))
        low_hz = edges[-1][-1]
    plan = ChannelPlan(
        *(np.concatenate([e[s] for e in edges]) for s in (slice(-1), slice(1, None)))
    )
    seen = set()
    for center_hz, (start, hole, resume, end) in zip(*plan.tunings(2e6, 8e3), strict=True):
        for c in (*range(start, hole), *range(resume, end)):
            low_hz, high_hz = plan.low_hz[c] - center_hz, plan.high_hz[c] - center_hz
            assert -750_001 <= low_hz < high_hz <= 750_001
            assert low_hz > 7999 or high_hz < -7999 or high_hz - low_hz > 741_999
            seen.add(c)
    assert seen == set(range(len(plan)))


def shares(folder, iq, **options):
    """How often each channel, by its centre in MHz, was idle and busy."""
    iq.astype(np.complex64).tofile(folder / "a.cf32")
    options = {"band": WHOLE, "rate": RATE_HZ, "center": CENTER_HZ} | options
    decisions, receiver = receive(source=folder / "a.cf32", **options)
    return {
        round(hz / 1e6, 4): tuple(np.mean([(c in d.idle, c in d.busy) for d in decisions], axis=0))
        for c, hz in enumerate(receiver.run.frequencies_hz)
    }, decisions


def carrier(hz, snr_db):
    """Over the noise of 100 kHz, where the whole band's is 1."""
    return tone(LENGTH, (hz - CENTER_HZ) / RATE_HZ) * (10 ** (snr_db / 10) * 1e5 / RATE_HZ) ** 0.5


@pytest.fixture
def hiss():
    return noise(np.random.default_rng(1), LENGTH)


@pytest.mark.parametrize("hz", [868.2501e6, 868.2535e6, 868.3e6, 868.3216e6, 868.3499e6])
@pytest.mark.parametrize("snapshots", [None, 128])
def test_the_weakest_signal_is_never_idle_anywhere_in_its_channel(tmp_path, hiss, hz, snapshots):
    calls, _ = shares(tmp_path, hiss + carrier(hz, 0), snapshots=snapshots)
    assert calls[868.3][0] <= (0.01 if snapshots else 0)
    assert calls[868.3][1] > 0.8
    assert min(calls[mhz][0] for mhz in (867.5, 868.0, 868.1, 868.5)) > 0.8


def test_levels_are_those_of_each_channels_width(tmp_path, hiss):
    band = "867.3M:867.35M:25k,868.2M:868.6M:200k"
    _, decisions = shares(tmp_path, hiss + carrier(868.5e6, 30), band=band)
    noise_db = 10 * np.log10(np.array([25e3, 25e3, 2e5, 2e5]) / RATE_HZ)
    assert decisions[-1].noise_db == pytest.approx(noise_db, abs=0.7)
    assert decisions[-1].power_db[3] == pytest.approx(30 - 13, abs=0.7)


def test_a_lone_channel_that_is_always_busy_does_not_pass_for_noise(tmp_path, hiss):
    calls, _ = shares(tmp_path, hiss + carrier(868.3e6, 3), band="868.25M:868.35M:100k")
    assert calls == {868.3: (0, 1)}


def test_the_spike_is_unknown_until_a_signal_shows_beside_or_above_it(tmp_path, hiss):
    spiked = hiss + carrier(CENTER_HZ, 20)
    calls, _ = shares(tmp_path, spiked)
    assert calls[868.0] == (0, 0)
    assert min(calls[867.9][0], calls[868.1][0]) > 0.9
    assert shares(tmp_path, spiked + carrier(868.03e6, 3))[0][868.0] == (
        0,
        pytest.approx(1, abs=0.03),
    )
    burst = carrier(868.001e6, 30) * (np.arange(LENGTH) > LENGTH / 2)
    assert shares(tmp_path, spiked + burst)[0][868.0] == pytest.approx((0, 0.5), abs=0.1)
    assert shares(tmp_path, hiss + carrier(CENTER_HZ, 0))[0][868.0][0] == 0


# Skirts that level out look like a signal that fills the passband, unless the floor is given.
@pytest.mark.parametrize(
    ("converter_db", "floor"), [(-40, None), (-20, None), (-10, -12.6), (-3, -11.3)]
)
def test_a_skirt_is_not_busy_and_what_it_hides_is_not_idle(tmp_path, hiss, converter_db, floor):
    response = 1 / np.sqrt(1 + (np.fft.fftfreq(LENGTH) / 0.39) ** 30)
    converter = noise(np.random.default_rng(2), LENGTH) * 10 ** (converter_db / 20)
    calls, _ = shares(
        tmp_path, np.fft.ifft(np.fft.fft(hiss) * response) + converter, noise_floor=floor
    )
    assert max(busy for _, busy in calls.values()) < 0.1
    assert min(calls[867.3][0], calls[868.7][0]) > 0.9
    air = hiss + carrier(868.94e6, 6) + carrier(867.152e6, 6)
    calls, _ = shares(
        tmp_path, np.fft.ifft(np.fft.fft(air) * response) + converter, noise_floor=floor
    )
    assert calls[868.9][0] == calls[867.2][0] == 0


def test_with_a_measured_floor_a_full_band_is_busy(tmp_path, hiss):
    assert set(shares(tmp_path, 2 * hiss, noise_floor=-13)[0].values()) == {(0, 1)}
    assert shares(tmp_path, hiss, noise_floor=-13)[0][868.3] == pytest.approx((1, 0), abs=0.08)


def test_a_plan_is_cut_to_what_a_recording_holds(tmp_path, hiss, caplog):
    assert len(shares(tmp_path, hiss, band="srd868")[0]) == 20
    assert "50 channels of --band are left out" in caplog.text
    with pytest.raises(InputError, match="covers 867 to 869 MHz"):
        shares(tmp_path, hiss, band="fm")


def test_a_surveys_bins_are_grouped_into_the_plan(tmp_path):
    levels = ", ".join("-50" if i == 5 else "nan" if i == 9 else "-100" for i in range(10))
    lines = [f"2024-01-01, 00:00:0{s}, 868000000, 869000000, 100000, 9, {levels}" for s in range(3)]
    (tmp_path / "a.csv").write_text("\n".join(lines) + "\n")
    options = {"band": "868M:869M:200k", "ignore": "868.3M", "threshold": -80, "noiseless": True}
    decisions, receiver = receive(source=tmp_path / "a.csv", **options)
    assert receiver.run.frequencies_hz == [868.1e6, 868.5e6, 868.7e6, 868.9e6]
    assert (decisions[0].idle, decisions[0].busy) == ([0, 2], [1])


@pytest.mark.skipif(not RECORDINGS.exists(), reason="needs the shared data")
def test_a_real_meter_is_found_on_its_channel():
    path = RECORDINGS / "rtlsdr_868.625M_2M4_issue48.cu8"
    decisions, receiver = receive(source=path, rate="2.4M", center="868.625M", band="srd868")
    channel = receiver.run.frequencies_hz.index(868.95e6)
    assert np.mean([channel in d.idle for d in decisions if d.offset_s < 0.028]) > 0.8
    assert all(channel in d.busy for d in decisions if 0.030 < d.offset_s < 0.036)
