"""The browsers, and the runs that their tests share."""

import shutil

import numpy as np
import pytest
from marionette_driver.marionette import Marionette
from playwright.sync_api import sync_playwright

from tests.receiver.dashboard.support import ChromiumUser, FirefoxUser, Logged
from tests.support import STORED, free_endpoint, noise, require, tone

WIDE = {"viewport": {"width": 1360, "height": 900}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
# Marionette itself switches off updates and telemetry. Without names, nothing else can be reached.
FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


@pytest.fixture(scope="module")
def chromium():
    require(program := shutil.which("chromium"), "Chromium")
    quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


def _in_chromium(chromium, screen):
    """Fails the test on any error, dialog or request that leaves the machine."""
    faults, local = [], ("http://127.0.0.1:", "file:", "data:", "blob:")
    with chromium.new_page(**screen) as page:
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda asked: asked.url.startswith(local) or faults.append(asked.url))
        yield ChromiumUser(page)
    assert faults == []


@pytest.fixture
def user(chromium):
    yield from _in_chromium(chromium, WIDE)


@pytest.fixture
def phone(chromium):
    yield from _in_chromium(chromium, PHONE)


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    require(program := shutil.which("firefox-esr"), "firefox-esr")
    home = tmp_path_factory.mktemp("firefox")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("MOZ_DISABLE_NONLOCAL_CONNECTIONS", "1")
        marionette = Marionette(
            bin=program,
            app="fxdesktop",
            port=int(free_endpoint().rpartition(":")[2]),
            headless=True,
            prefs=FIREFOX_OFFLINE,
            workspace=str(home),
            gecko_log=str(home / "log"),
        )
    try:
        marionette.start_session()
        marionette.set_window_rect(width=1360, height=1000)
        yield FirefoxUser(marionette)
    finally:
        marionette.instance.close(clean=True)


@pytest.fixture(params=["user", "firefox"], ids=["chromium", "firefox"])
def anyone(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    """120 slots of 16 channels: two bursts in channel 5, the second weaker, and one that clips."""
    folder, slot = tmp_path_factory.mktemp("recording"), 16 * 128
    iq = 0.03 * noise(np.random.default_rng(1), 120 * slot)
    for first, last, channel, amplitude in ((10, 15, 5, 0.2), (25, 30, 5, 0.04), (100, 110, 12, 3)):
        iq[first * slot : last * slot] += amplitude * tone(
            (last - first) * slot, channel / 16 - 0.5
        )
    STORED["cu8"](iq.view(float).clip(-1, 127 / 128)).tofile(source := folder / "a.cu8")
    options = {"rate": "1.6M", "center": "434M", "channels": 16, "snapshots": 128}
    return Logged(folder / "a.jsonl", source=source, max_collision=0.02, **options)


@pytest.fixture(scope="session")
def hopping(tmp_path_factory):
    world = {"band": "863M:870M:100k", "window": 7, "retune": "20ms", "policy": "sweep"}
    return Logged(tmp_path_factory.mktemp("hopping") / "a.jsonl", slots=25, **world)


@pytest.fixture(scope="session")
def wide(tmp_path_factory):
    world = {"channels": 1024, "branches": 1024, "slot_time": "50ms", "snapshots": 64}
    return Logged(tmp_path_factory.mktemp("wide") / "a.jsonl", slots=20, **world)
