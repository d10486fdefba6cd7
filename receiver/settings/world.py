"""Settings of the emulated world."""

from dataclasses import dataclass

from channel_emulator import IMPAIRMENTS, TRAFFIC
from receiver.settings import parsing
from receiver.settings.option import option


def _impairments(value: object) -> tuple[str, ...]:
    names = set(map(parsing.one_of((*IMPAIRMENTS, "all")), parsing.parts(value, ",")))
    return tuple(name for name in IMPAIRMENTS if names & {name, "all"})


def _traffic(value: object) -> tuple[str, ...]:
    names = set(map(parsing.one_of(TRAFFIC), parsing.parts(value, ",")))
    return tuple(name for name in TRAFFIC if name in names)


def _jump(value: object) -> tuple[int, float]:
    parts = parsing.parts(value, ":")
    if len(parts) != 2:
        raise ValueError("must be SLOT:SHARE, like 2000:0.8")
    return parsing.integer(0, 10**15)(parts[0]), parsing.probability()(parts[1])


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
    impair: tuple[str, ...] | None = option(
        None,
        _impairments,
        "NAME[,NAME...]",
        f"What real signals do: all, or some of {', '.join(IMPAIRMENTS)}.",
    )
    jump: tuple[int, float] | None = option(
        None,
        _jump,
        "SLOT:SHARE",
        "From this slot on, every channel is busy for this share of the time.",
    )
    traffic: tuple[str, ...] | None = option(
        None,
        _traffic,
        "NAME[,NAME...]",
        f"Split the band among some of {', '.join(TRAFFIC)}. Default: markov alone.",
    )
    reschedule: int | None = option(
        None, parsing.integer(1, 10**15), "SLOT", "At this slot, every schedule is drawn afresh."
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
