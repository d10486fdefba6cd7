"""Settings of the emulated world."""

from dataclasses import dataclass

from receiver import parsing
from receiver.settings.option import option


@dataclass(frozen=True, kw_only=True)
class WorldSettings:
    p00: tuple[float, ...] = option(
        (0.9,),
        parsing.probabilities,
        "P[,P...]",
        "P(idle stays idle): one for all channels, or one for each.",
    )
    p10: tuple[float, ...] = option(
        (0.4,),
        parsing.probabilities,
        "P[,P...]",
        "P(busy turns idle): one for all channels, or one for each.",
    )
    snr: tuple[float, float] = option(
        (5.0, 20.0), parsing.decibel_range, "LO:HI", "The emulator's range of SNRs, in dB."
    )
    hold_snr: bool = option(
        False, parsing.switch, None, "Draw an SNR once a transmission, not every slot."
    )
    noiseless: bool = option(
        False, parsing.switch, None, "Emulate the paper's model, without noise."
    )
    gamma: int | None = option(
        None,
        parsing.integer(0, 65535),
        "G",
        "With --noiseless, a mixed slot with more than G busy fails. Default: K // 2 for paper, "
        "else K - 1.",
    )
