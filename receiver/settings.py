"""The one definition of a run's settings. Flags, TOML keys and keyword arguments come from it."""

import dataclasses
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from receiver import parsing
from receiver.consistency import check_consistency
from receiver.errors import InputError
from receiver.frontends.formats import FORMATS

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5557"
DEFAULT_SNAPSHOTS = 1024
MOST_SNAPSHOTS = 1 << 20
POLICIES = {
    "myopic": "policy.policies:Myopic",
    "adaptive": "policy.adaptive:Adaptive",
    "paper": "policy.policies:Paper",
    "paper-threshold": "policy.policies:PaperThreshold",
    "optimal": "policy.policies:Optimal",
    "k-arm": "policy.policies:KArm",
    "sweep": "policy.policies:Sweep",
    "random": "policy.policies:Random",
}
ADAPTIVE_DWELLS = 4
_EMULATOR_BRANCHES = 8
_LARGEST_CONFIG_BYTES = 1 << 20

_Value = TypeVar("_Value")


@dataclass(frozen=True, slots=True)
class Option:
    """How a setting is read and explained. A switch has no `metavar`."""

    parse: Callable[[object], object]
    metavar: str | None
    help: str


def _option(
    default: _Value, parse: Callable[[object], Any], metavar: str | None, help: str
) -> _Value:
    return dataclasses.field(default=default, metadata={"option": Option(parse, metavar, help)})


def policy_name(policy: str | Callable[..., Any]) -> str:
    if isinstance(policy, str):
        return policy
    return f"{policy.__module__}:{getattr(policy, '__qualname__', type(policy).__name__)}"


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Values may also be given as a flag would take them, such as `rate="2.4M"`."""

    source: str = _option(
        "emulator",
        parsing.text,
        "SOURCE",
        "emulator, the path of an IQ recording, or soapy:driver=NAME[,KEY=VALUE...].",
    )
    frontend: str | None = _option(
        None,
        parsing.one_of(("emulator", "wideband")),
        "NAME",
        "emulator or wideband. Default: to suit the source.",
    )
    channels: int = _option(64, parsing.integer(1, 65536), "N", "Sub-bands.")
    branches: int | None = _option(
        None,
        parsing.integer(1, 65536),
        "K",
        "Samplers. Default: 8 in the emulator; for IQ, every channel is detected directly.",
    )
    snapshots: int | None = _option(
        None,
        parsing.integer(1, MOST_SNAPSHOTS),
        "M",
        f"Samples a branch in one slot. Default: {DEFAULT_SNAPSHOTS}.",
    )
    slot_time: float | None = _option(
        None,
        parsing.duration,
        "TIME",
        "The slot's length, such as 1ms. For IQ, another way to give M. "
        "Default in the emulator: 10ms.",
    )
    rate: float | None = _option(None, parsing.frequency(1), "HZ", "Sample rate, such as 2.4M.")
    center: float | None = _option(
        None, parsing.frequency(0), "HZ", "Centre frequency, such as 433.92M."
    )
    format: str | None = _option(
        None,
        parsing.one_of(FORMATS),
        "NAME",
        f"A raw file's samples: {', '.join(FORMATS)}. Default: its extension.",
    )
    gain: float | None = _option(
        None,
        parsing.decibels(-200, 200),
        "DB",
        "The radio's gain. Default: the middle of its range.",
    )

    policy: str | Callable[..., Any] = _option(  # noqa: RUF009
        "myopic",
        parsing.name_or_class(POLICIES),
        "NAME",
        f"{', '.join(POLICIES)}, or your own module:Class.",
    )
    decoder: str | None = _option(
        None,
        parsing.one_of(("covariance", "exact", "omp", "music")),
        "NAME",
        "covariance, exact, omp or music. Default: exact with --noiseless, else covariance.",
    )
    dwells: int | None = _option(
        None,
        parsing.integer(1, 1024),
        "D",
        f"Plans in one slot, sharing its snapshots. Default: {ADAPTIVE_DWELLS} for adaptive, "
        "else 1.",
    )
    rollout: int = _option(
        0,
        parsing.integer(0, 1000),
        "SAMPLES",
        "Futures that adaptive samples to choose a dwell; 0 is greedy.",
    )
    horizon: int = _option(5, parsing.integer(1, 30), "T", "Slots that optimal looks ahead.")
    max_false_idle: float = _option(
        0.01,
        parsing.probability(1e-6, 0.5),
        "P",
        "The highest probability of being busy at which a channel is called idle.",
    )
    min_snr: float = _option(
        0.0,
        parsing.decibels(-10, 60),
        "DB",
        "The weakest signal that counts as busy, over its channel's noise.",
    )
    noise_floor: float | None = _option(
        None,
        parsing.decibels(-250, 250),
        "DB",
        "A channel's measured noise power, on the scale of noise_db. Default: estimated.",
    )

    p00: tuple[float, ...] = _option(
        (0.9,),
        parsing.probabilities,
        "P[,P...]",
        "P(idle stays idle): one for all channels, or one for each.",
    )
    p10: tuple[float, ...] = _option(
        (0.4,),
        parsing.probabilities,
        "P[,P...]",
        "P(busy turns idle): one for all channels, or one for each.",
    )
    snr: tuple[float, float] = _option(
        (5.0, 20.0), parsing.decibel_range, "LO:HI", "The emulator's range of SNRs, in dB."
    )
    hold_snr: bool = _option(
        False, parsing.switch, None, "Draw an SNR once a transmission, not every slot."
    )
    noiseless: bool = _option(
        False, parsing.switch, None, "Emulate the paper's model, without noise."
    )
    gamma: int | None = _option(
        None,
        parsing.integer(0, 65535),
        "G",
        "With --noiseless, a mixed slot with more than G busy fails. Default: K // 2 for paper, "
        "else K - 1.",
    )

    slots: int | None = _option(
        None, parsing.integer(1, 10**15), "T", "Stop after this many slots."
    )
    seed: int | None = _option(None, parsing.integer(0, 2**63 - 1), "S", "Repeat a run exactly.")
    fast: bool = _option(False, parsing.switch, None, "Do not pace the emulator to the clock.")
    realtime: bool = _option(False, parsing.switch, None, "Pace a file to the clock.")
    bind: str = _option(
        DEFAULT_ENDPOINT, parsing.endpoint, "ENDPOINT", "Where to publish; none for no bus."
    )
    log: str | None = _option(
        None, parsing.text, "FILE", "Append every message to this .jsonl file."
    )

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(
                    self, field.name, parse_setting(field.name, value, flag(field.name))
                )
        check_consistency(self)

    @classmethod
    def load(cls, config: str | os.PathLike[str] | None = None, **overrides: Any) -> Self:
        """Settings from a TOML file, if any, with `overrides` winning."""
        values = {} if config is None else read_config(Path(config))
        # An override also wins over the file's other way of saying the same thing.
        rivals = [("fast", "realtime")]
        if overrides.get("source", values.get("source", "emulator")) != "emulator":
            rivals.append(("snapshots", "slot_time"))
        for pair in rivals:
            if any(overrides.get(name) for name in pair):
                values = {key: value for key, value in values.items() if key not in pair}
        _check_names(overrides, "")
        return cls(**(values | overrides))

    @property
    def emulated(self) -> bool:
        return self.source == "emulator"

    @property
    def radio_arguments(self) -> str | None:
        scheme, _, arguments = self.source.partition(":")
        return arguments if scheme == "soapy" else None

    @property
    def branch_count(self) -> int:
        return self.branches or min(
            self.channels, _EMULATOR_BRANCHES if self.emulated else self.channels
        )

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


OPTIONS: dict[str, Option] = {f.name: f.metadata["option"] for f in dataclasses.fields(Settings)}


def parse_setting(name: str, value: object, label: str) -> object:
    try:
        return OPTIONS[name].parse(value)
    except ValueError as error:
        raise InputError(f"{label} {value!r:.60} {error}") from None


def _check_names(values: Mapping[str, object], where: str) -> None:
    for name in values:
        if name not in OPTIONS:
            raise InputError(
                f"{where}there is no setting {name!r:.60}{parsing.suggestion(name, OPTIONS)}"
            )


def read_config(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            content = file.read(_LARGEST_CONFIG_BYTES + 1)
        if len(content) > _LARGEST_CONFIG_BYTES:
            raise InputError(f"{path} is over 1 MB, too large for a settings file")
        table = tomllib.loads(content)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check --config") from None
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from None
    values = {key.replace("-", "_"): value for key, value in table.items()}
    if len(values) < len(table):
        raise InputError(f"{path} gives one setting twice, with - and with _; keep one")
    _check_names(values, f"{path}: ")
    return {name: parse_setting(name, value, f"{path}: {name} =") for name, value in values.items()}
