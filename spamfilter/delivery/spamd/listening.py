"""The sockets that the server listens on."""

import os
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from spamfilter.errors import InputError
from spamfilter.settings import default_model_path


def get_default_socket_path() -> str:
    directory = os.environ.get("XDG_RUNTIME_DIR") or os.path.dirname(default_model_path())
    return os.path.join(directory, "spamfilter.sock")


def format_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@contextmanager
def listen_on_port(host: str, port: int) -> Iterator[socket.socket]:
    with _report_listen_errors(format_address(host, port)):
        # A name may have both kinds of address, and clients try IPv4 most often.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        listener = socket.create_server(address, family=family, backlog=socket.SOMAXCONN)
    with listener:
        yield listener


@contextmanager
def listen_on_path(path: str, mode: int) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as listener:
        with _report_listen_errors(path):
            os.makedirs(os.path.dirname(path) or os.curdir, 0o700, exist_ok=True)
            _remove_if_stale(path)
            # A chmod after bind would race with connecting clients.
            umask = os.umask(0o777 & ~mode)
            try:
                listener.bind(path)
            finally:
                os.umask(umask)
            listener.listen(socket.SOMAXCONN)
            bound_status = os.stat(path)
        try:
            yield listener
        finally:
            with suppress(FileNotFoundError):
                if os.path.samestat(bound_status, os.stat(path)):
                    os.unlink(path)


def _remove_if_stale(path: str) -> None:
    """Remove the socket that a killed server left behind, and nothing else."""
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise InputError(f"{path} exists and is not a socket; it was left as it is")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            os.unlink(path)
        else:
            raise InputError(f"another server is listening on {path}")


@contextmanager
def _report_listen_errors(address: str) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        code = getattr(error, "errno", None) or 0  # negative if a name is not found
        reason = os.strerror(code) if code > 0 else error
        raise InputError(f"cannot listen on {address}: {reason}") from error
