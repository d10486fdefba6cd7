"""What a source holds, read without a run: `compare` and the environment size theirs by it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from policy.interfaces import Floats
from receiver.frontends.plans.channels import ChannelPlan
from receiver.frontends.surveys.front_end import sweeps_of
from receiver.frontends.surveys.opening import open_replay
from receiver.settings import Settings


@contextmanager
def replay_survey(settings: Settings) -> Iterator[Iterator[Floats]]:
    """Each sweep's channels: 1 busy, 0 idle and NaN unknown."""
    with ExitStack() as resources:
        yield (rows[0] for rows in sweeps_of(*open_replay(settings, resources)))


def count_channels(settings: Settings) -> int:
    """The N of a survey, or of the emulator under a channel plan."""
    if not settings.surveyed:
        return len(ChannelPlan.of(settings))
    with ExitStack() as resources:
        replay, plan = open_replay(settings, resources)
        return len(plan) if plan else replay.channels.count
