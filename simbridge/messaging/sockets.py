"""ZeroMQ sockets that either bind to loopback, or use CURVE encryption and admit only known keys."""

import contextlib
import ipaddress
import logging
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import zmq
import zmq.auth
from zmq.auth.thread import ThreadAuthenticator

from simbridge.core.errors import BackendError, InputError, Parameter

# ZeroMQ buffers a whole message before delivering it. Above this size, it disconnects the peer instead.
_MAX_RECEIVE_BYTES = 32 * 2**20
_RECEIVE_QUEUE_LENGTH = 16  # Messages per peer. While the queue is full, TCP flow control blocks the peer.
_LINGER_MS = 200
_Z85_KEY_PATTERN = rb"[\w.:+=^!/*?&<>()\[\]{}@%$#-]{40}"

Socket = zmq.Socket[bytes]

logger = logging.getLogger("simbridge")


def parse_address(address: str) -> tuple[str, str]:
    """Return the host and port of `address`. Raises InputError unless it has the form tcp://HOST:PORT."""
    match = re.fullmatch(r"tcp://([\w.*-]+|\[[\da-fA-F:]+\]):(\d{1,5}|\*)", address)
    if not match or (match[2] != "*" and int(match[2]) > 65535):
        raise InputError(f"'{address}' is not an address of the form tcp://HOST:PORT")
    return "127.0.0.1" if match[1] == "localhost" else match[1], match[2]


def validate_bind_address(address: str, key_directory: Path | None) -> None:
    """Raise InputError if `address` is not a loopback address and `key_directory` is None."""
    try:
        is_loopback = ipaddress.ip_address(parse_address(address)[0].strip("[]")).is_loopback
    except ValueError:
        is_loopback = False
    if not (is_loopback or key_directory):
        raise InputError(
            t"{address} is not a loopback address, so it needs CURVE keys; "
            t"set {Parameter('keys')} to a directory"
        )


@contextlib.contextmanager
def bind_socket(
    socket_type: int, address: str, key_directory: Path | None = None, send_queue_length: int = 1000
) -> Iterator[Socket]:
    """Yield a bound socket.

    Args:
        socket_type: A ZeroMQ socket type, such as `zmq.ROUTER`.
        address: tcp://HOST:PORT. Port * selects a free port, which `get_endpoint` returns.
        key_directory: Enables CURVE, and admits the clients whose public keys (*.key) it contains. Keys
            are generated if it is absent or empty.
        send_queue_length: The high-water mark of outgoing messages, per peer.

    Raises:
        InputError: `address` or a key is invalid, or `address` requires keys.
        BackendError: The address cannot be bound.
    """
    validate_bind_address(address, key_directory)
    with contextlib.ExitStack() as stack:
        socket, endpoint = stack.enter_context(_open_socket(socket_type, address))
        socket.sndhwm = send_queue_length
        if key_directory:
            _create_keys(key_directory)
            socket.curve_publickey, socket.curve_secretkey = _load_key_pair(
                key_directory / "server.key_secret"
            )
            socket.curve_server = True
            public_keys = [_load_key_pair(path)[0] for path in key_directory.glob("[!.]*.key")]
            warnings.filterwarnings("ignore", "Proactor event loop", RuntimeWarning)  # Harmless, on Windows.
            authenticator = ThreadAuthenticator(socket.context)
            # configure_curve would read the directory's path as a glob pattern.
            authenticator.certs["*"] = dict.fromkeys(public_keys, True)
            authenticator.start()
            stack.callback(authenticator.stop)
            stack.callback(socket.close)  # Runs first: without an authenticator, ZeroMQ admits any key.
        try:
            socket.bind(endpoint)
        except zmq.ZMQError as error:
            raise BackendError(f"cannot listen at {address}: {zmq.strerror(error.errno or 0)}") from error
        yield socket


@contextlib.contextmanager
def connect_socket(socket_type: int, address: str, key_directory: Path | None = None) -> Iterator[Socket]:
    """Yield a socket that is connected to `address`.

    Args:
        socket_type: A ZeroMQ socket type, such as `zmq.DEALER`.
        address: tcp://HOST:PORT.
        key_directory: Enables CURVE. It must contain client.key_secret and server.key.

    Raises:
        InputError: `address` or a key is invalid.
    """
    with _open_socket(socket_type, address) as (socket, endpoint):
        if key_directory:
            set_client_keys(socket, key_directory)
        try:
            socket.connect(endpoint)
        except zmq.ZMQError as error:
            raise InputError(f"cannot connect to {address}; give a host and a port") from error
        yield socket


def set_client_keys(socket: Socket, key_directory: Path) -> None:
    """Enable CURVE on `socket`, with client.key_secret and server.key from `key_directory`."""
    socket.curve_publickey, socket.curve_secretkey = _load_key_pair(key_directory / "client.key_secret")
    socket.curve_serverkey = _load_key_pair(key_directory / "server.key")[0]


def get_endpoint(socket: Socket) -> str:
    """Return the address that `socket` is bound to, with a wildcard port resolved."""
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)


@contextlib.contextmanager
def _open_socket(socket_type: int, address: str) -> Iterator[tuple[Socket, str]]:
    host, port = parse_address(address)
    with zmq.Context() as context, context.socket(socket_type) as socket:
        socket.linger, socket.maxmsgsize, socket.rcvhwm = (
            _LINGER_MS,
            _MAX_RECEIVE_BYTES,
            _RECEIVE_QUEUE_LENGTH,
        )
        socket.ipv6 = host.startswith("[")
        yield socket, f"tcp://{host}:{port}"


def _create_keys(directory: Path) -> None:
    """Generate a server key pair and a client key pair, if `directory` is absent or empty."""
    try:
        directory.mkdir(0o700, parents=True, exist_ok=True)  # On Windows, only this mode makes it private.
        if any(directory.iterdir()):
            return
        directory.chmod(0o700)
        for name in ("server", "client"):
            _, secret_path = zmq.auth.create_certificates(directory, name)
            Path(secret_path).chmod(0o600)
    except OSError as error:
        raise InputError(f"{directory}: cannot create CURVE keys ({error.strerror})") from error
    logger.info("created CURVE keys in %s; give each client server.key and client.key_secret", directory)


def _load_key_pair(path: Path) -> tuple[bytes, bytes]:
    """Return the public and secret key of the certificate at `path`. A .key file's secret key is empty."""
    try:
        public_key, secret_key = zmq.auth.load_certificate(path)
    except (OSError, ValueError, IndexError) as error:
        raise InputError(f"{path}: missing, or not a ZeroMQ certificate") from error
    required_keys = (public_key, secret_key or b"") if path.suffix == ".key_secret" else (public_key,)
    if not all(re.fullmatch(_Z85_KEY_PATTERN, key) for key in required_keys):
        raise InputError(f"{path}: the certificate has a missing or invalid key")
    return public_key, secret_key or b""
