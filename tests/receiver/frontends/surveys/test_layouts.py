"""Each tool's layout, written here by the arithmetic of its maker's source, and its real files."""

import csv
import io
import re
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from receiver import InputError
from receiver.frontends.surveys import sweeps
from tests.receiver.frontends.surveys.support import NAN, RESAVED, log, read
from tests.support import RECORDINGS, receive, tone

SURVEYS = RECORDINGS.with_name("surveys")
LEVELS = np.random.default_rng(3).normal(-80, 5, (3, 32)).round(2)
START_NS = 10**18


def joined(*cells):
    return ", ".join(map(str, cells)) + "\n"


def spectrum_db(offset_hz, rate_hz, bins):
    """Of a tone, in the FFT's own order."""
    return (20 * np.log10(abs(np.fft.fft(tone(bins, offset_hz / rate_hz))) + 1e-3)).round(2)


def peak_hz(found):
    return found.centers_hz[found.values[0].argmax()]


@given(st.integers(3, 9), st.integers(0, 70), st.booleans())
def test_rtl_powers_tone_is_at_its_frequency(tmp_path_factory, exponent, percent, repeats):
    size, crop, rate_hz, tuned_hz = 2**exponent, percent / 100, 2_793_296, 433_920_000
    step_hz, cut = rate_hz / size, int(size * crop / 2)
    kept = np.fft.fftshift(spectrum_db(-step_hz, rate_hz, size))[cut : size - cut]
    half_hz = int(rate_hz * int(size * (1 - crop)) / size / 2)
    start = "2001-09-09", "01:46:40", tuned_hz - half_hz, tuned_hz + half_hz, f"{step_hz:.2f}", 16
    path = tmp_path_factory.getbasetemp() / "rtl_power.csv"
    path.write_text(joined(*start, *kept, *kept[-1:].repeat(repeats)))
    found = read(path)
    assert found.values.tolist() == [kept.tolist()]
    assert peak_hz(found) == pytest.approx(tuned_hz - step_hz, abs=0.1)


@pytest.mark.parametrize(("rate_hz", "bins"), [(2e6, 16), (2e6, 15), (5e6, 16), (5e6, 15)])
def test_soapy_powers_first_bin_is_centred_on_hz_low(save, rate_hz, bins):
    centers_hz = 102.5e6 + np.fft.fftshift(np.fft.fftfreq(bins, 1 / rate_hz))
    step_hz = centers_hz[1] - centers_hz[0]
    edges = centers_hz[0], centers_hz[-1] + step_hz, step_hz
    found = read(save(joined("2001-09-09", "01:46:40", *edges, 16384, *LEVELS[0, :bins])))
    assert found.centers_hz == pytest.approx(centers_hz, abs=1e-3, rel=0)


@pytest.mark.parametrize("size", [4, 20, 204])
def test_hackrf_sweeps_tone_is_at_its_frequency(save, size):
    """It tunes 7.5 MHz above Hz low."""
    offset_hz = np.fft.fftfreq(size, 1 / 20e6)[first := 1 + size * 5 // 8]
    kept = spectrum_db(offset_hz, 20e6, size)[first:][: size // 4]
    start = "2001-09-09", "01:46:40.5", 2400_000_000, 2405_000_000, f"{20e6 / size:.2f}", size
    assert peak_hz(read(save(joined(*start, *kept)))) == pytest.approx(2407.5e6 + offset_hz, abs=1)


def test_rtl_powers_only_bin_spans_its_hop(save):
    found = read(save("2001-09-09, 01:46:40, 24000000, 25000000, 1000000.00, 1, -17.4, -17.4\n"))
    assert (found.centers_hz.tolist(), found.values.tolist()) == ([24.5e6], [[-17.4]])


def test_a_band_keeps_its_top_channel(save):
    assert receive(source=save(log()), band="100M:110.24M:2.56M")[1].run.channels == 4


def test_a_model_with_bins_half_a_bin_higher_is_resumed(save, tmp_path):
    options = {"source": save(log()), "model": (model := tmp_path / "a.npz"), "noiseless": True}
    receive(**options)
    stored = dict(np.load(model))
    np.savez(model, **stored | {"frequencies_hz": 100.32e6 + 640e3 * np.arange(16)})
    assert len(receive(**options)[0]) == 3
    np.savez(model, **stored | {"frequencies_hz": 100.64e6 + 640e3 * np.arange(16)})
    with pytest.raises(InputError, match="another band"):
        receive(**options)


def limemon():
    """Tuned to 224 MHz at 16 MS/s, on 9 September."""
    rows = (joined("2001-8-9", "1:46:40", "232.000", "240.000", 0.5, 32, *row) for row in LEVELS)
    return "out/outRMS.csv\n" + "".join(rows)


def limescan():
    """Tuned to 800 and 816 MHz at 16 MS/s."""
    return "out/outRMS.csv\n" + "".join(
        joined("2001-8-9", f"1:46:{40 + t}", low, low + 16, 1000000.0, 16, *half)
        for t, row in enumerate(LEVELS)
        for low, half in zip((792.0, 808.0), row.reshape(2, 16), strict=True)
    )


def rf_explorer():
    title = "RF Explorer CSV data file: RFExplorer PC Client - Format v005\n"
    title += "Start Frequency: 431MHZ\nStep Frequency: 200KHZ\nTotal data entries: 3\n"
    names = (f"{431 + 0.2 * i:08.3f}" for i in range(32))
    rows = (joined(t, "2001-09-09", "01:46:40", f".{t}05", *row) for t, row in enumerate(LEVELS))
    text = title + joined("Sweep,Date,Time,Milliseconds", *names) + "".join(rows)
    return text.replace(", ", ",")


def trace(unit_hz=1e6, heading="", order=1):
    points = zip(470e6 + 25e3 * np.arange(32), LEVELS[0], strict=True)
    return heading + "".join([f"{hz / unit_hz:.12g},{level}\n" for hz, level in points][::order])


def rtl_power_fftw(second_hz=100.16e6):
    text = ""
    for t, row in enumerate(LEVELS):
        for first_hz, half in zip((100e6, second_hz), row.reshape(2, 16), strict=True):
            text += f"# rtl-power-fftw output\n# Acquisition start: 2001-09-09 01:46:4{t} UTC\n"
            text += "# Acquisition end: 2001-09-09 01:47:00 UTC\n#\n"
            text += "# frequency [Hz] power spectral density [dB/Hz]\n"
            text += "".join(f"{first_hz + 1e4 * i:.8e} {db}\n" for i, db in enumerate(half)) + "\n"
        text += "\n"
    return text


# The text, the first centre, a bin's width, and the sweeps' times in seconds.
LAYOUTS = {
    "LimeMon": (limemon(), 216e6, 500e3, [0, 0.0005, 0.001]),
    "LimeScan": (limescan(), 792e6, 1e6, [0, 1, 2]),
    "RF Explorer": (rf_explorer(), 431e6, 200e3, [0.005, 0.105, 0.205]),
    "trace in MHz": (trace(), 470e6, 25e3, [None]),
    "trace in Hz": (trace(1), 470e6, 25e3, [None]),
    "trace in kHz": (trace(1e3, "kHz,dBm\n"), 470e6, 25e3, [None]),
    "trace in GHz": (trace(1e9, "Freq[GHz],Level\n"), 470e6, 25e3, [None]),
    "rtl_power_fftw": (re.sub(r"(?<=e\+08) ", ",", rtl_power_fftw()), 100e6, 10e3, [0, 1, 2]),
}


@pytest.mark.parametrize("change", [None, *RESAVED])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_as_people_save_it(save, layout, change):
    text, first_hz, bin_hz, times_s = LAYOUTS[layout]
    found = read(save(RESAVED.get(change, str)(text)))
    np.testing.assert_array_equal(found.values, LEVELS[: len(times_s)])
    assert found.centers_hz == pytest.approx(first_hz + bin_hz * np.arange(32), abs=0.01, rel=0)
    assert found.bin_hz == pytest.approx(bin_hz)
    assert found.times_ns == [s if s is None else START_NS + round(s * 1e9) for s in times_s]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_decimal_commas_between_commas_are_refused(save, layout):
    with pytest.raises(InputError, match="use decimal points"):
        read(save(LAYOUTS[layout][0].replace(".", ",")))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_cut_anywhere_in_its_last_line_lowers_no_level(save, layout):
    text = LAYOUTS[layout][0].rstrip()
    for end in range(text.rindex("\n"), len(text)):
        values = read(save(text[:end])).values.ravel()
        known = np.flatnonzero(~np.isnan(values))
        assert len(known) >= 31
        assert (values[known[:-1]] == LEVELS.ravel()[known[:-1]]).all()
        assert values[known[-1]] >= LEVELS.ravel()[known[-1]]


def test_overlapping_blocks_and_one_that_is_cut_off(save):
    lines = rtl_power_fftw(second_hz=100.1e6).rstrip().splitlines(keepends=True)
    found = read(save(lines[:-3]))
    assert found.centers_hz.tolist() == [100e6 + 1e4 * i for i in [*range(16), *range(10, 26)]]
    np.testing.assert_array_equal(found.values.ravel(), [*LEVELS.ravel()[:-3], NAN, NAN, NAN])


def test_traces_may_fall_or_follow_each_other(save):
    found = read(save(trace(order=-1)))
    assert (found.centers_hz[0], found.values[0, 0]) == (470.775e6, LEVELS[0, -1])
    assert read(save(trace(heading="MHz,dB\n") * 3)).values.tolist() == [LEVELS[0].tolist()] * 3


def test_a_traces_level_that_may_have_lost_a_digit_is_unknown(save):
    np.testing.assert_array_equal(read(save("MHz,dB\n88.1,45\n88.2,4")).values, [[45, NAN]])


@pytest.mark.parametrize(("heading", "step"), [("", 1), ("time,rssi\n", 0.25), ("index,a\n", 25)])
def test_one_channel_with_its_times_is_no_trace(save, heading, step):
    text = heading + "".join(f"{step * i:g},{level}\n" for i, level in enumerate(LEVELS[0]))
    assert read(save(text)).values.tolist() == LEVELS[0][:, None].tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (trace(1e3), "add a heading"),
        (trace(1e9), "add a heading"),
        ("".join(f"{10**9 + i},-90\n" for i in range(20)), "add a heading"),
        (sorted(trace().splitlines(True), key=lambda line: line[-6:]), "out of order"),
        (trace().replace("\n", ",-99.5\n"), "line 1 is not a frequency and one level"),
        (trace().replace("470.1,", "470.1 MHz,"), "line 5 is not a frequency"),
        (trace() + trace().replace("470.1,", "470.11,"), "line 33 leaves the band"),
        (limemon().replace(" 32,", " 31,", 1), "line 2 is not a row of LimeMon"),
        (rf_explorer().partition("\n0,")[0] + "\n", "no line that is a sweep"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_what_is_ambiguous_is_refused_by_name(save, text, cause):
    with pytest.raises(InputError, match=cause):
        read(save(text))


def test_a_sweep_has_a_limit(save, monkeypatch):
    monkeypatch.setattr(sweeps, "MOST_BINS", 15)
    for text in (log(), trace()):
        with pytest.raises(InputError, match="limit of 15 bins"):
            read(save(text))


def real(name):
    if not (paths := list(SURVEYS.glob(f"{name}*"))):
        pytest.skip("needs the shared surveys")
    return paths[0]


# The shapes in the data's notes. The last number is the column of a row's first level.
REAL = {
    "real_data_trace": (5200, 16, 1),
    "rf0XX": (11423, 112, 6),
    "14M": (720, 2460, 6),
    "hackrf": (100, 612, 6),
    "test5": (6, 11456, 6),
    "fm_stations": (67, 256, 6),
    "heatmap_2": (14, 976, 6),
    "TESTdabRMS": (235, 256, 6),
    "rfe_cumulative": (236, 112, 4),
    "rfe_simple": (1, 112, 1),
    "wwb": (1, 5320, 1),
    "S06XX": (16653, 112, 1),
    "waca": (10000, 32, 0),
    "meyer": (196608, 1, 0),
}


@pytest.mark.parametrize("name", REAL)
def test_real_files_have_their_sweeps_and_bins(name):
    assert read(real(name)).values.shape == REAL[name][:2]


@pytest.mark.parametrize("name", ["TESTdabRMS", "rfe_cumulative", "rfe_simple", "wwb"])
@pytest.mark.parametrize("separator", [",", ";", "\t", "|", " "])
def test_real_files_saved_again_with_decimal_commas_and_a_title(save, name, separator):
    rows = [
        [cell.strip() for cell in line.split(",")] for line in real(name).read_text().split("\n")
    ]
    first = REAL[name][2]
    levels = [row[first:] for row in rows if len(row) > first and row[0][0].isdigit()]
    writer = csv.writer(text := io.StringIO(), delimiter=separator)
    writer.writerows([["Roof survey"], *([c.replace(".", ",") for c in row] for row in rows)])
    found, clean = read(save(text.getvalue())), read(real(name))
    assert found.values.ravel().tolist() == np.array(levels, float).ravel().tolist()
    assert (found.centers_hz.tolist(), found.times_ns) == (list(clean.centers_hz), clean.times_ns)


def test_limemons_dab_blocks_lie_on_their_channels():
    """11D and 12B, 1.536 MHz wide. The file's own 232 to 240 MHz would put none there."""
    found = read(real("TESTdabRMS"))
    mean_db = found.values.mean(axis=0)
    offsets_hz = abs(found.centers_hz[:, None] - [222.064e6, 225.648e6]).min(axis=1)
    guard = (offsets_hz > 830e3) & (offsets_hz < 900e3) & (found.centers_hz > 225e6)
    assert np.median(mean_db[offsets_hz < 700e3]) > mean_db[guard].min() + 6


def test_rf_explorers_axis_and_times():
    found = read(real("rfe_cumulative"))
    assert found.centers_hz == pytest.approx(read(real("rfe_simple")).centers_hz, abs=1, rel=0)
    assert (found.centers_hz[0], found.bin_hz) == pytest.approx((1388.8e6, 200e3))
    assert (
        found.times_ns[0] // 10**6
        == datetime(2013, 7, 23, 17, 42, 34, 0, UTC).timestamp() * 1e3 + 282
    )


def test_limemon_without_its_last_column_is_no_table(save):
    found = read(save(re.sub(r", \S+\n", ",\n", limemon())))
    np.testing.assert_array_equal(found.values, np.c_[LEVELS[:, :-1], [NAN] * 3])
