import pytest

from receiver.fusion.session import Session
from receiver.settings.fusing import FuseSettings
from tests.fusion_support import write_log


class Kept(list):
    def send(self, message, encoded):
        self.append(message)

    def of(self, kind):
        return [message for message in self if isinstance(message, kind)]


@pytest.fixture(scope="session")
def fuse(tmp_path_factory):
    """Fuses logs, each a path or a list of messages, and returns what was published."""
    folder = tmp_path_factory.mktemp("logs")

    def fuse(*logs, **options):
        paths = [
            write_log(folder / f"{'abcd'[place]}.jsonl", *log) if isinstance(log, list) else log
            for place, log in enumerate(logs)
        ]
        kept = Kept()
        Session(FuseSettings.load(inputs=paths, bind="none", **options), [kept]).run()
        return kept

    return fuse
