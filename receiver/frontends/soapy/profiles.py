"""All that is particular to a driver, where its source differs from what it reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

Spans = tuple[tuple[float, float], ...]


@dataclass(frozen=True, slots=True)
class Stage:
    """An element of the driver's gain."""

    name: str
    #: The library rounds to this, while the driver echoes the request. 0: it does not round.
    step: float = 0
    #: The only settings that take effect, where the driver echoes any other.
    only: tuple[float, ...] = ()
    #: The highest setting, where the driver states a higher one.
    top: float | None = None
    #: Whether a higher setting gives less gain.
    reduces: bool = False
    #: The share of its range at which it stays unless it is named. None: it follows --gain DB.
    rest: float | None = None


@dataclass(frozen=True, slots=True)
class LibraryNeed:
    """A radio is driven rightly only if the library that exports `symbol` contains `text`."""

    symbol: str
    text: str
    fault: str


@dataclass(frozen=True, slots=True)
class Profile:
    """The defaults are the cautious profile, which an unknown driver gets."""

    #: The true tuning range. None: as stated. No radio is tuned outside it.
    range_hz: Spans | None = None
    #: The true sample rates. None: as stated.
    rates_hz: Spans | None = None
    #: Whether a refused rate reads back as asked, so that only those rates may be asked for.
    echoes_rate: bool = False
    #: The rate without --rate. None: the nearest to the one that the driver starts with.
    rate_hz: float | None = None
    #: Whether the radio has a clock of its own, whose rate must be checked.
    own_clock: bool = True
    #: The analog filter is set to the widest that is at most this share of the rate.
    filter_share: float = 1.0
    #: The share of the rate that the decimating filters pass.
    passband_share: float = 0.8
    #: The stages that the receiver sets itself. Empty: the driver spreads the gain.
    stages: tuple[Stage, ...] = ()
    #: The gain without --gain. None: the middle of its range.
    gain_db: float | None = None
    #: Whether the radio forgets its gain and driver settings while it does not stream.
    forgets_when_idle: bool = False
    #: The time allowed for a retune where the samples do not show it.
    settle_s: float = 0.1
    #: Whether the stream takes `bufflen` and `buffers`, which shorten a batch.
    sizes_batches: bool = False
    #: The length in batches of a ring that can deliver one of them again.
    repeating_ring: int = 0
    #: Driver settings that are written before the user's.
    presets: tuple[str, ...] = ()
    #: Driver settings that are not passed on, and why.
    withheld: Mapping[str, str] = field(default_factory=dict)
    needs: LibraryNeed | None = None


#: On any driver, stages of these names stay off unless they are named.
AMPLIFIERS = ("AMP", "PREAMP")

# rtl_power waits 5 ms after a retune, and the HackRF's sweep firmware under 1 ms.
_RTLSDR = Profile(passband_share=0.9, stages=(Stage("TUNER"),), settle_s=0.01, sizes_batches=True)
# Its oscillator stops at 1770 / 64 MHz, and lies at least 1.45 MHz above the centre. Below that
# the library still reports success.
_R82XX = replace(
    _RTLSDR,
    range_hz=((26.3e6, 1764e6),),
    withheld={
        "offset_tune": "this tuner has no offset tuning, and the rtl-sdr-blog library "
        "switches the bias tee on in its place"
    },
)
_BLOG_V4 = replace(
    _R82XX,
    range_hz=((0.5e6, 1764e6),),
    needs=LibraryNeed(
        "rtlsdr_open",
        "Blog V4",
        "a librtlsdr before 2.0 mistunes an RTL-SDR Blog V4; install 2.0 or later",
    ),
)
_DIRECT_HZ = ((0.0, 28.8e6),)
_RTL, _V4 = {"driver": ("rtlsdr",)}, {"product": ("blog v4",)}
_DIRECT = {"direct_samp": ("1", "2")}

# The first row whose every condition holds applies. "driver" is the key that the open device
# gives, which SoapyRemote takes from the real driver.
_TABLE: tuple[tuple[Mapping[str, tuple[str, ...]], Profile], ...] = (
    (_RTL | _V4 | _DIRECT, replace(_BLOG_V4, range_hz=_DIRECT_HZ)),
    (_RTL | _V4, _BLOG_V4),
    (_RTL | _DIRECT, replace(_R82XX, range_hz=_DIRECT_HZ)),
    # The driver drops a gain's decimals, and these two tuners take only exact values.
    (
        _RTL | {"hardware": ("e4000",)},
        replace(_RTLSDR, stages=(Stage("TUNER", only=(-1, 4, 9, 14, 19, 24, 29, 34, 42)),)),
    ),
    (_RTL | {"hardware": ("fc0012",)}, replace(_RTLSDR, stages=(Stage("TUNER", only=(-4, 19.2)),))),
    (_RTL | {"hardware": ("fc0013",)}, _RTLSDR),
    (
        _RTL | {"hardware": ("fc2580",)},
        replace(_RTLSDR, range_hz=((146e6, 308e6), (438e6, 924e6))),
    ),
    (_RTL, _R82XX),
    (
        {"driver": ("hackrf",)},
        Profile(
            range_hz=((1e6, 6e9),),
            rates_hz=((1e6, 20e6),),
            echoes_rate=True,
            rate_hz=10e6,
            filter_share=0.75,
            passband_share=1.0,
            stages=(Stage("LNA", 8), Stage("VGA", 2), Stage("AMP", 14, rest=0)),
            gain_db=36,
            # Its firmware switches the amplifier and the bias tee off whenever a stream stops.
            forgets_when_idle=True,
            settle_s=0.01,
            repeating_ring=15,
            # Until it is written, it reads back uninitialised memory.
            presets=("bias_tx=false",),
        ),
    ),
    (
        {"driver": ("airspy",)},
        Profile(
            range_hz=((24e6, 1750e6),),
            echoes_rate=True,
            stages=(Stage("LNA", 1, top=14), Stage("MIX", 1), Stage("VGA", 1)),
            gain_db=24,
            settle_s=0.01,
        ),
    ),
    (
        {"driver": ("airspyhf",)},
        Profile(
            range_hz=((9e3, 31e6), (60e6, 260e6)),
            echoes_rate=True,
            stages=(Stage("RF", 6), Stage("LNA", 6, rest=0)),
        ),
    ),
    (
        {"driver": ("sdrplay",)},
        Profile(stages=(Stage("IFGR", 1, reduces=True), Stage("RFGR", 1, reduces=True, rest=0.5))),
    ),
    ({"driver": ("virtual",)}, Profile(own_clock=False, passband_share=1.0)),
)


def profile_for(facts: Mapping[str, str]) -> Profile:
    """`facts`: the driver's and the hardware's key, the USB product, and --driver-settings."""
    for conditions, profile in _TABLE:
        if all(facts.get(key, "").lower() in values for key, values in conditions.items()):
            return profile
    return Profile()
