import gzip
import re
import tracemalloc
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from receiver import InputError, Receiver, RunError, Settings
from receiver.experiments.comparison import compare, grid
from receiver.experiments.workers import Workers
from receiver.frontends.surveys import logs, rows, tables
from receiver.frontends.surveys.occupancy import automatic_threshold
from receiver.frontends.surveys.replay import Replay
from tests.support import RECORDINGS, receive

SURVEYS = RECORDINGS.with_name("surveys")
NAN = np.nan
# Three sweeps of four hops of four bins.
BUSY = (np.arange(48).reshape(3, 16) % 5 == 0).astype(float)


def hop(time, number, cells, repeat=False):
    low_hz = 100_000_000 + number * 2_560_000
    cells = [
        f"{-10.25 if cell else -40.75}" if not isinstance(cell, str) else cell for cell in cells
    ]
    start = f"2001-09-09, 01:46:{time}, {low_hz}, {low_hz + 2_560_000}, 640000.00, 16"
    return ", ".join([start, *cells, *cells[-1:] * repeat]) + "\n"


def log(busy=BUSY, order=range(4), repeat=False, time=lambda sweep, place: 40 + sweep):
    return [
        hop(time(sweep, place), number, row[4 * number : 4 * number + 4], repeat)
        for sweep, row in enumerate(busy)
        for place, number in enumerate(order)
    ]


def table(busy=BUSY):
    lines = [",".join(["index", *(f"channel{i}" for i in range(busy.shape[1]))])]
    lines += [",".join(map(str, [i + 1, *row.astype(int)])) for i, row in enumerate(busy)]
    return "\n".join(lines) + "\n"


@pytest.fixture
def save(tmp_path):
    def save(text, name="a.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else "".join(text).encode())
        return tmp_path / name

    return save


def occupancy(path, **options):
    with closing(Replay(Settings(source=path, **options))) as replay:
        return np.array(list(replay))


def assert_reads(path, expected, **options):
    np.testing.assert_array_equal(occupancy(path, **options), expected, strict=True)


def unknown(*cells):
    expected = BUSY.copy()
    for place in cells:
        expected[place] = NAN
    return expected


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
    assert Replay(Settings(source=save(lines))).rule.threshold == -34.75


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


def test_a_cut_off_gzip_file_is_replayed_as_far_as_it_goes(save, caplog):
    found = occupancy(save(gzip.compress("".join(log()).encode(), 0)[:-60], "a.csv.gz"))
    np.testing.assert_array_equal(found, unknown(np.s_[2, 12:]))
    assert "cut off" in caplog.text


@pytest.mark.parametrize("repeat", [False, True])
def test_bins_and_centres_are_exact(save, repeat):
    """Field fault 7."""
    run = receive(source=save(log(repeat=repeat)))[1].run
    assert run.frequencies_hz == [100_320_000 + 640_000 * i for i in range(16)]
    assert (run.channels, run.branches, run.rate_hz, run.center_hz) == (16, 8, 10.24e6, 105.12e6)


def test_a_rounded_step_and_a_gap_between_hops(save):
    """Field fault 7."""
    levels = ", ".join(f"-30.{i % 7}" for i in [*range(384), 383])
    lines = [
        f"2020-04-01, 20:15:40, {low}, {low + 2_000_000}, 5208.33, 384, {levels}\n"
        for low in (90_000_000, 95_000_000)
    ]
    centers_hz = Replay(Settings(source=save(lines))).channels.centers_hz
    expected = [low + (i + 0.5) * 2e6 / 384 for low in (90e6, 95e6) for i in range(384)]
    assert centers_hz == pytest.approx(expected, abs=1e-3, rel=0)


def test_grouped_bins_are_busy_if_any_is_and_else_unknown_if_any_is(save):
    lines = [hop(40, 0, [0, 0, 0, 1]), hop(40, 1, ["nan", 1, "nan", 0])]
    assert_reads(save(lines), np.array([[0, 1, 1, NAN]]), channels=4)
    run = receive(source=save(lines), channels=2)[1].run
    assert run.frequencies_hz == [101_280_000, 103_840_000]


def test_decisions_carry_the_logs_times_and_truth(save):
    path = save(log(time=lambda sweep, place: ("40.25", "42.25", "44.75")[sweep]))
    decisions, receiver = receive(source=path, noiseless=True, gamma=2, branches=4, fast=False)
    assert [d.time_ns - 10**18 for d in decisions] == [250_000_000, 2_250_000_000, 4_750_000_000]
    assert [d.truth for d in decisions] == [row.nonzero()[0].tolist() for row in BUSY]
    assert (decisions[0].duration_s, receiver.run.slots, receiver.settings.channels) == (
        2.25,
        3,
        16,
    )
    decisions, _ = receive(source=path, slot_time="1ms")
    assert [d.offset_s for d in decisions] == pytest.approx([0, 0.001, 0.002])


def test_the_threshold_in_force_is_reported(save):
    with Receiver(source=save(log()), bind="none") as receiver:
        assert receiver._front_end.band.stream.in_force == {"threshold": -34.75}


def test_sizes_are_checked_against_the_files_channels(save):
    path = save(table(np.tile(BUSY, 7)))
    assert receive(source=path, idle_value=0, branches=112)[1].run.branches == 112
    assert receive(source=path, idle_value=0, channels=64)[1].run.channels == 64
    with pytest.raises(InputError, match="exceeds --channels 112"):
        receive(source=path, idle_value=0, branches=113)


@pytest.mark.parametrize("share", [0, 0.3, 0.8])
@pytest.mark.parametrize("averages", [1, 100])
def test_the_automatic_threshold_parts_noise_from_signals(rng, share, averages):
    busy = rng.random(20_000) < share
    levels = 10 * np.log10(rng.gamma(averages, 1 / averages, 20_000) + 300 * busy) - 70
    called = levels > automatic_threshold(levels)
    assert called[busy].all()
    assert called[~busy].mean() < 0.003


def quoted(text):
    return re.sub(r"[^,\n]+", lambda cell: f'"{cell[0].strip()}"', text)


RESAVED = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n  \n,,,\n"),
    "spaces": lambda text: text.replace(",", " ,  ").replace("\n", " \n "),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "blanks": lambda text: text.replace(",", " "),
    "semicolons": lambda text: "sep=;\n" + text.replace(",", ";").replace(".", ","),
    "quotes": quoted,
    "quoted decimal commas": lambda text: quoted(text).replace(".", ","),
    "title": lambda text: "Roof survey, 2001\nGain, 20\n# 1, 2, 3\n" + text,
    "padding": lambda text: text.replace("\n", ",,\n"),
    "no last line break": lambda text: text.rstrip(),
    "minus signs": lambda text: re.sub(r"(?<!\d)-", "\N{MINUS SIGN}", text),
}


@pytest.mark.parametrize("change", RESAVED)
def test_files_as_people_save_them(save, change):
    matrix = "".join(",".join(f"{30 * cell - 90.5}" for cell in row) + "\n" for row in BUSY)
    assert_reads(save(RESAVED[change]("".join(log(repeat=True)))), BUSY)
    assert_reads(save(RESAVED[change](matrix)), BUSY)
    assert_reads(save(RESAVED[change](table())), BUSY, idle_value=0)
    assert_reads(save(RESAVED[change](table())), 1 - BUSY, idle_value=1)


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
    assert [(d.time_ns - 10**18, d.truth) for d in decisions] == [(0, [1]), (2_500_000_000, [0])]
    assert "'remark' is not taken" in caplog.text


def test_a_first_sweep_that_is_mostly_empty_is_no_title(save):
    path = save("Gain,20,\n,,1\n1,0,0\n1,1,1\n")
    assert_reads(path, np.array([[NAN, NAN, 1], [1, 0, 0], [1, 1, 1]]), idle_value=0)


MATRIX = "-90.5,-50.5,-90.5,-90.5\n-50.5,-90.5,-90.5,-90.5\n" * 6
IN_MATRIX = np.tile([[0.0, 1, 0, 0], [1, 0, 0, 0]], (6, 1))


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


def test_what_else_is_assumed_is_said(save, caplog):
    occupancy(save(f"-90.5,-90.5\n{MATRIX}"))
    assert "numbers up to line 1" in caplog.text
    assert "above -84.5 dB are taken as busy, which 25.0% are" in caplog.text
    occupancy(save(log() + log()))
    assert "times go back at line 13" in caplog.text


def test_a_whole_level_that_lost_a_digit_is_not_idle(save, caplog):
    assert_reads(save("9,12,45\n11,9,4"), np.array([[0, 0, 1], [0, 0, NAN]]), threshold=30)
    assert "cut off in line 2" in caplog.text


LOG = "".join(log())


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (table(), {}, "--idle-value"),
        (table(), {"threshold": 0.5}, "--idle-value"),
        (table().replace("\n2,0", "\n2,7"), {"idle_value": 1}, "line 3 holds 7"),
        (table().replace("\n2,0", "\n2,7"), {}, "--idle-value"),
        (table().replace("\n2,0", "\n2"), {"idle_value": 1}, "line 3 has 16 cells"),
        (table().replace("\n1,1", "\n1,l"), {"idle_value": 1}, "line 2, column 2"),
        (LOG, {"idle_value": 1}, "not a table of 0 and 1"),
        (LOG, {"channels": 17}, "only 16 bins"),
        (LOG, {"center": "1M"}, "states its frequencies"),
        (LOG.replace("-10.25", "-10.25 dB"), {}, "line 1, column 7"),
        (LOG.replace(".", ","), {}, "line 1 has 9 levels"),
        (LOG.replace("2001-09-09", "9/10/2001"), {}, "day or the month.*--slot-time"),
        (LOG.replace("01:46:", "46:"), {}, "not a time"),
        (re.sub(r"\d{9}", "1E+08", LOG), {}, "Hz low"),
        (LOG.replace("09, 01", "09 01"), {}, "Hz low"),
        (LOG.encode("utf-16"), {}, "UTF-8"),
        ("88000000 -40.5\n88100000 -41.5\n88200000 -20.5\n", {}, "rtl_power's format"),
        ("time,freq_mhz,db\n0,88.0,-40\n0,88.1,-20\n", {}, "rtl_power's format"),
        (MATRIX.replace(".", ","), {}, "commas both within and between"),
        (sorted(log(), key=lambda line: line.split(",")[2]), {}, "sorted by frequency"),
        ("1e-9,2e-9\n3e-6,1e-9\n", {}, "linear"),
        ("", {}, "no rows of plain numbers"),
        ("nan,nan\n", {}, "no valid level"),
        (LOG.replace("640000.00", "0.5"), {}, "limit of 4,194,304 bins"),
        ("-1," * 70_000, {}, "group them with --channels"),
        ("0," * (rows.MOST_BINS + 10), {}, "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_what_would_be_misread_is_refused(save, text, options, cause):
    with pytest.raises(InputError, match=rf"a\.csv.*{cause}"):
        receive(source=save(text), **options)


@pytest.fixture
def short_head(monkeypatch):
    for module in (logs, tables):
        monkeypatch.setattr(module, "HEAD_CELLS", 2000)


@pytest.mark.usefixtures("short_head")
def test_a_fault_far_into_a_file_ends_the_run_with_its_line(save):
    lines = [*log(np.tile(BUSY, (50, 1)), time=lambda *_: 40), hop(41, 9, [0] * 4)]
    receiver = Receiver(source=save(lines), bind="none")
    with pytest.raises(RunError, match="line 601 leaves the band"):
        list(receiver)
    assert receiver.summary.slots >= 149


@pytest.mark.usefixtures("short_head")
@pytest.mark.parametrize("kind", ["log", "table"])
def test_memory_does_not_grow_with_the_file(save, kind):
    def peak_bytes(repeats):
        busy = np.tile(BUSY, (repeats, 1))
        path = save(log(busy, time=lambda *_: 40) if kind == "log" else table(busy))
        tracemalloc.start()
        replay = Replay(Settings(source=path, idle_value=0 if kind == "table" else None))
        assert sum(sweep.sum() for sweep in replay) == busy.sum()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    small = peak_bytes(100)
    assert peak_bytes(1000) < small + 100_000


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


def test_compare_runs_on_the_whole_survey(save):
    options = {"source": save(table(np.tile(BUSY, (400, 1)))), "idle_value": 0, "noiseless": True}
    cells = grid({"policy": ["k-arm"], "branches": ["16"]}, None, options)
    (row,) = compare(cells, 2, Workers(1, None))
    assert (row["N"], cells[0].slots) == (16, None)
    assert (row["occupancy"], row["throughput"]) == pytest.approx((10 / 48, 38 / 3), abs=1e-5)
    with pytest.raises(InputError, match="own occupancy"):
        grid({"occupancy": ["0.1"]}, None, options)


def test_an_episode_ends_with_the_survey(save):
    name = "receiver.environment:mabcss/Sensing-v0"
    with gymnasium.make(name, source=save(log()), noiseless=True, branches=16) as env:
        for _ in range(2):
            assert env.reset(seed=0)[0].shape == (16,)
            steps = [env.step(np.ones(16, np.int8)) for _ in BUSY]
            assert [(s[1], s[3]) for s in steps] == [(12, False), (13, False), (13, True)]


# Shapes, thresholds and occupancies as the data's own notes give them.
@pytest.mark.parametrize(
    ("name", "options", "shape", "busy"),
    [
        ("real_data_trace.csv", {"idle_value": 1}, (5200, 16), 0.6046),
        ("rf0XX_2019-10-10-0230.rtl_power.csv.gz", {"threshold": -99.5}, (11423, 112), 0.0420),
        ("14M.csv.gz", {"threshold": -24.8}, (720, 2460), 0.0857),
        ("hackrf_2023-06-13_172211-1550MHz-1600MHz.csv", {"threshold": -59.9}, (100, 612), 0.0100),
        ("test5.csv.gz", {"threshold": -13.2}, (6, 11456), 0.0799),
        ("fm_stations.csv", {"threshold": -4.8}, (67, 256), 0),
    ],
)
def test_real_surveys(name, options, shape, busy):
    if not (SURVEYS / name).exists():
        pytest.skip("needs the shared surveys")
    found = occupancy(SURVEYS / name, **options)
    assert (found.shape, np.nanmean(found)) == (shape, pytest.approx(busy, abs=2e-4))
    decisions, _ = receive(source=SURVEYS / name, slots=101, **options)
    assert len(decisions) == min(shape[0], 101)
    assert all((found[d.slot, d.idle] >= 0).all() for d in decisions)


@pytest.mark.parametrize("step", ["640000.00", "0.64"])
def test_a_log_in_megahertz_is_not_taken_for_a_table(save, step):
    text = re.sub(r"\d{9}", lambda hz: str(int(hz[0]) / 1e6), "".join(log()))
    with pytest.raises(InputError, match="use Hz"):
        occupancy(save(text.replace("640000.00", step)))
