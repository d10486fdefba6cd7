"""Opens a survey, with its bins as the channels or grouped under --band."""

import dataclasses
from contextlib import ExitStack, closing

import numpy as np

from receiver.frontends.interfaces import FrontEnd
from receiver.frontends.plans.channels import ChannelPlan
from receiver.frontends.slots import emulated_band
from receiver.frontends.surveys.front_end import SurveyFrontEnd, surveyed_band, surveyed_plan
from receiver.frontends.surveys.replay import Replay
from receiver.settings import Settings


def open_replay(settings: Settings, resources: ExitStack) -> tuple[Replay, ChannelPlan | None]:
    """A channel plan is made from all of the survey's bins."""
    of_bins = (
        dataclasses.replace(settings, channels=Settings.channels) if settings.band else settings
    )
    replay = resources.enter_context(closing(Replay(of_bins)))
    return replay, surveyed_plan(replay, settings) if settings.band else None


def open_survey(settings: Settings, rng: np.random.Generator) -> FrontEnd:
    with ExitStack() as undo:
        replay, plan = open_replay(settings, undo)
        if plan:
            settings = plan.applied_to(settings)
        else:
            settings = dataclasses.replace(settings, channels=replay.channels.count)
        band = surveyed_band(emulated_band(settings, plan), replay, settings)
        front_end = SurveyFrontEnd(band, replay, settings, rng)
        undo.pop_all()
    return front_end
