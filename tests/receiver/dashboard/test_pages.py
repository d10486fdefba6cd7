"""The dashboard and the report, in Chromium."""

import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pandas
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect, sync_playwright

from receiver import Health, Receiver
from receiver.bus.messages import encode
from receiver.dashboard.server import Dashboard
from receiver.report.page import write_report
from tests.support import MABCSS, ROOT, free_endpoint, mabcss, noise, receive, require

MARKUP = "<img src=x onerror=alert(1)><!--<script>{{7*7}}"
UNSENSED, IDLE, UNKNOWN, BUSY = [10, 12, 16], [36, 112, 184], [169, 169, 176], [255, 216, 77]
# The colours across the waterfall, a few pixels from its top.
TOP_ROW = """() => {
  const canvas = document.getElementById("waterfall");
  const width = canvas.width - MARGIN.left - MARGIN.right;
  return [...canvas.getContext("2d").getImageData(MARGIN.left, MARGIN.top + 1, width, 1).data];
}"""
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    require(chromium := shutil.which("chromium"), "Chromium")
    quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def page(browser):
    """Fails the test on any error, dialog or request that leaves the machine."""
    faults, local = [], ("http://127.0.0.1:", "file:", "data:", "blob:")
    with browser.new_page(viewport={"width": 1360, "height": 860}) as page:
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda asked: asked.url.startswith(local) or faults.append(asked.url))
        yield page
    assert faults == []


@contextmanager
def running(**options):
    options = {"bind": "none", "dashboard": True, "dashboard_port": 0, "wait": True} | options
    with Receiver(seed=1, **options) as receiver, ThreadPoolExecutor(1) as pool:
        try:
            yield receiver, pool.submit(list, receiver)
        finally:
            receiver.stop()


@contextmanager
def showing(page, *messages):
    with closing(Dashboard(0)) as dashboard:
        for message in messages:
            dashboard.send(message, encode(message))
        page.goto(dashboard.url)
        expect(page.locator("#state")).to_have_text("live")
        yield dashboard


def top_row(page):
    return np.reshape(page.evaluate(TOP_ROW), (-1, 4))[:, :3]


def tile(page, label):
    return page.locator(".tile", has_text=label).locator("b")


def test_the_dashboard_follows_a_run_and_agrees_with_its_summary(page):
    world = {"channels": 16, "branches": 4, "noiseless": True, "slots": 1000, "slot_time": "1ms"}
    with running(**world) as (receiver, decisions):
        page.goto(receiver.run.dashboard)
        expect(page.locator("#state")).to_have_text("ended: slots")
    last = decisions.result()[-1]
    ours, k_arm = map(float, tile(page, "K-arm").inner_text().split("/"))
    assert ours == pytest.approx(receiver.summary.score.throughput, abs=0.06)
    assert k_arm == pytest.approx(
        receive(**world, policy="k-arm")[1].summary.idle_per_slot, abs=0.15
    )
    expect(tile(page, "status")).to_have_text("999")
    best = sorted(last.idle, key=lambda channel: -last.belief[channel])[:8]
    shown = page.locator("#best td:first-child").all_inner_texts()
    assert shown[: len(best)] == list(map(str, best))


def test_each_state_stands_at_its_frequency_in_uneven_and_disjoint_ranges(page):
    (first,), receiver = receive(slots=1, channels=7, branches=7)
    run = replace(receiver.run, frequencies_hz=[433e6, 434e6, 435e6, 438e6, 868e6, 869e6, 870e6])
    decision = replace(first, sensed=[0, 1, 2, 3, 5, 6], idle=[0, 6], busy=[1, 3, 5])
    with showing(page, run, decision) as dashboard:
        row = top_row(page)
        health = Health(1, run.run, 0, 1, 0, 0, 0, 0, "unplugged")
        dashboard.send(health, encode(health))
        expect(page.locator("#state")).to_contain_text("unplugged")
        expect(page.locator("#about")).to_contain_text("432.5 to 438.5, 867.5 to 870.5 MHz")
    # 9 MHz in all, and a break of a thirtieth of the 7 MHz that channels cover.
    places = np.array([0.5, 1.5, 2.5, 4, 5.5, *(6 + 7 / 30 + np.array([0.5, 1.5, 2.5]))])
    colours = row[(places / (9 + 7 / 30) * len(row)).astype(int)].tolist()
    assert colours == [IDLE, BUSY, UNKNOWN, [0, 0, 0], BUSY, UNSENSED, BUSY, IDLE]


@pytest.mark.parametrize("channels", [1024, 12_000])
def test_one_busy_channel_among_many_shows_and_can_be_zoomed_to(page, channels):
    (first,), receiver = receive(slots=1, channels=channels, branches=channels, noiseless=True)
    busy = channels // 2
    decision = replace(first, idle=[c for c in first.sensed if c != busy], busy=[busy])
    with showing(page, receiver.run, decision):
        row = top_row(page)
        assert np.flatnonzero((row != IDLE).any(axis=1)) == pytest.approx([len(row) / 2], abs=1.5)
        box = page.locator("#waterfall").bounding_box()
        middle = box["x"] + 62 + len(row) / 2
        page.mouse.move(middle - 5, box["y"] + 50)
        page.mouse.down()
        page.mouse.move(middle + 5, box["y"] + 50)
        page.mouse.up()
        assert (top_row(page) == BUSY).all(axis=1).sum() >= 5


def test_the_four_states_differ_in_lightness_alone():
    linear = ((np.array([UNSENSED, IDLE, UNKNOWN, BUSY]) / 255 + 0.055) / 1.055) ** 2.4
    luminance = linear @ [0.2126, 0.7152, 0.0722] + 0.05
    assert min(luminance[1:] / luminance[:-1]) > 1.6


def test_markup_in_names_stays_text(page, tmp_path, rng):
    (folder := tmp_path / "a<").mkdir()
    source, log = folder / f"script>{MARKUP}.cf32", tmp_path / f"{MARKUP}.csv"
    noise(rng, 16 * 128 * 20).astype("c8").tofile(source)
    with running(source=source, rate="1M", channels=16, snapshots=128, log=log) as (receiver, _):
        page.goto(receiver.run.dashboard)
        expect(page.locator("#state")).to_have_text("ended: end-of-source")
    expect(page.locator("#about")).to_contain_text(str(source))
    expect(tile(page, "K-arm")).to_have_count(0)
    assert page.locator("img").count() == 0
    page.goto(write_report(log, None).as_uri())
    expect(page.locator("h1")).to_have_text(log.name)
    expect(page.locator("#runs td").first).to_have_text(str(source))
    assert page.locator("img").count() == 0


def saved(page, table):
    with page.expect_download() as download:
        page.click(f"#{table}-csv")
    return pandas.read_csv(download.value.path())


def test_a_surveys_page_shows_its_levels_and_its_pause_and_saves_each_table(
    page, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    levels = np.full((60, 4), -80)
    levels[:, 1], levels[::15, 3] = -40, -60
    lines = [
        f"2025-03-03, {8 + 5 * (n >= 30):02}:00:{n:02}, 430000000, 430040000, 10000, 8, "
        + ", ".join(map(str, sweep))
        for n, sweep in enumerate(levels)
    ]
    (source := Path("=1+1;@a.csv")).write_text("\n".join(lines) + "\n")
    page.goto(write_report(source, None).absolute().as_uri())
    expect(page.locator("#trust")).to_contain_text("more than 2.5 dB above the noise floor")
    expect(page.locator("#trust")).to_contain_text("lost 99.7%")
    assert "UTC" not in page.locator("header").inner_text()
    row = top_row(page)
    idle, strong, _, weak = row[np.arange(1, 8, 2) * len(row) // 8]
    assert (idle[2] > idle[0], strong[0] > strong[2], weak[0] > weak[2]) == (True, True, True)
    assert idle.sum() < weak.sum() < strong.sum()
    middle = "document.getElementById('waterfall').getContext('2d').getImageData(100, 208, 1, 1)"
    assert page.evaluate(f"[...{middle}.data]") == [0, 0, 0, 0]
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


def test_a_bare_tables_page_counts_slots_and_channels(page, tmp_path):
    (source := tmp_path / "a.csv").write_text("1,0,0\n1,0,1\n0,0,1\n" * 9)
    page.goto(write_report(source, None, None, {"idle_value": 0}).as_uri())
    expect(tile(page, "best channel")).to_have_text("channel 1")
    shown = page.locator(
        "header, #tiles, #channels, #spans, #sources, #emissions"
    ).all_inner_texts()
    assert not re.search(r"Hz|\d m?s\b|UTC|NaN|undefined", " ".join(shown))


def test_listen_serves_the_dashboard(page):
    endpoint = free_endpoint()
    command = [MABCSS, "listen", endpoint, "-q", "--dashboard", "--dashboard-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as listener:
        try:
            page.goto(listener.stderr.readline().split()[-1])
            with running(bind=endpoint, dashboard=False, noiseless=True):
                expect(page.locator("#state")).to_have_text("live")
                expect(tile(page, "lost samples")).to_have_text("0")
                listener.kill()
                expect(page.locator("#state")).to_have_text("disconnected")
        finally:
            listener.kill()


def test_the_report_ranks_sorts_and_switches_bands(page, tmp_path):
    log = shutil.copy(ROOT / "tests/receiver/bus/released/version1.jsonl", tmp_path / "a.jsonl")
    p00 = [0.6] * 1024
    p00[700] = 0.9999
    receive(log=log, channels=1024, branches=1024, noiseless=True, slots=60, p00=p00)
    assert mabcss("report", log).stdout.strip() == str(tmp_path / "a.html")
    requests = []
    page.on("request", lambda asked: requests.append(asked.url))
    page.goto(url := (tmp_path / "a.html").as_uri())
    expect(tile(page, "slots in")).to_have_text("24")
    expect(page.locator("#channels tbody tr")).to_have_count(8)
    page.select_option("#band", index=1)
    expect(page.locator("#spans td").first).to_have_text("700")
    assert {tuple(colour) for colour in top_row(page).tolist()} == {tuple(IDLE), tuple(BUSY)}
    page.locator("#channels").get_by_role("button", name="Occupancy").click()
    expect(page.locator("#channels td").first).to_have_text("700")
    page.locator("#channels td").first.click()
    expect(page.locator("#periods-of")).to_have_text("channel 700")
    page.click("#channels-more")
    expect(page.locator("#channels tbody tr")).to_have_count(1024)
    assert requests == [url]


def test_a_private_dashboard_answers_only_at_its_secret_address(page):
    _, receiver = receive(slots=1, noiseless=True)
    with closing(Dashboard(0, private=True)) as dashboard:
        dashboard.send(receiver.run, encode(receiver.run))
        page.goto(dashboard.url)
        expect(page.locator("#about")).to_contain_text("64 channels")
        address = "/".join(dashboard.url.split("/")[:3])
        for path in ("/", "/messages?after=-0", f"/{'a' * 22}/messages?after=-0"):
            assert page.request.get(address + path).status == 403
