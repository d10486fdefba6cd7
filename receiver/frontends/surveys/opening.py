"""Opens a survey, with its bins as the channels or grouped under --band."""

from contextlib import ExitStack, closing

import numpy as np

from receiver.frontends.interfaces import FrontEnd
from receiver.frontends.plans.channels import ChannelPlan
from receiver.frontends.slots import emulated_band
from receiver.frontends.surveys.front_end import (
    EmulatedSurveyFrontEnd,
    SurveyFrontEnd,
    surveyed_band,
    surveyed_plan,
)
from receiver.frontends.surveys.replay import Replay
from receiver.settings import Settings
from receiver.settings.consistency import check_size


def open_replay(settings: Settings, resources: ExitStack) -> tuple[Replay, ChannelPlan | None]:
    replay = resources.enter_context(closing(Replay(settings)))
    return replay, surveyed_plan(replay, settings) if settings.band else None


def open_survey(settings: Settings, rng: np.random.Generator) -> FrontEnd:
    with ExitStack() as undo:
        replay, plan = open_replay(settings, undo)
        check_size(settings, channels := len(plan) if plan else replay.channels.count)
        band = surveyed_band(emulated_band(settings, channels, plan), replay, settings)
        front_end: FrontEnd = (
            EmulatedSurveyFrontEnd(band, replay, plan, settings, rng)
            if settings.emulated
            else SurveyFrontEnd(band, replay, plan)
        )
        undo.pop_all()
    return front_end
