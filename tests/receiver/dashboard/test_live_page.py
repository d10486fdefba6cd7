"""The dashboard while a run goes on, checked against the log."""

import re
import signal
import subprocess
import time
from contextlib import closing
from urllib.parse import urlsplit

import numpy as np
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from receiver import Health
from receiver.bus.messages import ReceiverHealth
from receiver.dashboard.server import Dashboard
from tests.fusion_support import decide, describe
from tests.receiver.dashboard.support import (
    BUSY,
    IDLE,
    OLD,
    Logged,
    call_of,
    check_reading,
    power_of,
    running,
    send,
)
from tests.support import MABCSS, free_endpoint, noise, read_log, receive, tone

# Slots so long that the page never finds the run silent, however slowly the test goes.
UNHURRIED = {"slot_time": "60s", "noiseless": True}


def tile(user, label):
    return user.page.locator(".tile", has_text=label).locator("b")


def best_of(user):
    return [int(text) for text in user.texts("#best td:first-child") if text]


def latest(text):
    """What a reading says of the latest slot."""
    return re.search(r"(?:Now|Last slot, at [\d.]+ s|Paused at [\d.]+ s): (.*)", text)[1]


def columns_with(colour, pixels):
    return (pixels[..., :3] == colour).all(axis=2).any(axis=0)


def test_the_dashboard_follows_a_run_and_agrees_with_its_summary(user):
    world = {"channels": 16, "branches": 4, "noiseless": True, "slots": 1000, "slot_time": "1ms"}
    with running(**world) as (receiver, decisions):
        user.open(receiver.run.dashboard)
        expect(user.page.locator("#state")).to_have_text("ended: slots")
    ours, k_arm = map(float, tile(user, "K-arm").inner_text().split("/"))
    assert ours == pytest.approx(receiver.summary.score.throughput, abs=0.06)
    rival = receive(**world, policy="k-arm")[1].summary
    assert k_arm == pytest.approx(rival.idle_per_slot, abs=0.15)
    user.wait_for_slot(decisions.result()[-1])
    calls = [[call_of(decision, c) for decision in decisions.result()] for c in best_of(user)]
    sensed = [[call for call in own if call != "not sensed"] for own in calls]
    assert {[call for call in own if call != "unknown"][-1] for own in sensed} == {"idle"}
    shown = [float(text[:-1]) for text in user.texts("#best td:nth-child(3)") if text]
    assert shown == pytest.approx([100 * own.count("idle") / len(own) for own in sensed], abs=0.51)


def test_the_reading_under_a_resting_pointer_follows_the_channel_and_a_restart(
    user, wide, recording
):
    before, after = wide.decisions[-2:]
    channel = next(c for c in after.busy if {c - 1, c, c + 1} <= set(before.idle) and c > 500)
    with user.watching(wide.run, *wide.decisions[:-1]) as dashboard:
        user.page.fill("#go", f"ch {channel}")
        user.press("Enter")
        user.click("#frequency-in")
        user.click("#frequency-in")
        marker = user.page.locator("#powers + .marker").bounding_box()
        user.move(marker["x"] + marker["width"] / 2, marker["y"] + 20)
        assert user.text("#tip").startswith(f"Channel {channel},")
        assert latest(user.text("#tip")).startswith("idle")
        send(dashboard, after)
        user.wait_for_slot(after)
        for reading in ("#tip", "#reading"):
            call, power, _ = latest(user.text(reading)).split(", ")
            assert call == "busy"
            assert float(power.split()[0]) == pytest.approx(power_of(after, channel), abs=0.051)
        send(dashboard, recording.run, first := recording.decisions[0])
        user.wait_for_slot(first)
        under = int(user.wait_for("#tip", r"^Channel (\d+), 43")[1])
        assert latest(user.text("#tip")).startswith(call_of(first, under))
        assert user.page.is_hidden("#details")


def test_each_busy_call_of_1024_channels_has_a_bar(user, wide):
    with user.watching(*wide.whole):
        bars = columns_with(BUSY, user.pixels("powers"))
    busy = np.array(wide.decisions[-1].busy)
    assert len(bars) < 1024
    assert len(busy) > 150
    columns = np.floor(busy / 1024 * len(bars) + 0.5).clip(max=len(bars) - 1).astype(int)
    assert np.flatnonzero(bars).tolist() == sorted(set(columns))


def test_a_suspended_receiver_is_silent_dimmed_and_recommends_nothing(user, tmp_path):
    world = ["--noiseless", "--channels", "8", "--branches", "8", "--log", tmp_path / "a.jsonl"]
    command = [
        MABCSS,
        "run",
        *world,
        "-q",
        "--bind",
        "none",
        "--dashboard",
        "--dashboard-port",
        "0",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as receiver:
        try:
            user.open(next(line for line in receiver.stderr if "http" in line).split()[-1])
            user.wait_for("#best td", r"\d")
            receiver.send_signal(signal.SIGSTOP)
            stopped_s = time.monotonic()
            silent_s = int(user.wait_for("#state", r"(?i)silent for (\d+) s")[1])
            logged = read_log(tmp_path / "a.jsonl", "decision")
            assert 2 <= silent_s <= time.time() - logged[0]["time_ns"] / 1e9 + 1
            assert silent_s >= (time.monotonic() - stopped_s) / 3
            expect(user.page.locator("#waterfall")).to_have_css("opacity", "0.35")
            assert best_of(user) == []
            receiver.send_signal(signal.SIGCONT)
            user.wait_for("#best td", r"\d")
            expect(user.page.locator("#waterfall")).to_have_css("opacity", "1")
            receiver.terminate()
            user.wait_for("#state", "(?i)ended: stopped")
            receiver.wait()
        finally:
            receiver.kill()
    assert f"\n{len(read_log(tmp_path / 'a.jsonl', 'decision')):,}\nslots" in user.text("#tiles")


def test_a_page_opened_on_a_silent_run_is_not_live_for_a_moment(user, hopping):
    with closing(Dashboard(0)) as dashboard:
        send(dashboard, hopping.run, *hopping.decisions)
        time.sleep(2.1)
        fused = [ReceiverHealth("roof", "late", 1, 1), ReceiverHealth("yard", "ok", 0, 0)]
        send(dashboard, Health(1, hopping.run.run, 0, 1, 0, 0, 0, 0, "lost", receivers=fused))
        user.open(dashboard.url)
        user.wait_for_slot(hopping.decisions[-1])
        assert re.fullmatch(r"(?i)silent for \d+ s, device lost, roof late", user.text("#state"))


def test_a_restart_on_a_silent_band_leaves_nothing_of_the_old_run(user, recording, hopping):
    with user.watching(*recording.whole) as dashboard:
        user.page.click("#best tbody tr")
        assert set(best_of(user)) <= set(recording.decisions[-1].idle)
        send(dashboard, hopping.run)
        user.wait_for("#about", "70 channels, 863 to 870 MHz")
        assert (best_of(user), user.text("#tiles"), user.text("#troubles")) == ([], "", "")
        assert user.page.is_hidden("#details")
        for plot in ("waterfall", "powers", "beliefs", "throughput", "latency"):
            assert not user.pixels(plot).any()


def test_a_server_that_starts_again_does_not_revive_the_old_run(user, tmp_path):
    logged = Logged(tmp_path / "a.jsonl", slots=5, **UNHURRIED)
    with user.watching(logged.run, *logged.decisions) as dashboard:
        assert best_of(user)
    with closing(Dashboard(urlsplit(dashboard.url).port)):
        user.wait_for("#state", "(?i)waiting for a run")
        assert best_of(user) == []


def test_without_noise_an_idle_channel_has_no_power(user, tmp_path):
    world = {"noiseless": True, "policy": "paper", "channels": 16, "branches": 4, "slots": 60}
    logged = Logged(tmp_path / "a.jsonl", **world)
    last = next(decision for decision in reversed(logged.decisions) if decision.idle)
    earlier = logged.decisions[: last.slot]
    heard = {c for decision in earlier for c in decision.busy if power_of(decision, c) is not None}
    assert heard & set(last.idle)
    with user.watching(logged.run, *earlier, last):
        pixels = user.pixels("powers")
        assert not columns_with(IDLE, pixels).any()
        for channel in last.idle:
            user.move(*user.spot("powers", logged.across(channel)))
            assert (latest(user.text("#tip")), power_of(last, channel)) == ("idle", None)


def test_when_hopping_the_readings_out_of_view_look_old(user, hopping):
    last = hopping.decisions[-1]
    with user.watching(*hopping.whole):
        for plot in ("powers", "beliefs"):
            pixels = user.pixels(plot)
            middles = [int(hopping.across(channel) * pixels.shape[1]) for channel in range(70)]
            fresh = columns_with(IDLE, pixels) | columns_with(BUSY, pixels)
            assert np.flatnonzero(fresh[middles]).tolist() == last.sensed
            assert np.flatnonzero(~columns_with(OLD, pixels)[middles]).tolist() == last.sensed
        seen = hopping.decisions[-4]
        user.move(*user.spot("powers", hopping.across(channel := seen.sensed[0])))
        age_ms = round(1000 * (last.offset_s - seen.offset_s))
        words = f"not sensed; {age_ms} ms earlier {call_of(seen, channel)}"
        assert latest(user.text("#tip")).startswith(words)


def test_the_best_channels_hold_still_among_equals_and_while_being_copied(user, tmp_path):
    world = {"channels": 24, "branches": 24, "p00": [1, 0.6] * 12, "p10": [1, 0.3] * 12}
    logged = Logged(tmp_path / "a.jsonl", slots=60, **world, **UNHURRIED)
    never_busy = set.intersection(*(set(decision.idle) for decision in logged.decisions))
    with user.watching(logged.run, *logged.decisions[:20]) as dashboard:
        listed, tables, started_s = best_of(user), set(), time.monotonic()
        assert len(listed) == 8 < len(never_busy)
        assert set(listed) <= never_busy
        for decision in logged.decisions[20:-1]:
            send(dashboard, decision)
            user.wait_for_slot(decision)
            assert best_of(user) == listed
            tables.add(user.text("#best") + user.text("#best-of"))
        assert len(tables) <= 2 + (time.monotonic() - started_s) / 3

        user.page.click("#best td:nth-child(2)", click_count=3)
        user.move(0, 0)
        copied, last = user.evaluate("() => String(getSelection())"), logged.decisions[-1]
        send(dashboard, replace(last, idle=listed[1:], busy=listed[:1], granted=[]))
        expect(user.page.locator(".lamp").first).to_have_accessible_name("busy")
        time.sleep(3.3)
        assert (best_of(user), user.evaluate("() => String(getSelection())")) == (listed, copied)
        assert "Hz" in copied
        user.click("h1")
        user.wait_for("#best td:first-child", rf"^{listed[1]}\n")
        assert best_of(user)[:7] == listed[1:]
        assert listed[0] not in best_of(user)


def test_the_channels_of_a_fused_receiver_that_has_gone_are_not_recommended(user):
    run = describe("fused", slot_s=60.0, inputs=["a", "b"])
    halved = decide(run, 3, unsensed=[2, 3], belief=[0.9, 0.9, 0.0, 0.0])
    with user.watching(run, *(decide(run, slot) for slot in range(3)), halved):
        assert sorted(best_of(user)) == [0, 1]


def test_a_pause_holds_the_picture_while_the_run_goes_on_and_can_scroll_back(anyone, tmp_path):
    logged = Logged(tmp_path / "a.jsonl", slots=700, channels=8, branches=8, **UNHURRIED)
    with anyone.watching(logged.run, *logged.decisions[:600]) as dashboard:
        anyone.click("#pause")
        pictures = [anyone.pixels(plot) for plot in ("waterfall", "beliefs")]
        send(dashboard, *logged.decisions[600:])
        anyone.wait_for_slot(logged.decisions[-1])
        assert anyone.text("#state").lower() == "paused"
        assert all(map(np.array_equal, pictures, map(anyone.pixels, ("waterfall", "beliefs"))))
        assert anyone.in_view()[2:] == [300 * 60, 600 * 60]
        anyone.click("#time-scroll")
        anyone.press("Home")
        assert anyone.in_view()[2:] == [0, 300 * 60]
        anyone.click("#pause")
        assert anyone.in_view()[2:] == [400 * 60, 700 * 60]


def test_all_of_a_long_unpaced_recording_can_be_reviewed(user, tmp_path, rng):
    slots, slot = 9000, 32 * 16
    iq = noise(rng, slots * slot)
    iq[500 * slot : 501 * slot] += 10 * tone(slot, -0.25)
    iq.astype("c8").tofile(source := tmp_path / "a.cf32")
    log = tmp_path / "a.jsonl"
    with running(source=source, rate="512k", channels=32, snapshots=16, log=log) as (receiver, run):
        user.open(receiver.run.dashboard)
        user.wait_for("#state", "(?i)ended: end-of-source")
    assert log.stat().st_size > 8e6
    assert "not received" not in user.text("#tiles")
    assert user.in_view()[2:] == [0, 9]
    # Earlier slots are merged, and still show a burst of one slot at its power.
    user.move(*user.spot("waterfall", 8.5 / 32, 1 - 500.5 / slots))
    pattern = r"(\d+) slots from ([\d.]+) s: busy(?: in (\d+)% of calls)?, up to ([\d.]+) dBFS"
    merged, start_s, share, power_db = map(float, user.wait_for("#tip", pattern).groups(100))
    decisions = run.result()[round(start_s * 1000) :][: int(merged)]
    assert share == pytest.approx(100 * np.mean([8 in each.busy for each in decisions]), abs=1)
    assert power_db == pytest.approx(power_of(run.result()[500], 8), abs=0.051)
    user.page.focus(".frame")
    user.press("Home", "ArrowDown", "ArrowDown")
    check_reading(user.text("#reading"), receiver, run.result()[-2], 0)


def test_listen_serves_the_dashboard(user):
    endpoint = free_endpoint()
    command = [MABCSS, "listen", endpoint, "-q", "--dashboard", "--dashboard-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as listener:
        try:
            user.open(listener.stderr.readline().split()[-1])
            with running(bind=endpoint, dashboard=False, noiseless=True):
                expect(user.page.locator("#state")).to_have_text("live")
                expect(tile(user, "lost samples")).to_contain_text("/ 0")
                listener.kill()
                expect(user.page.locator("#state")).to_have_text("disconnected")
        finally:
            listener.kill()


def test_a_private_dashboard_answers_only_at_its_secret_address(user, hopping):
    with closing(Dashboard(0, private=True)) as dashboard:
        send(dashboard, hopping.run)
        user.open(dashboard.url)
        user.wait_for("#about", "70 channels")
        address = "/".join(dashboard.url.split("/")[:3])
        for path in ("/", "/messages?after=-0", f"/{'a' * 22}/messages?after=-0"):
            assert user.page.request.get(address + path).status == 403
