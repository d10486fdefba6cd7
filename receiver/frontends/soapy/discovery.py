"""Finds radios without searching the network, and describes them as a run would use them."""

import ctypes
from collections.abc import Iterator

from quantiphy import Quantity

from receiver.frontends.soapy import library as soapy
from receiver.frontends.soapy.channels import Channels
from receiver.frontends.soapy.controls import Controls, shown
from receiver.frontends.soapy.identity import identified
from receiver.settings import Settings

# These search only the machine's own buses. UHD keeps to USB when it is given a USB type.
LOCAL_SEARCHES = (
    *(f"driver={name}" for name in ("rtlsdr", "hackrf", "airspy", "airspyhf", "bladerf", "lime")),
    "driver=uhd,type=b200",
)


def find(search: str) -> list[tuple[str, str]]:
    """The arguments that open each radio found, and its label."""
    found = []
    for pairs in soapy.search(search):
        serial = pairs.get("serial") if "serial=" not in search else None
        found.append((search + (f",serial={serial}" if serial else ""), pairs.get("label", "")))
    return found


def probe(arguments: str) -> Iterator[tuple[str, str]]:
    """Facts about a radio, each under the option that it bears on. It is set to the defaults."""
    with identified(arguments) as (channels, identity):
        if warning := identity.fault or identity.doubt:
            yield "warning", warning
        yield "hardware", identity.hardware
        yield "receive channels", str(channels.present)
        controls = Controls(channels, identity.profile)
        stream = controls.program(Settings(), None)
        rate, gain = _amount(stream.rate_hz, "S/s"), controls.gain
        center = _amount(stream.center_hz, "Hz")
        yield "--center", f"{shown(controls.range_hz, 'Hz')}; default {center}"
        yield "--rate", f"{shown(controls.rates_hz, 'S/s')}; default {rate}"
        yield "usable band", f"{_amount(stream.heard_hz or stream.rate_hz, 'Hz')} at {rate}"
        stages = stream.settings.get("gain_stages")
        spread = f" ({','.join(stages)})" if isinstance(stages, tuple) else ""
        low_db, high_db = gain.range_db
        yield "--gain", f"{low_db:g} to {high_db:g} dB; default {stream.gain_db:g}{spread}"
        yield "--gain NAME=DB,…", ", ".join(map(str, gain.elements.values())) or "no stages"
        yield "--antenna", ", ".join(channels.names("Antennas")) or "no choice"
        yield "--ppm", "yes" if channels.ask("hasFrequencyCorrection") else "no"
        for key, description in _driver_settings(channels):
            if key not in identity.profile.withheld:
                yield "--driver-settings", f"{key}={channels.read_setting(key)}  {description}"
        if channels.has_mixer:
            size, patterns = map(channels.read_setting, ("mixer_channels", "mixer_patterns"))
            kind = "any weights" if patterns in ("", "0") else f"{patterns} fixed patterns"
            yield "--frontend mixer", f"{size} channels, {kind}"


def _amount(value: float, unit: str) -> str:
    return Quantity(value, unit).render(prec=7)


def _driver_settings(channels: Channels) -> list[tuple[str, str]]:
    library, count = soapy.load_library(), ctypes.c_size_t()
    infos = library.SoapySDRDevice_getSettingInfo(channels.device, ctypes.byref(count))
    found = [(soapy.one_line(i.key), soapy.one_line(i.description)) for i in infos[: count.value]]
    library.SoapySDRArgInfoList_clear(infos, count)
    return found
