"""Being the one daemon: its lock, its socket, and what it tells the service manager."""

import fcntl
import logging
import os
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from memd.core.errors import Conflict, MemdError
from memd.store.files import inode, private_folder

log = logging.getLogger(__name__)

_FIRST_PASSED_DESCRIPTOR = 3
# SO_PEERCRED gives a process, a user and a group; macOS's LOCAL_PEERCRED a version, a user and groups.
_PEER = (0, 1, 76) if sys.platform == "darwin" else (socket.SOL_SOCKET, socket.SO_PEERCRED, 12)


class _OwnersSocket(socket.socket):
    """Turns other users away, whatever has become of the file's mode."""

    def accept(self) -> tuple[socket.socket, Any]:
        sock, address = super().accept()
        try:
            _, user = struct.unpack_from("II", sock.getsockopt(*_PEER))
        except OSError:
            user = None
        if user != os.geteuid():
            sock.close()
            log.warning("A connection from user %s was refused.", user)
            raise ConnectionAbortedError  # The event loop takes this for a caller that hung up.
        return sock, address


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
        with _OwnersSocket(fileno=os.dup(_FIRST_PASSED_DESCRIPTOR)) as passed:
            yield passed
    else:
        with own_listener(path) as own:
            yield own


@contextmanager
def own_listener(path: Path) -> Iterator[socket.socket]:
    """A new socket, which only its owner can reach and which is removed afterwards."""
    private_folder(path.parent)
    path.unlink(missing_ok=True)
    with _OwnersSocket(socket.AF_UNIX) as own:
        try:
            own.bind(str(path))
        except OSError as error:
            raise MemdError(
                f"memd cannot listen on {path} ({error}); set MEMD_HOME to another folder."
            ) from None
        bound = inode(path)
        try:
            path.chmod(0o600)
            own.listen(socket.SOMAXCONN)
            yield own
        finally:
            if inode(path) == bound:
                with suppress(OSError):
                    path.unlink()


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            sock.sendto(state.encode(), address.replace("@", "\0", 1) if address[0] == "@" else address)
