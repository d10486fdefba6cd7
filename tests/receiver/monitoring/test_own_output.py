import re

import pytest

from receiver import InputError
from receiver.monitoring import relay
from tests.support import free_endpoint, mabcss, receive

OUTPUTS = """
import os, time

class Copy:
    types = ("run", "decision", "summary")
    def __init__(self):
        self.file = open("copy.jsonl", "wb")
    def send(self, message, encoded):
        print("noise on standard output")
        self.file.write(encoded + b"\\n")
    def close(self):
        self.file.close()

class Stuck:
    types = ("decision",)
    def send(self, message, encoded):
        time.sleep(600)

class Failing(Stuck):
    def send(self, message, encoded):
        1 / (message.slot % 2)

class Crashing(Stuck):
    def send(self, message, encoded):
        os._exit(1)

class Misspelt(Stuck):
    types = ("decisions",)
"""


@pytest.fixture(autouse=True)
def outputs(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(OUTPUTS)
    monkeypatch.chdir(tmp_path)


def test_an_output_of_a_listener_gets_its_types_as_they_were_logged(tmp_path, launch):
    endpoint = free_endpoint()
    launch("run", "--slots", 30, "--wait", "--bind", endpoint)
    assert mabcss("listen", endpoint, "--output", "mine:Copy", "--log", "all.jsonl").returncode == 0
    logged = (tmp_path / "all.jsonl").read_text().splitlines()
    wanted = [line for line in logged if re.match('{"type":"(run|decision|summary)"', line)]
    assert (tmp_path / "copy.jsonl").read_text().splitlines() == wanted
    assert len(wanted) == 32


@pytest.mark.parametrize(("name", "dropped"), [("Stuck", 300), ("Failing", 150), ("Crashing", 300)])
def test_a_bad_output_stops_nothing_and_its_losses_are_counted(name, dropped, caplog, monkeypatch):
    if name == "Stuck":
        monkeypatch.setattr(relay, "_BACKLOG_BYTES", 100_000)
        monkeypatch.setattr(relay, "_STUCK_S", 0.3)
    assert len(receive(slots=300, output=f"mine:{name}")[0]) == 300
    assert f"mine:{name} dropped {dropped} messages" in caplog.text


@pytest.mark.parametrize(
    ("name", "words"), [("Absent", "has no Absent"), ("Misspelt", "decisions")]
)
def test_one_that_cannot_start_is_bad_input(name, words):
    with pytest.raises(InputError, match=words):
        receive(slots=1, output=f"mine:{name}")
