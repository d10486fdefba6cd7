"""The report's page, checked against the log."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect

from tests.receiver.dashboard.support import running
from tests.support import ROOT, mabcss, noise, read_log, receive, require

MARKUP = "<img src=x onerror=alert(1)><!--<script>{{7*7}}"


def test_markup_in_names_stays_text(user, tmp_path, rng):
    page = user.page
    (folder := tmp_path / "a<").mkdir()
    source, log = folder / f"script>{MARKUP}.cf32", tmp_path / f"{MARKUP}.csv"
    noise(rng, 16 * 128 * 20).astype("c8").tofile(source)
    with running(source=source, rate="1M", channels=16, snapshots=128, log=log) as (receiver, _):
        page.goto(receiver.run.dashboard)
        expect(page.locator("#state")).to_have_text("ended: end-of-source")
    expect(page.locator("#about")).to_contain_text(str(source))
    assert "K-arm" not in user.text("#tiles")
    assert page.locator("img").count() == 0
    # The source's folder is left out of a report, and with it the end of the script.
    log.write_text(log.read_text().replace("end-of-source", f"</script>{MARKUP}"))
    user.read(log)
    expect(page.locator("#runs td").last).to_have_text(f"</script>{MARKUP}")
    expect(page.locator("h1")).to_have_text(log.name)
    expect(page.locator("#runs td").first).to_have_text(source.name)
    assert page.locator("img").count() == 0


def saved(page, table):
    with page.expect_download() as download:
        page.click(f"#{table}-csv")
    return pandas.read_csv(download.value.path())


def test_a_surveys_page_shows_its_levels_and_its_pause_and_saves_each_table(
    user, tmp_path, monkeypatch
):
    page = user.page
    monkeypatch.chdir(tmp_path)
    levels = np.full((60, 4), -80)
    levels[:, 1], levels[::15, 3] = -40, -60
    lines = [
        f"2025-03-03, {8 + 5 * (n >= 30):02}:00:{n:02}, 430000000, 430040000, 10000, 8, "
        + ", ".join(map(str, sweep))
        for n, sweep in enumerate(levels)
    ]
    (source := Path("=1+1;@a.csv")).write_text("\n".join(lines) + "\n")
    user.read(source)
    expect(page.locator("#trust")).to_contain_text("more than 2.5 dB above the noise floor")
    expect(page.locator("#trust")).to_contain_text("lost 99.7%")
    assert "UTC" not in page.locator("header").inner_text()
    pixels = user.pixels("waterfall")
    row = pixels[1, :, :3]
    idle, strong, _, weak = row[np.arange(1, 8, 2) * len(row) // 8]
    assert (idle[2] > idle[0], strong[0] > strong[2], weak[0] > weak[2]) == (True, True, True)
    assert idle.sum() < weak.sum() < strong.sum()
    assert pixels[[10, len(pixels) // 2, -10], :60, 3].min(axis=1).tolist() == [255, 0, 255]
    user.move(*user.spot("waterfall", 0.9, 0.01))
    assert "At 2025-03-03 08:00:00: busy, -60.0 dB" in user.text("#tip")
    user.move(*user.spot("waterfall", 0.9, 0.5))
    assert "No data for 5 h" in user.text("#tip")
    assert saved(page, "channels").occupancy.tolist() == pytest.approx([0, 1, 0, 4 / 60], abs=1e-5)
    assert saved(page, "hours").channel_1.dropna().to_dict() == {8: 1, 13: 1}
    assert saved(page, "intervals").start[0] == "2025-03-03T08:00:00.000"
    assert saved(page, "spans").set_index("first_channel").free.to_dict() == {
        0: 1,
        2: 1,
        3: 0.93333,
    }
    assert saved(page, "sources")["count"].tolist() == [4, 2]
    assert len(saved(page, "emissions")) == 6
    assert saved(page, "runs").source[0] == "'=1+1;'@a.csv"


def test_a_bare_tables_page_counts_slots_and_channels(user, tmp_path):
    (source := tmp_path / "a.csv").write_text("1,0,0\n1,0,1\n0,0,1\n" * 9)
    user.read(source, idle_value=0)
    assert user.text("#answer").startswith("Best channel: channel 1, free at least 100.0%")
    shown = user.texts("header, #tiles, #in-view, #channels, #spans, #sources, #emissions")
    assert not re.search(r"Hz|\d m?s\b|UTC|NaN|undefined", " ".join(shown))


def test_the_report_ranks_and_switches_bands_and_fetches_nothing(user, tmp_path):
    log = shutil.copy(ROOT / "tests/receiver/bus/released/version1.jsonl", tmp_path / "a.jsonl")
    p00 = [0.6] * 1024
    p00[700] = 0.9999
    receive(log=log, channels=1024, branches=1024, noiseless=True, slots=60, p00=p00)
    page, requests = user.page, []
    page.on("request", lambda asked: requests.append(asked.url))
    user.read(log)
    assert user.text(".tile b") == "24"
    expect(page.locator("#channels tbody tr")).to_have_count(8)
    page.select_option("#band", index=1)
    expect(page.locator("#spans td").first).to_have_text("700")
    page.locator("#spans td").first.click()
    expect(page.locator("#periods-of")).to_have_text("channel 700")
    page.click("#channels-more")
    expect(page.locator("#channels tbody tr")).to_have_count(1024)
    assert requests == [(tmp_path / "a.html").as_uri()]


def test_bands_of_equal_size_have_different_names(user, recording, tmp_path):
    options = {"source": recording.run.source, "rate": "1.6M", "channels": 16, "snapshots": 128}
    for other in ({"center": "434M"}, {"center": "868M"}, {"center": "868M", "threshold": -30}):
        receive(log=(log := tmp_path / "a.jsonl"), slots=3, **options, **other)
    user.read(log)
    names, files = user.texts("#band option"), set()
    assert len({name.partition(":")[2] for name in names}) == 3
    centres_hz = {run["run"]: run["frequencies_hz"] for run in read_log(log, "run")}
    for number, (first_hz, *_) in enumerate(centres_hz.values()):
        user.page.select_option("#band", index=number)
        user.wait_for("#about", f"Band {number}: 16 channels, {(first_hz - 50e3) / 1e6} to")
        with user.page.expect_download() as download:
            user.click("#channels-csv")
        files.add(download.value.suggested_filename)
    assert len(files) == 3


def test_reports_on_files_of_one_stem_are_both_kept(user, tmp_path):
    for suffix, slots in (("csv", 5), ("sqlite", 7)):
        receive(log=tmp_path / f"p.{suffix}", slots=slots, noiseless=True)
    pages = [mabcss("report", tmp_path / name).stdout.strip() for name in ("p.csv", "p.sqlite")]
    assert pages == [str(tmp_path / "p.html"), str(tmp_path / "p.sqlite.html")]
    for path, name, slots in zip(pages, ("p.csv", "p.sqlite"), "57", strict=True):
        user.open(Path(path).as_uri())
        user.wait_for("#tiles", f"^{slots}\nslots in 1 run")
        assert user.text("h1") == name
        user.read(tmp_path / name)
        assert user.page.url == Path(path).as_uri()


def test_sorting_shows_its_column_and_direction_and_keeps_the_focus(anyone, recording):
    anyone.read(recording.path)
    highest_db = np.max([decision.power_db for decision in recording.decisions], axis=0)
    column = anyone.texts("#channels th").index("Max") + 1
    anyone.click(f"#channels th:nth-child({column}) button")
    state = """() => [document.activeElement.innerText, document.activeElement.parentNode.ariaSort,
      getComputedStyle(document.activeElement, "::after").content.match(/[▲▼]/)[0],
      document.querySelectorAll("[aria-sort]").length]"""
    for direction, arrow, sign in (("ascending", "▲", 1), ("descending", "▼", -1)):
        assert anyone.evaluate(state) == ["Max", direction, arrow, 1]
        order = list(map(int, anyone.texts("#channels td:first-child")))
        assert (sign * np.diff(highest_db[order]) >= 0).all()
        anyone.press("Enter")
    anyone.click("#channels td")
    anyone.press("ArrowDown")
    second = anyone.texts("#channels td:first-child")[1]
    assert anyone.text("#reading").startswith(f"Channel {second},")


def test_on_a_phone_the_answer_comes_first(phone, recording):
    phone.read(recording.path)
    channel, free = phone.wait_for("#answer", r"channel (\d+)\), free at least ([\d.]+)%").groups()
    idle = np.mean([[c in d.idle for c in range(16)] for d in recording.decisions], axis=0)
    assert idle[int(channel)] > idle.max() - 0.02
    assert idle[int(channel)] - 0.02 < float(free) / 100 <= idle[int(channel)]
    answer, tiles, plot = (
        phone.page.locator(part).bounding_box() for part in ("#answer", "#tiles", "#waterfall")
    )
    assert answer["y"] < tiles["y"] < tiles["y"] + tiles["height"] < 844 / 3
    assert plot["y"] < 844


def test_the_printed_report_has_every_row_and_column_and_its_legend(anyone, tmp_path):
    require(shutil.which("pdftotext"), "poppler-utils")
    world = {"band": "863M:870M:25k", "window": 140, "policy": "sweep", "snapshots": 64}
    decisions, receiver = receive(log=(log := tmp_path / "a.jsonl"), slots=40, **world)
    anyone.read(log)
    heads = anyone.texts("#channels th")
    text = anyone.printed(paper := tmp_path / "a.pdf")
    rows = re.findall(r"(?m)^\s*(\d+) +([\d.]+) MHz +(\S+% .*)$", text)
    assert [int(row[0]) for row in rows] == list(range(280))
    centres_mhz = np.array(receiver.run.frequencies_hz) / 1e6
    assert [float(row[1]) for row in rows] == pytest.approx(centres_mhz, abs=6e-4)
    cells = [re.sub(r" (m?s)\b", r"\1", row[2]).split() for row in rows]
    assert {len(row) + 2 for row in cells} == {len(heads)} == {19}
    powers = [dict(zip(each.sensed, each.power_db, strict=True)) for each in decisions]
    highest_db = [max(slot[c] for slot in powers if c in slot) for c in range(280)]
    printed_db = [float(row[heads.index("Max") - 2]) for row in cells]
    assert printed_db == pytest.approx(highest_db, abs=0.051)
    assert re.search(r"idle +busy +unknown +granted +not sensed +gap", text)
    assert "A transmitter goes by grants" in text
    sheets = [
        sheet for sheet in text.split("\f") if re.search(r"(?m)^\s*\d+ +[\d.]+ MHz +\S+%", sheet)
    ]
    assert len(sheets) > 4
    assert all("Median" in sheet for sheet in sheets)

    # No plot has the colour of "threshold" here, so it can only be the key's.
    subprocess.run(["pdftoppm", "-png", "-r", "96", "-l", "3", paper, tmp_path / "a"], check=True)
    pixels = np.concatenate([imread(path)[..., :3] for path in tmp_path.glob("a-*.png")])
    assert 8 < (np.abs(255 * pixels - [240, 80, 110]).max(axis=2) < 8).sum() < 100
    assert np.median(pixels) == 1
    assert len(anyone.texts("#channels tbody tr")) == 256
