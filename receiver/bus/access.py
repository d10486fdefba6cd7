"""Who may read the bus: this machine, or the holders of its CURVE keys."""

import errno
import ipaddress
import os
import socket as sockets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import zmq

from receiver.errors import InputError
from receiver.settings.parsing import expand_home

Socket = zmq.Socket[bytes]
Context = zmq.Context[Socket]

_DOMAIN = "mabcss"
_ROLES = ("server", "client")
_POLL_MS = 20


def check_reach(endpoint: str, protected: bool, option: str = "--bind") -> None:
    if not (protected or _is_local(endpoint)):
        raise InputError(
            f"{option} {endpoint} would let other machines read the bus; make keys with "
            "`mabcss keys FOLDER` and give --keys FOLDER, or allow it with --insecure"
        )


def _is_local(endpoint: str) -> bool:
    host = endpoint.removeprefix("tcp://").rpartition(":")[0].strip("[]")
    return endpoint.startswith("ipc://") or host in ("lo", "lo0") or is_loopback(host)


def is_loopback(host: str) -> bool:
    if host == "localhost":
        return True
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def make_keys(folder: Path) -> None:
    from zmq.auth import create_certificates

    names = [role + suffix for role in _ROLES for suffix in (".key", ".key_secret")]
    if any(os.path.lexists(folder / name) for name in names):
        raise InputError(f"{folder} already holds keys; name another folder")
    umask = os.umask(0o077)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for role in _ROLES:
            create_certificates(folder, role)
    except OSError as error:
        # Half a set would stand in the way of the next try.
        for name in names:
            with suppress(OSError):
                (folder / name).unlink()
        raise InputError(f"cannot write keys to {folder}: {error.strerror}") from None
    finally:
        os.umask(umask)


def _read_key(path: Path) -> tuple[bytes, bytes]:
    """The public key, and the secret one if the file's name promises it."""
    from zmq.auth import load_certificate

    try:
        public, secret = load_certificate(path)
        for key in (public, secret) if path.suffix == ".key_secret" else (public,):
            zmq.curve_public(key or b"")
    except (OSError, ValueError, IndexError, zmq.ZMQError):
        raise InputError(
            f"cannot read a key from {path}; give --keys a folder made by `mabcss keys`"
        ) from None
    return public, secret or b""


class _KnownClients:
    def __init__(self, folder: Path) -> None:
        self._keys = {_read_key(path)[0] for path in folder.glob("*.key") if path.stem != "server"}
        if not self._keys:
            raise InputError(f"{folder} holds no client's .key file, so nobody could listen")

    def callback(self, _domain: str, key: bytes) -> bool:
        return key in self._keys


@contextmanager
def _admitting(context: Context, clients: _KnownClients) -> Iterator[None]:
    """Answers libzmq's requests to admit a client.

    pyzmq's own thread for this watches its socket through asyncio, which cannot on Windows.
    """
    import asyncio

    from zmq.auth import Authenticator

    authenticator, closing = Authenticator(context), threading.Event()
    authenticator.configure_curve_callback(_DOMAIN, clients)
    authenticator.start()

    def serve() -> None:
        requests = authenticator.zap_socket
        while not closing.is_set():
            if requests.poll(_POLL_MS):
                asyncio.run(authenticator.handle_zap_message(requests.recv_multipart()))

    thread = threading.Thread(target=serve, name="authenticator", daemon=True)
    thread.start()
    try:
        yield
    finally:
        closing.set()
        thread.join()
        authenticator.stop()


@contextmanager
def server_context(keys: str | None) -> Iterator[Context]:
    """With keys, every socket of the context admits only the clients whose keys are there."""
    context: Context = zmq.Context()
    try:
        if not keys:
            yield context
            return
        folder = expand_home(keys)
        _, secret = _read_key(folder / "server.key_secret")
        with _admitting(context, _KnownClients(folder)):
            context.setsockopt(zmq.CURVE_SECRETKEY, secret)
            context.setsockopt(zmq.CURVE_SERVER, 1)
            # Once the authenticator has stopped, refuse everyone rather than no one.
            context.setsockopt(zmq.ZAP_DOMAIN, _DOMAIN.encode())
            context.setsockopt(zmq.ZAP_ENFORCE_DOMAIN, 1)
            yield context
    finally:
        context.destroy()


def client_context(keys: str | os.PathLike[str] | None) -> Context:
    context: Context = zmq.Context()
    context.setsockopt(zmq.LINGER, 0)
    if keys:
        folder = expand_home(os.fspath(keys))
        public, secret = _read_key(folder / "client.key_secret")
        context.setsockopt(zmq.CURVE_SERVERKEY, _read_key(folder / "server.key")[0])
        context.setsockopt(zmq.CURVE_PUBLICKEY, public)
        context.setsockopt(zmq.CURVE_SECRETKEY, secret)
    return context


def _is_taken(path: Path) -> bool:
    """libzmq deletes whatever is at an ipc path. Only a dead program's socket may go."""
    with suppress(OSError):
        if not path.is_socket():
            return path.exists()
        with sockets.socket(sockets.AF_UNIX) as probe:
            probe.setblocking(False)
            return probe.connect_ex(str(path)) != errno.ECONNREFUSED
    return False


def bind(socket: Socket, endpoint: str, remedy: str) -> str:
    """Returns the address as bound, with any `*` filled in."""
    socket.ipv6 = endpoint.startswith("tcp://[")
    if endpoint.startswith("ipc://") and _is_taken(Path(endpoint.removeprefix("ipc://"))):
        raise InputError(f"cannot publish on {endpoint}: that path is in use; give {remedy}")
    try:
        # libzmq resolves no names when it binds.
        socket.bind(endpoint.replace("//localhost:", "//127.0.0.1:"))
    except zmq.ZMQError as error:
        in_use = error.errno == zmq.EADDRINUSE
        advice = "stop the program that holds the port, or give" if in_use else "give"
        raise InputError(
            f"cannot publish on {endpoint}: {zmq.strerror(error.errno or 0)}; {advice} {remedy}"
        ) from None
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)


def connect(socket: Socket, endpoint: str) -> None:
    socket.ipv6 = endpoint.startswith("tcp://[")
    try:
        socket.connect(endpoint)
    except zmq.ZMQError as error:
        raise InputError(
            f"cannot listen to {endpoint}: {zmq.strerror(error.errno or 0)}; "
            "give an address like tcp://127.0.0.1:5557"
        ) from None
