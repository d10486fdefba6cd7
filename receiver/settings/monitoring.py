"""Settings of the outputs that run beside the receiver."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from receiver.errors import InputError
from receiver.settings import parsing
from receiver.settings.option import flag, option

PASSWORD_VARIABLE = "MABCSS_MQTT_PASSWORD"
#: No error repeats these, since a password may have been typed there.
SECRET_SETTINGS = ("mqtt", "mqtt_password_file")
_BROKER = re.compile(
    r"mqtts?://([^@:/?#\s]+@)?([\w-]{1,63}(\.[\w-]{1,63})*|\[[0-9a-fA-F:]+\])(:\d{1,5})?"
    r"(/[^+#?@$\s]{0,200})?"
)


def _broker(value: object) -> str:
    address = parsing.text(value).strip()
    if ":" in address.split("://")[-1].rpartition("@")[0]:
        raise ValueError(
            "must not hold the password, which logs and other users would see; "
            f"give --mqtt-password-file, or set {PASSWORD_VARIABLE}"
        )
    if not (_BROKER.fullmatch(address) and address.isprintable() and urlsplit(address).port != 0):
        raise ValueError("must be like mqtt://localhost or mqtts://user@host:8883/topic")
    return address


def _classes(value: object) -> tuple[str, ...]:
    names = [str(name).strip() for name in (value if isinstance(value, list | tuple) else [value])]
    if not all(re.fullmatch(parsing.CLASS_NAME, name) for name in names):
        raise ValueError("must be module:Class, such as my_output:Mine for my_output.py")
    return tuple(dict.fromkeys(names))


@dataclass(frozen=True, kw_only=True)
class MonitorSettings:
    metrics: int | None = option(
        None, parsing.integer(0, 65535), "PORT", "Serve Prometheus metrics there, to this machine."
    )
    mqtt: str | None = option(
        None,
        _broker,
        "URL",
        "Publish emissions, occupancy and health to mqtt[s]://[USER@]HOST[:PORT][/PREFIX].",
    )
    mqtt_password_file: str | None = option(
        None, parsing.text, "FILE", f"Holds that user's password. Default: ${PASSWORD_VARIABLE}."
    )
    mqtt_ca: str | None = option(
        None, parsing.text, "FILE", "The broker's authority, as PEM. Default: the system's."
    )
    mqtt_cert: str | None = option(
        None, parsing.text, "FILE", "A certificate and its key to show the broker, as PEM."
    )
    home_assistant: bool = option(
        False, parsing.switch, None, "Announce sensors to Home Assistant, through --mqtt."
    )
    output: tuple[str, ...] | None = option(
        None, _classes, "MODULE:CLASS", "Also send the messages to this class.", repeats=True
    )


MONITOR_SETTINGS = tuple(field.name for field in dataclasses.fields(MonitorSettings))


def check_monitoring(values: Mapping[str, Any]) -> None:
    broker = values["mqtt"] or ""
    for name, is_met, need in (
        ("home_assistant", broker, "--mqtt"),
        ("mqtt_password_file", "@" in broker, "a user in --mqtt, as in mqtts://user@host"),
        ("mqtt_ca", broker.startswith("mqtts"), "--mqtt mqtts://HOST"),
        ("mqtt_cert", broker.startswith("mqtts"), "--mqtt mqtts://HOST"),
    ):
        if values[name] and not is_met:
            raise InputError(f"{flag(name)} needs {need}")
