"""Programs a radio. Nothing is left as found: until set, drivers read back mere constants."""

import math

from quantiphy import Quantity

from receiver.errors import InputError
from receiver.frontends.interfaces import TUNING_TOLERANCE, Stream
from receiver.frontends.soapy.channels import Channels
from receiver.frontends.soapy.gain import Gain
from receiver.frontends.soapy.library import Kwargs, take_text
from receiver.frontends.soapy.profiles import Profile, Spans
from receiver.notices import notice
from receiver.settings import Settings

# For a driver that starts at no frequency that the radio reaches.
_DEFAULT_CENTER_HZ = 100e6
_MOST_SPANS_SHOWN = 4


class Controls:
    def __init__(self, channels: Channels, profile: Profile) -> None:
        self._channels, self._profile, self._name = channels, profile, channels.name
        # SoapySDR counts the correction as a part of the frequency: it writes a tuning's
        # remainder there, and most drivers add it to what reads back.
        self._parts = channels.names("Frequencies")
        self._tuning = Kwargs.pointer({"CORR": "IGNORE"} if "CORR" in self._parts else {})

    def program(self, settings: Settings, center_hz: float | None) -> Stream:
        """Returns what the radio accepted."""
        channels, profile = self._channels, self._profile
        self._apply(profile.presets)
        # Some of these, such as direct sampling, change what the rest may be.
        in_force: dict[str, object] = {
            "driver_settings": self._apply(settings.driver_settings or ()) or None,
            "antenna": self._connect(settings.antenna) or None,
        }
        self.rates_hz = profile.rates_hz or channels.spans("SampleRate")
        self._rate_hz = self._set_rate(settings.rate)
        in_force["ppm"] = self._correct(settings.ppm)
        self.range_hz = profile.range_hz or channels.spans("Frequency")
        if center_hz is None:
            center_hz = self._center_hz()
            if not (center_hz and _within(self.range_hz, center_hz)):
                center_hz = _nearest(self.range_hz, _DEFAULT_CENTER_HZ)
        center_hz = self.tune(center_hz)
        # An RTL-SDR tunes again as its filter is set, and a gain's range may depend on the band.
        heard_hz = self._set_filter()
        self.gain = Gain(channels, profile)
        gain_db, stages = self.gain.fix(settings.gain)
        if stages:
            in_force["gain_stages"] = stages
        return Stream(
            self._rate_hz, center_hz, gain_db=gain_db, settings=in_force, heard_hz=heard_hz
        )

    def repeat(self, settings: Settings) -> None:
        """Writes the driver settings and the gain again."""
        self._apply(settings.driver_settings or ())
        self.gain.fix(settings.gain)

    def _apply(self, pairs: tuple[str, ...]) -> tuple[str, ...]:
        applied = []
        for key, _, value in (pair.partition("=") for pair in pairs):
            if reason := self._profile.withheld.get(key):
                notice(f"{key} is not passed to {self._name}: {reason}")
            elif _same(actual := self._channels.write_setting(key, value), value):
                applied.append(f"{key}={value}")
            else:
                raise InputError(
                    f"{self._name} did not take {key}={value} (it reads back {actual!r}); "
                    "`mabcss devices` lists its settings"
                )
        return tuple(applied)

    def _connect(self, antenna: str | None) -> str:
        channels = self._channels
        names = channels.names("Antennas")
        if antenna is not None:
            wanted = [name for name in names if name.lower() == antenna.lower()]
            if not wanted:
                raise InputError(
                    f"{self._name} has no --antenna {antenna}; it has {', '.join(names) or 'none'}"
                )
            channels.set("Antenna", f"--antenna {antenna}", wanted[0].encode())
        actual = [take_text(channels.ask("getAntenna", index=i)) for i in range(channels.used)]
        if antenna is not None:
            channels.require(set(actual) == {wanted[0]}, f"--antenna {antenna}")
        return actual[0]

    def _correct(self, ppm: float | None) -> float | None:
        if ppm is None:
            return None
        if not self._channels.ask("hasFrequencyCorrection"):
            raise InputError(f"{self._name} has no frequency correction; drop --ppm")
        self._channels.set("FrequencyCorrection", f"--ppm {ppm:g}", ppm)
        actual = self._channels.get("FrequencyCorrection")
        # An RTL-SDR takes whole numbers.
        if abs(actual - ppm) >= 1:
            raise InputError(f"{self._name} did not take --ppm {ppm:g} (it reads back {actual:g})")
        return actual

    def _set_rate(self, rate_hz: float | None) -> float:
        channels = self._channels
        if rate_hz is None:
            rate_hz = self._profile.rate_hz or _nearest(self.rates_hz, channels.get("SampleRate"))
        elif self._profile.echoes_rate and not _within(self.rates_hz, rate_hz):
            raise InputError(
                f"{self._name} has no --rate {rate_hz:.10g}; it has {shown(self.rates_hz, 'S/s')}"
            )
        if rate_hz > 0:
            channels.set("SampleRate", f"--rate {rate_hz:.10g}", rate_hz)
        if not (actual_hz := channels.get("SampleRate")) > 0:
            raise InputError(f"{self._name} reports no sample rate; add --rate")
        return actual_hz

    def _set_filter(self) -> float | None:
        """The width that is heard, or None for the whole rate."""
        if spans := self._channels.spans("Bandwidth"):
            most_hz = self._profile.filter_share * self._rate_hz
            narrower = [min(high, most_hz) for low, high in spans if low <= most_hz]
            width_hz = max(narrower, default=min(spans)[0])
            self._channels.set("Bandwidth", f"a filter of {width_hz:.10g} Hz", width_hz)
        # A driver that has no filter to set reads back 0.
        analog_hz = self._channels.get("Bandwidth") or math.inf
        heard_hz = min(analog_hz, self._profile.passband_share * self._rate_hz)
        return heard_hz if heard_hz < self._rate_hz else None

    def _center_hz(self) -> float:
        if "CORR" not in self._parts:
            return self._channels.get("Frequency")
        parts = (part.encode() for part in self._parts if part != "CORR")
        return sum(self._channels.get("FrequencyComponent", part) for part in parts)

    def tune(self, center_hz: float) -> float:
        """The centre that reads back. Raises InputError if the radio is not there."""
        # Most drivers read back a tuning that failed, so the range is the only guard.
        if not _within(self.range_hz, center_hz):
            raise InputError(
                f"{self._name} does not reach --center {center_hz:.10g}; "
                f"it tunes {shown(self.range_hz, 'Hz')}"
            )
        self._channels.set("Frequency", f"--center {center_hz:.10g}", center_hz, self._tuning)
        actual_hz = self._center_hz()
        if abs(actual_hz - center_hz) > TUNING_TOLERANCE * self._rate_hz:
            raise InputError(
                f"{self._name} tuned to {actual_hz:.10g} Hz, not --center {center_hz:.10g}; "
                "check the radio's limits"
            )
        return actual_hz


def shown(spans: Spans, unit: str) -> str:
    if len(spans) > _MOST_SPANS_SHOWN:
        spans = ((min(spans)[0], max(spans)[1]),)
    ends = ([Quantity(end, unit).render(prec=7) for end in sorted({*s})] for s in sorted(spans))
    return ", ".join(map(" to ".join, ends)) or "not stated"


def _nearest(spans: Spans, value: float) -> float:
    """A driver that states no range is taken to have no limit."""
    allowed = (min(max(value, low), high) for low, high in spans)
    return min(allowed, key=lambda near: abs(near - value), default=value)


def _within(spans: Spans, value: float) -> bool:
    return _nearest(spans, value) == value


def _same(actual: str, wanted: str) -> bool:
    try:
        return float(actual) == float(wanted)
    except ValueError:
        return actual.lower() == wanted.lower()
