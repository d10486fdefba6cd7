"""Where an MQTT broker is, and how to be let in."""

import os
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from receiver.bus.access import is_loopback
from receiver.errors import InputError
from receiver.settings.monitoring import PASSWORD_VARIABLE
from receiver.settings.parsing import expand_home

_LONGEST_PASSWORD = 16_000


@dataclass(frozen=True, slots=True)
class Broker:
    host: str
    port: int
    #: What every topic starts with.
    prefix: str
    user: str | None
    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """Connects to nothing."""
        url = urlsplit(settings["mqtt"])
        host, secure = url.hostname or "", url.scheme == "mqtts"
        password = _password(settings.get("mqtt_password_file"), bool(url.username))
        if password and not (secure or is_loopback(host) or settings.get("insecure")):
            raise InputError(
                f"the password would go to {host} unencrypted; use mqtts://, or give --insecure"
            )
        return cls(
            host=host,
            port=url.port or (8883 if secure else 1883),
            prefix=url.path.strip("/") or f"mabcss/{socket.gethostname()}",
            user=unquote(url.username) if url.username else None,
            password=password,
            tls=_tls(settings.get("mqtt_ca"), settings.get("mqtt_cert")) if secure else None,
        )


def _password(name: str | None, has_user: bool) -> str | None:
    if name is None:
        return os.environ.get(PASSWORD_VARIABLE) if has_user else None
    # The name is left out of errors, since it may be the password itself, given by mistake.
    try:
        with expand_home(name).open(encoding="utf-8-sig") as file:
            password = file.readline(_LONGEST_PASSWORD).rstrip("\n")
    except OSError as error:
        raise InputError(f"cannot read --mqtt-password-file: {error.strerror}") from None
    except UnicodeError:
        raise InputError("--mqtt-password-file is not in UTF-8; save it as that") from None
    if not password:
        raise InputError("the first line of --mqtt-password-file is empty; put the password there")
    return password


def _tls(authority: str | None, certificate: str | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=authority and expand_home(authority))
    except OSError as error:
        raise InputError(f"cannot read --mqtt-ca {authority} as PEM: {error.strerror}") from None
    try:
        if certificate:
            # With an empty passphrase an encrypted key is refused, and none is prompted for.
            context.load_cert_chain(expand_home(certificate), password="")
    except OSError as error:
        raise InputError(
            f"cannot read --mqtt-cert {certificate}: {error.strerror}; "
            "it must hold a certificate and its unencrypted key, as PEM"
        ) from None
    return context
