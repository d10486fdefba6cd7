"""What both pages share: the waterfall and its controls, checked against the log."""

import re

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from msgspec.structs import replace

from receiver.advice import MEANINGS
from receiver.status import Status
from tests.receiver.dashboard.support import (
    BUSY,
    GRANTED,
    IDLE,
    UNKNOWN,
    UNSENSED,
    call_of,
    check_reading,
    power_of,
)
from tests.support import receive

both_pages = pytest.mark.parametrize("page", ["dashboard", "report"])


def cells_of(user, logged, page):
    """The waterfall's colour for each slot, in all channels but the last, where labels stand."""
    pixels = user.pixels("waterfall")
    rows = [int(logged.down(decision, page) * len(pixels)) for decision in logged.decisions]
    columns = [int(logged.across(c) * pixels.shape[1]) for c in range(logged.run.channels - 1)]
    return pixels[np.ix_(rows, columns)][..., :3]


def drag(user, plot, start, end):
    user.move(*user.spot(plot, *start))
    user.down()
    user.move(*user.spot(plot, *end))
    user.up()


@both_pages
def test_the_layers_show_the_power_the_calls_and_the_grants_of_the_log(anyone, recording, page):
    anyone.review(recording, page)
    decisions, channels = recording.decisions, range(15)
    anyone.click("#show-power")
    inks = {"idle": IDLE, "busy": BUSY, "unknown": UNKNOWN}
    expected = [
        [GRANTED if c in d.granted else inks[call_of(d, c)] for c in channels] for d in decisions
    ]
    assert len(np.unique(np.reshape(expected, (-1, 3)), axis=0)) == 4
    assert cells_of(anyone, recording, page).tolist() == expected
    for layer in ("power", "calls", "grants"):
        anyone.click(f"#show-{layer}")
    lightness = cells_of(anyone, recording, page) @ [0.2126, 0.7152, 0.0722]
    power_db = [[power_of(decision, channel) for channel in channels] for decision in decisions]
    assert np.corrcoef(lightness.ravel(), np.ravel(power_db))[0, 1] > 0.97


@both_pages
def test_pointing_at_an_earlier_burst_reads_that_cells_power_and_time(anyone, recording, page):
    anyone.review(recording, page)
    assert "time in the file" in anyone.text("#time-axis")
    for slot, channel in ((12, 5), (27, 5), (90, 2), (105, 12), (105, 1)):
        decision = recording.decisions[slot]
        down = recording.down(decision, page)
        anyone.move(*anyone.spot("waterfall", recording.across(channel), down))
        check_reading(anyone.text("#tip"), recording, decision, channel)


@both_pages
def test_a_drag_zooms_within_limits_and_a_slip_selects(anyone, recording, page):
    anyone.review(recording, page)
    whole = anyone.in_view()
    assert whole == pytest.approx([433.15, 434.75, 0, recording.length_s], abs=1e-4)
    burst = recording.decisions[12]
    x, y = anyone.spot("waterfall", recording.across(5), recording.down(burst, page))
    anyone.move(x, y)
    anyone.down()
    anyone.move(x + 2, y + 2)
    anyone.up()
    assert anyone.in_view() == whole
    check_reading(anyone.text("#reading"), recording, burst, 5)

    anyone.move(*anyone.spot("waterfall", 0.25, 0.25))
    anyone.down()
    anyone.move(*(end := anyone.spot("waterfall", 0.75, 0.75)))
    box = anyone.evaluate(
        "() => document.querySelector('.dragged').getBoundingClientRect().toJSON()"
    )
    assert (box["right"], box["bottom"]) == pytest.approx(end, abs=1.5)
    anyone.up()
    half = [433.55, 434.35, recording.length_s / 4, recording.length_s * 3 / 4]
    assert anyone.in_view() == pytest.approx(half, abs=0.011)
    assert anyone.in_view()[2:] == pytest.approx(half[2:], abs=1.5 * recording.run.slot_s)

    drag(anyone, "waterfall", (0.5, 0.5), (0.53, 0.56))
    low, high, first_s, last_s = anyone.in_view()
    assert high - low == pytest.approx(0.4, abs=0.011)
    assert 5.9 < (last_s - first_s) / recording.run.slot_s < 7.1
    anyone.click("#reset")
    assert anyone.in_view() == whole


@both_pages
def test_the_keyboard_alone_reads_zooms_and_finds_a_frequency(anyone, recording, page):
    anyone.review(recording, page)
    whole = anyone.in_view()
    anyone.press(*["Tab"] * 4, "Home", *["ArrowRight"] * 5, *["ArrowDown"] * 13)
    decision = recording.decisions[-13 if page == "dashboard" else 12]
    check_reading(anyone.text("#reading"), recording, decision, 5)
    assert anyone.text("#spoken").startswith("Channel 5, 433.70 MHz. At ")
    anyone.press("+", ".", ".")
    low, high, first_s, last_s = anyone.in_view()
    assert (high - low, low < 433.7 < high) == (pytest.approx(0.8, abs=0.011), True)
    assert first_s <= decision.offset_s < last_s < first_s + recording.length_s / 3.8
    anyone.press("PageDown")
    assert (anyone.in_view()[2] < first_s) == (page == "dashboard")
    assert anyone.in_view()[2] != first_s
    anyone.press("Tab", "Tab", *"434.6", "Enter")
    assert anyone.text("#reading").startswith("Channel 14, 434.60 MHz")
    assert anyone.in_view()[1] >= 434.65
    anyone.click("#deselect")
    anyone.press("0")
    assert anyone.in_view() == whole


def test_a_frequency_is_found_as_people_type_it(user, recording):
    user.review(recording, "report")
    right = ["433.92M", "433,92 MHz", " 433.92", "433920 kHz", "433,920,000", "0.43392ghz", "ch 7"]
    for typed in (*right, "4.3392e8", "868M", "ch 16", "433.92 Hz", "<b>", ""):
        user.page.fill("#go", typed)
        user.press("Enter")
        if typed in (*right, "4.3392e8"):
            assert user.text("#reading").startswith("Channel 7, 433.90 MHz"), typed
            user.click("#deselect")
        else:
            assert "from 433.15 to 434.75 MHz" in user.text("#go-error"), typed
            assert user.page.is_hidden("#details")


@both_pages
def test_a_phone_fits_the_page_and_reads_and_zooms_by_touch(phone, recording, page):
    phone.review(recording, page)
    assert phone.evaluate("() => document.documentElement.scrollWidth") == 390
    burst = recording.decisions[12]
    x, y = phone.spot("waterfall", recording.across(5), recording.down(burst, page))
    phone.page.touchscreen.tap(x, y)
    check_reading(phone.wait_for("#reading", "(?s).+At.+")[0], recording, burst, 5)
    phone.evaluate("() => scrollBy(0, 300)")
    box = phone.page.locator("#details").bounding_box()
    assert box["y"] + box["height"] == pytest.approx(844, abs=1)

    phone.page.tap("#time-in")
    first_s, last_s = phone.in_view()[2:]
    assert first_s <= burst.offset_s < last_s < first_s + recording.length_s / 1.9

    # Last, since a tap straight after a swipe only stops the swipe.
    finger = phone.page.context.new_cdp_session(phone.page)
    for kind, *places in (("Start", 0.25), ("Move", 0.5), ("Move", 0.75), ("End",)):
        points = [dict(zip("xy", phone.spot("waterfall", at), strict=True)) for at in places]
        finger.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    phone.wait_for("#in-view", "433.55 to 434.35 MHz")


@both_pages
def test_a_clipped_stretch_says_so_and_what_to_do(user, recording, page):
    user.review(recording, page)
    clipped = [decision for decision in recording.decisions if decision.status == "clipped"]
    share = f"{len(clipped) / len(recording.decisions):.0%}"
    assert re.search(f"(?i)clipped in {share} of the slots.*Lower the gain", user.text("#troubles"))
    if page == "dashboard":
        assert user.text(".tile").splitlines() == ["clipped", f"status of {share} of slots"]
    drag(user, "waterfall", (0.5, 0.4), (0.5, 0.6))
    assert user.text("#troubles") == ""


def test_every_status_but_ok_is_explained():
    assert set(MEANINGS) == set(Status) - {Status.OK}


@both_pages
def test_a_retune_is_a_gap_of_its_true_length(user, hopping, page):
    user.review(hopping, page)
    pixels = user.pixels("waterfall")
    is_gap = pixels[:, :60, 3].min(axis=1) == 0
    seconds = (np.arange(len(pixels)) + 0.5) / len(pixels) * hopping.length_s
    starts_s = np.array([decision.offset_s for decision in hopping.decisions])
    into_s = seconds - starts_s[np.searchsorted(starts_s, seconds) - 1]
    expected = (into_s > hopping.run.slot_s)[:: -1 if page == "dashboard" else 1]
    assert 0.5 < expected.mean() < 0.7
    assert (is_gap != expected).mean() < 0.02
    down = np.mean([hopping.down(decision, page) for decision in hopping.decisions[3:5]])
    user.move(*user.spot("waterfall", 0.5, down))
    assert "No data for 20 ms" in user.text("#tip")


@both_pages
@pytest.mark.parametrize("screen", ["user", "phone"])
def test_an_accessibility_checker_finds_no_fault(request, recording, page, screen):
    user = request.getfixturevalue(screen)
    if page == "dashboard" and screen == "phone":
        with user.watching(*recording.whole[:-1]):
            pass
        user.wait_for("#state", "(?i)disconnected")
    else:
        user.review(recording, page)
    user.press(*["Tab"] * 4, "ArrowDown")
    user.click("a[href='#keys']")
    assert "A transmitter goes by grants" in user.text("#terms")
    results = Axe().run(user.page)
    assert len(results.response["passes"]) > 20
    assert results.violations_count == 0, results.generate_report()


def test_each_state_stands_at_its_frequency_in_uneven_and_disjoint_ranges(user):
    (first,), receiver = receive(slots=1, channels=7, branches=7)
    run = replace(receiver.run, frequencies_hz=[433e6, 434e6, 435e6, 438e6, 868e6, 869e6, 870e6])
    with user.watching(run, replace(first, sensed=[0, 1, 2, 3, 5, 6], idle=[0, 6], busy=[1, 3, 5])):
        user.click("#show-power")
        row = user.pixels("waterfall")[1, :, :3]
    assert "432.5 to 438.5, 867.5 to 870.5 MHz" in user.text("#about")
    # 9 MHz in all, and a break of a thirtieth of the 7 MHz that channels cover.
    places = np.array([0.5, 1.5, 2.5, 4, 5.5, *(6 + 7 / 30 + np.array([0.5, 1.5, 2.5]))])
    colours = row[(places / (9 + 7 / 30) * len(row)).astype(int)].tolist()
    assert colours == [IDLE, BUSY, UNKNOWN, [0, 0, 0], BUSY, UNSENSED, BUSY, IDLE]


@pytest.mark.parametrize("channels", [1024, 12_000])
def test_one_busy_channel_among_many_shows_and_can_be_read_and_zoomed_to(user, channels):
    (first,), receiver = receive(slots=1, channels=channels, branches=channels, noiseless=True)
    busy = channels // 2 + 3
    idle = [channel for channel in first.sensed if channel != busy]
    with user.watching(receiver.run, replace(first, idle=idle, busy=[busy])):
        user.click("#show-power")
        row = user.pixels("waterfall")[1, :, :3]
        (x,) = np.flatnonzero((row != IDLE).any(axis=1))
        assert x == pytest.approx(len(row) * busy / channels, abs=1)
        user.move(*user.spot("waterfall", (x + 0.5) / len(row)))
        assert user.text("#tip").startswith(f"Channel {busy},")
        drag(user, "powers", (0.49, 0.5), (0.51, 0.5))
        assert (user.pixels("waterfall")[1, :, :3] == BUSY).all(axis=1).sum() >= 3


def test_the_states_differ_in_lightness_alone():
    colours = np.array([UNSENSED, IDLE, GRANTED, UNKNOWN, BUSY])
    luminance = ((colours / 255 + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722] + 0.05
    assert min(luminance[1:] / luminance[:-1]) > 1.3
    assert min(luminance[[1, 3, 4]] / luminance[[0, 1, 3]]) > 1.6
