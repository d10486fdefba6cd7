"""Drives either page in either browser as a user would, and reads what it shows."""

import base64
import io
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
from marionette_driver.keys import Keys
from matplotlib.image import imread
from playwright.sync_api import expect

from receiver import Decision, Receiver
from receiver.bus.messages import Run, Summary, decode, encode
from receiver.dashboard.server import Dashboard
from receiver.report.page import write_report
from tests.support import receive

PATIENCE_S = 30
expect.set_options(timeout=1000 * PATIENCE_S)

UNSENSED, IDLE, UNKNOWN, BUSY = [10, 12, 16], [36, 112, 184], [169, 169, 176], [255, 216, 77]
GRANTED, OLD = [23, 147, 108], [89, 98, 111]
# A plot stands inside the margins of its canvas.
_PLOT_BOX = """(id) => {
  const canvas = document.getElementById(id);
  canvas.scrollIntoView({ block: "nearest" });
  const { left, top } = canvas.getBoundingClientRect();
  const [width, height] = [canvas.clientWidth - 78, canvas.clientHeight - 30];
  return [left + 66, top + 8, width, height];
}"""


class Logged:
    """A run, as its log has it."""

    def __init__(self, path, **options):
        receive(log=path, **options)
        self.path, messages = path, list(map(decode, path.read_bytes().splitlines()))
        self.run, self.summary = messages[0], messages[-1]
        assert (type(self.run), type(self.summary)) == (Run, Summary)
        self.decisions = [message for message in messages if isinstance(message, Decision)]
        self.whole = [self.run, *self.decisions, self.summary]

    def down(self, decision, page):
        """How far down the waterfall of the whole run a slot's middle is."""
        share = (decision.offset_s + self.run.slot_s / 2) / self.length_s
        return 1 - share if page == "dashboard" else share

    def across(self, channel):
        return (channel + 0.5) / self.run.channels

    @property
    def length_s(self):
        return self.decisions[-1].offset_s + self.run.slot_s


def power_of(decision, channel):
    return decision.power_db[decision.sensed.index(channel)]


def call_of(decision, channel):
    calls = (("idle", decision.idle), ("busy", decision.busy), ("unknown", decision.sensed))
    return next((name for name, channels in calls if channel in channels), "not sensed")


def check_reading(text, logged, decision, channel):
    """The channel, time, call, power, grant and status of one cell."""
    assert re.match(r"Channel (\d+)", text)[1] == str(channel)
    seconds, facts = re.search(r"At ([\d.]+) s: (.*)", text).groups()
    call, *rest = facts.split(", ")
    assert abs(float(seconds) - decision.offset_s) < logged.run.slot_s / 10
    assert call == call_of(decision, channel)
    if channel in decision.sensed and power_of(decision, channel) is not None:
        assert abs(float(rest.pop(0).split()[0]) - power_of(decision, channel)) < 0.051
    granted, troubled = channel in decision.granted, decision.status != "ok"
    assert rest == ["granted"] * granted + [decision.status] * troubled


def send(dashboard, *messages):
    for message in messages:
        dashboard.send(message, encode(message))


@contextmanager
def running(**options):
    options = {"bind": "none", "dashboard": True, "dashboard_port": 0, "wait": True} | options
    with Receiver(seed=1, **options) as receiver, ThreadPoolExecutor(1) as pool:
        try:
            yield receiver, pool.submit(list, receiver)
        finally:
            receiver.stop()


class User:
    def text(self, selector):
        return self.evaluate("(selector) => document.querySelector(selector).innerText", selector)

    def texts(self, selector):
        each = "(selector) => [...document.querySelectorAll(selector)].map((at) => at.innerText)"
        return self.evaluate(each, selector)

    def wait_for(self, selector, pattern):
        """Returns the match."""
        deadline_s = time.monotonic() + PATIENCE_S
        while not (found := re.search(pattern, text := "\n".join(self.texts(selector)))):
            assert time.monotonic() < deadline_s, f"{selector} says {text!r}, not {pattern!r}"
            time.sleep(0.05)
        return found

    def wait_for_slot(self, decision):
        self.wait_for("#tiles", rf"\n{decision.slot + 1:,}\nslots")

    def spot(self, plot, across, down=0.5):
        left, top, width, height = self.evaluate(_PLOT_BOX, plot)
        return left + across * width, top + down * height

    def pixels(self, plot):
        """Rows by columns by red, green, blue and opacity."""
        url = self.evaluate("(id) => document.getElementById(id).toDataURL()", plot)
        image = imread(io.BytesIO(base64.b64decode(url.partition(",")[2])))
        return np.rint(255 * image[8:-22, 66:-12]).astype(int)

    def in_view(self):
        """The lowest and highest frequency, and the first and last second."""
        return [float(number) for number in re.findall(r"-?[\d.]+", self.text("#in-view"))]

    @contextmanager
    def watching(self, *messages):
        """The dashboard, once it has drawn the messages."""
        with closing(Dashboard(0)) as dashboard:
            send(dashboard, *messages)
            self.open(dashboard.url)
            self.wait_for_slot([each for each in messages if isinstance(each, Decision)][-1])
            yield dashboard

    def review(self, logged, page):
        """Opens the whole of a run on the "dashboard" or in its "report"."""
        if page == "dashboard":
            with self.watching(*logged.whole):
                self.wait_for("#state", "(?i)ended")
        else:
            self.read(logged.path)

    def read(self, path, **options):
        self.open(write_report(path, None, None, options).absolute().as_uri())
        self.wait_for("#in-view", " to ")

    def printed(self, path):
        """The text of the page on paper."""
        path.write_bytes(self.pdf())
        return subprocess.check_output(["pdftotext", "-layout", path, "-"], text=True)


class ChromiumUser(User):
    def __init__(self, page):
        self.page, self.open, self.evaluate, self.click = page, page.goto, page.evaluate, page.click
        self.move, self.down, self.up = page.mouse.move, page.mouse.down, page.mouse.up

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def pdf(self):
        return self.page.pdf(prefer_css_page_size=True)


class FirefoxUser(User):
    def __init__(self, marionette):
        self._firefox, self.open = marionette, marionette.navigate

    def evaluate(self, function, argument=None):
        return self._firefox.execute_script(
            f"return ({function})(arguments[0])", [argument], sandbox=None
        )

    def click(self, selector):
        self._firefox.find_element("css selector", selector).click()

    def _mouse(self):
        return self._firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})

    def move(self, x, y):
        self._mouse().pointer_move(round(x), round(y)).perform()

    def down(self):
        self._mouse().pointer_down().perform()

    def up(self):
        self._mouse().pointer_up().perform()

    def press(self, *keys):
        names = (re.sub(r"(?<=.)(?=[A-Z])", "_", key).upper() for key in keys)
        typed = [getattr(Keys, name, key) for name, key in zip(names, keys, strict=True)]
        self._firefox.actions.sequence("key", "keyboard").send_keys(typed).perform()

    def pdf(self):
        options = {"orientation": "landscape"}
        return base64.b64decode(
            self._firefox._send_message("WebDriver:Print", options, key="value")
        )
