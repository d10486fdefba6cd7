"""The Gymnasium environment."""

import re
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from tests.support import ROOT

ENVIRONMENT = "receiver.environment:mabcss/Sensing-v0"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"noiseless": True, "channels": 12, "branches": 4}])
def test_the_environment_passes_gymnasiums_checker(options):
    with gymnasium.make(ENVIRONMENT, **options) as env:
        check_env(env.unwrapped)


def test_an_episode_senses_the_action_and_rewards_its_idle_channels():
    with gymnasium.make(ENVIRONMENT, noiseless=True, channels=6, branches=2, slots=5) as env:
        env.reset(seed=0)
        for step in range(5):
            _, reward, terminated, truncated, info = env.step(np.array([0, 1, 0, 0, 1, 0], np.int8))
            assert reward == len({1, 4} - set(info["truth"]))
            assert (terminated, truncated) == (False, step == 4)
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(np.ones(6, np.int8))


def test_the_example_agent_beats_sensing_k_channels():
    shown = subprocess.check_output(
        [sys.executable, ROOT / "examples" / "gymnasium_agent.py"], text=True
    )
    assert float(re.search(r"([\d.]+) a slot", shown)[1]) > 8
