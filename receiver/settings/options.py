"""Every option, and what follows from them."""

import dataclasses
from dataclasses import dataclass

from receiver.settings.band import BandSettings, UnstatedChannels, names_a_survey, split_sources
from receiver.settings.radio import RadioSettings
from receiver.settings.running import RunningSettings
from receiver.settings.sensing import ADAPTIVE_DWELLS, SensingSettings
from receiver.settings.world import WorldSettings

_EMULATOR_BRANCHES = 8
#: Given with a survey, these replay it through the emulator.
EMULATOR_OPTIONS = {
    *(field.name for field in dataclasses.fields(WorldSettings)),
    *("branches", "window", "retune", "snapshots", "policy", "revisit", "decoder", "dwells"),
    *("min_snr", "noise_floor"),
}


@dataclass(frozen=True, kw_only=True)
class Options(RunningSettings, WorldSettings, SensingSettings, RadioSettings, BandSettings):
    @property
    def surveyed(self) -> bool:
        return self.source != "emulator" and names_a_survey(self.source, self.format)

    @property
    def has_iq(self) -> bool:
        return not (self.source == "emulator" or self.surveyed)

    @property
    def emulator_options(self) -> list[str]:
        """Those in use that mean nothing to a survey unless the emulator replays it."""
        return sorted(n for n in EMULATOR_OPTIONS if getattr(self, n) != getattr(Options, n))

    @property
    def emulated(self) -> bool:
        """Whether the emulator makes the signals, from its chains or from a survey."""
        if self.surveyed:
            return self.frontend == "emulator" or bool(self.emulator_options)
        return self.source == "emulator"

    @property
    def has_mixer(self) -> bool:
        """Whether the radio is behind an analog mixer."""
        return self.frontend == "mixer"

    @property
    def channels_given(self) -> bool:
        """False while N is left to a survey, a channel plan or a mixer that has not been opened."""
        return not isinstance(self.channels, UnstatedChannels)

    @property
    def sources(self) -> list[str]:
        return split_sources(self.source)

    @property
    def radio_arguments(self) -> str | None:
        scheme, _, arguments = self.sources[0].partition(":")
        return arguments if scheme == "soapy" else None

    def branches_of(self, channels: int) -> int:
        default = min(channels, _EMULATOR_BRANCHES) if self.emulated else channels
        return self.window or self.branches or default

    @property
    def branch_count(self) -> int:
        return self.branches_of(self.channels)

    @property
    def dwell_count(self) -> int:
        return self.dwells or (ADAPTIVE_DWELLS if self.policy == "adaptive" else 1)

    @property
    def follows_paper(self) -> bool:
        return self.policy in ("paper", "paper-threshold", "optimal")

    @property
    def busy_limit(self) -> int:
        """The paper's Gamma. Its text prints ceil(K/2) - 1, but its results need floor(K/2)."""
        if self.gamma is not None:
            return self.gamma
        if self.branch_count == self.channels:
            return 0
        return self.branch_count // 2 if self.follows_paper else self.branch_count - 1
