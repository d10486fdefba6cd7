"""Finds radios without searching the network, and describes them."""

import ctypes
import os
from collections.abc import Iterator
from functools import partial

from quantiphy import Quantity

from receiver.frontends.soapy import library as soapy

# These search only the machine's own buses. UHD keeps to USB when it is given a USB type.
LOCAL_SEARCHES = (
    *(f"driver={name}" for name in ("rtlsdr", "hackrf", "airspy", "airspyhf", "bladerf", "lime")),
    "driver=uhd,type=b200",
)
_MOST_RANGES = 4


def find(search: str) -> list[tuple[str, str]]:
    """The arguments that open each radio found, and its label."""
    soapy.driver_of(search)
    library, count = soapy.load_library(), ctypes.c_size_t()
    results = library.SoapySDRDevice_enumerateStrArgs(os.fsencode(search), ctypes.byref(count))
    found = []
    for result in results[: count.value]:
        pairs = {result.keys[i]: _text(result.values[i]) for i in range(result.size)}
        serial = pairs.get(b"serial") if "serial=" not in search else None
        found.append((search + (f",serial={serial}" if serial else ""), pairs.get(b"label", "")))
    library.SoapySDRKwargsList_clear(results, count)
    return found


def _text(value: bytes | None) -> str:
    return " ".join((value or b"").decode(errors="replace").split())


def _ranges(device: int, name: str, unit: str) -> str:
    ends = soapy.ranges(device, name)
    if len(ends) > _MOST_RANGES:
        ends = [(min(ends)[0], max(ends)[1])]
    spans = ([Quantity(end, unit).render(prec=7) for end in sorted({*pair})] for pair in ends)
    return ", ".join(map(" to ".join, spans)) or "not stated"


def probe(arguments: str) -> Iterator[tuple[str, str]]:
    """Facts about a radio, each under the option that it bears on."""
    library, count = soapy.load_library(), ctypes.c_size_t()
    with soapy.opened(arguments) as device:
        setting = partial(soapy.read_setting, device)
        yield "hardware", soapy.take_text(library.SoapySDRDevice_getHardwareKey(device))
        branches = library.SoapySDRDevice_getNumChannels(device, soapy.RX)
        yield "receive channels", str(branches)
        yield "--center", _ranges(device, "Frequency", "Hz")
        yield "--rate", _ranges(device, "SampleRate", "S/s")
        gain = library.SoapySDRDevice_getGainRange(device, soapy.RX, 0)
        yield "--gain", f"{gain.minimum:g} to {gain.maximum:g} dB"
        yield "--antenna", ", ".join(soapy.antennas(device)) or "no choice"
        corrects = library.SoapySDRDevice_hasFrequencyCorrection(device, soapy.RX, 0)
        yield "--ppm", "yes" if corrects else "no"
        infos = library.SoapySDRDevice_getSettingInfo(device, ctypes.byref(count))
        for info in infos[: count.value]:
            state = f"{_text(info.key)}={setting(info.key)}"
            yield "--driver-settings", f"{state}  {_text(info.description)}"
        library.SoapySDRArgInfoList_clear(infos, count)
        if soapy.has_mixer(device):
            channels, patterns = setting(b"mixer_channels"), setting(b"mixer_patterns")
            kind = "any weights" if patterns in ("", "0") else f"{patterns} fixed patterns"
            yield "--frontend mixer", f"{channels} channels, {kind}"
