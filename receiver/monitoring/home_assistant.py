"""Home Assistant's MQTT discovery: one device, with a retained message for each entity."""

import re
from importlib.metadata import version
from typing import Any

import numpy as np
from quantiphy import Quantity

from receiver.bus.messages import Occupancy, Run, encode
from receiver.occupancy.kinds import band_share

# Channels beyond the first number are switched off until the user wants them; a band beyond the
# second has no entities for channels.
_FEW_CHANNELS, _MOST_CHANNELS = 16, 256
_PERCENT = {"unit_of_measurement": "%", "state_class": "measurement"}
_PROBLEM = (
    "'ON' if value_json.device in ('reconnecting', 'lost') or "
    "value_json.get('receivers', []) | rejectattr('state', 'eq', 'ok') | list else 'OFF'"
)


def _channels(run: Run) -> dict[str, str]:
    """Each one's key and name. Keys are frequencies, so that a history never changes its band."""
    if run.channels > _MOST_CHANNELS:
        return {}
    if run.axis != "radio":
        return {f"channel{channel}": f"channel {channel}" for channel in range(run.channels)}
    return {
        f"{hz:.2f}".removesuffix(".00").replace(".", "_"): Quantity(hz, "Hz").render(prec=9)
        for hz in run.frequencies_hz
    }


def discovery(prefix: str, run: Run) -> dict[str, bytes]:
    node = re.sub(r"[^A-Za-z0-9-]", "_", prefix)
    software = {"sw_version": version("mabcss")}
    configs: dict[str, bytes] = {}

    def add(key: str, name: str, topic: str, value: str, kind: str = "sensor", **more: Any) -> None:
        configs[f"homeassistant/{kind}/{node}/{key}/config"] = encode({
            "name": name,
            "unique_id": f"{node}_{key}",
            "state_topic": f"{prefix}/{topic}",
            "value_template": f"{{{{ {value} }}}}",
            "availability_topic": f"{prefix}/status",
            "device": {"identifiers": [node], "name": prefix, "model": "mabcss", **software},
            "origin": {"name": "mabcss", **software},
            **more,
        })  # fmt: skip

    add("occupancy", "Occupancy", "shares", "value_json.band", "sensor", **_PERCENT)
    if run.axis == "radio":
        add("emission_frequency", "Last emission", "emission", "value_json.center_hz",
            device_class="frequency", unit_of_measurement="Hz",
            json_attributes_topic=f"{prefix}/emission")  # fmt: skip
    add("emission_snr", "Last emission's SNR", "emission", "value_json.snr_db",
        unit_of_measurement="dB")  # fmt: skip
    add("problem", "Problem", "health", _PROBLEM, "binary_sensor", device_class="problem",
        entity_category="diagnostic", expire_after=round(60 + 3 * run.slot_s))  # fmt: skip
    for key, name in (("late_slots", "Late slots"), ("lost_samples", "Lost samples")):
        add(key, name, "health", f"value_json.{key}", state_class="total_increasing",
            entity_category="diagnostic")  # fmt: skip
    for key, name in _channels(run).items():
        add(f"occupancy_{key}", f"Occupancy of {name}", "shares",
            f"value_json.channels.get('{key}')", "sensor",
            enabled_by_default=run.channels <= _FEW_CHANNELS, **_PERCENT)  # fmt: skip
    return configs


def _percent(busy_s: float, observed_s: float) -> float | None:
    return round(100 * busy_s / observed_s, 2) if observed_s else None


def shares(prefix: str, run: Run, occupancy: Occupancy) -> dict[str, bytes]:
    """The state of the occupancy sensors. Home Assistant reads a null as unknown."""
    percents = map(_percent, occupancy.busy_s, occupancy.observed_s)
    observed_s = np.array(occupancy.observed_s)
    left_out_s = np.array(occupancy.sensed_s or observed_s) @ (observed_s == 0)
    band = 100 * float(band_share(np.sum(occupancy.busy_s), observed_s.sum(), left_out_s))
    state = {
        "version": occupancy.version,
        "band": None if np.isnan(band) else round(band, 2),
        "channels": dict(zip(_channels(run), percents, strict=False)),
    }
    return {f"{prefix}/shares": encode(state)}
