"""Being the one daemon: its lock, its socket, and what it tells the service manager."""

import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from memd.core.errors import Conflict, MemdError
from memd.store.files import private_folder

_FIRST_PASSED_DESCRIPTOR = 3


@contextmanager
def sole_instance(lock: Path) -> Iterator[None]:
    private_folder(lock.parent)
    with lock.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(f"Another memd is already running on {lock.parent}.") from None
        yield


@contextmanager
def listener(path: Path) -> Iterator[socket.socket]:
    """The socket that systemd passed in, or else a new one. Call it only with the lock held."""
    if os.environ.get("LISTEN_PID") == str(os.getpid()):
        with socket.socket(fileno=_FIRST_PASSED_DESCRIPTOR) as passed:
            yield passed
        return
    private_folder(path.parent)
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as own:
        try:
            own.bind(str(path))
        except OSError as error:
            raise MemdError(
                f"memd cannot listen on {path} ({error}); set MEMD_HOME to another folder."
            ) from None
        try:
            path.chmod(0o600)
            own.listen(socket.SOMAXCONN)
            yield own
        finally:
            path.unlink(missing_ok=True)


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.sendto(state.encode(), address.replace("@", "\0", 1) if address[0] == "@" else address)
