"""The receiver as a Gymnasium environment. Importing this registers `mabcss/Sensing-v0`."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from policy.interfaces import Indices, Outlook, Problem
from receiver.bus.messages import Decision
from receiver.errors import InputError
from receiver.frontends.preview import count_channels, replay_survey
from receiver.frontends.surveys.replay import reopening
from receiver.loop.run import Receiver
from receiver.settings import Settings

_Belief = NDArray[np.float32]
_Action = NDArray[np.int8]


class _Agent:
    """The policy through which the environment's actions reach the loop."""

    def __init__(self, problem: Problem) -> None:
        self.channels: Indices = np.empty(0, np.int64)

    def plan(self, outlook: Outlook) -> Indices:
        return self.channels if len(self.channels) else np.array([outlook.belief.argmax()])


class SensingEnv(gymnasium.Env[_Belief, _Action]):
    """A step is a slot. Options are those of `Receiver`; `slots` is an episode's length.

    The observation is each channel's probability of being idle, the action marks the channels
    to sense, and the reward counts idle calls, less `false_idle_cost` for each wrong one.
    On a survey, each episode starts at its first sweep.
    """

    def __init__(
        self, false_idle_cost: float = 10.0, render_mode: None = None, **options: Any
    ) -> None:
        self._settings = Settings.load(
            None, **{"slots": 200, "policy": "myopic", "bind": "none", "fast": True} | options
        )
        if "policy" in options or self._settings.dwell_count > 1:
            raise InputError(
                "the agent is the policy, and acts once a slot; drop policy and dwells"
            )
        if not self._settings.emulated:
            raise InputError("rewards need the truth; drop source, or name a survey")
        if self._settings.surveyed:
            if self._settings.retune:
                raise InputError("an episode on a survey steps through every sweep; drop retune")
            with replay_survey(self._settings) as replay:
                sweeps = sum(1 for _ in itertools.islice(replay, self._settings.slots))
            self._settings = dataclasses.replace(self._settings, slots=sweeps)
        if not self._settings.channels_given:
            with reopening():
                channels = count_channels(self._settings)
            self._settings = dataclasses.replace(self._settings, channels=channels)
        self._false_idle_cost = false_idle_cost
        self._receiver: Receiver | None = None
        self._decisions: Iterator[Decision] = iter(())
        self.observation_space = spaces.Box(0, 1, (self._settings.channels,), np.float32)
        self.action_space = spaces.MultiBinary(self._settings.channels)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[_Belief, dict[str, Any]]:
        if seed is None and self._receiver is None:
            seed = self._settings.seed
        super().reset(seed=seed)
        self.close()
        world_seed = int(self.np_random.integers(2**63))
        with reopening():
            self._receiver = Receiver(self._settings, policy=self._new_agent, seed=world_seed)
        self._decisions, self._slots = iter(self._receiver), self._receiver.run.slots
        return np.array(self._receiver.belief, np.float32), {}

    def _new_agent(self, problem: Problem) -> _Agent:
        self._agent = _Agent(problem)
        return self._agent

    def step(self, action: _Action) -> tuple[_Belief, float, bool, bool, dict[str, Any]]:
        if np.shape(action) != self.action_space.shape:
            raise InputError(
                f"an action is a 0 or 1 for each of {self._settings.channels} channels"
            )
        if self._receiver:
            self._agent.channels = np.flatnonzero(action)
        if (decision := next(self._decisions, None)) is None:
            raise gymnasium.error.ResetNeeded("no episode is running; call reset")
        wrong = len(set(decision.idle).intersection(decision.truth or ()))
        reward = len(decision.idle) - wrong * (1 + self._false_idle_cost)
        info = {
            name: getattr(decision, name) for name in ("sensed", "idle", "busy", "status", "truth")
        }
        truncated = decision.slot + 1 == self._slots
        return np.array(decision.belief, np.float32), float(reward), False, truncated, info

    def close(self) -> None:
        if self._receiver:
            self._receiver.close()


gymnasium.register("mabcss/Sensing-v0", entry_point="receiver.environment:SensingEnv")
