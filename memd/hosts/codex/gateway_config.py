"""Where the gateway listens and where it forwards to: what `memd setup` and `memd gateway` share."""

import random
import secrets
import socket
from pathlib import Path

import msgspec

from memd.core.errors import MemdError
from memd.hosts.installer import read

LOOPBACK = "127.0.0.1"
_PORTS = range(20_000, 32_000)  # Below those that systems hand to outgoing connections.


class GatewayConfig(msgspec.Struct, frozen=True):
    """The contents of `gateway.json`."""

    provider: str
    upstream: str  # The provider's own `base_url`, which uninstalling puts back.
    port: int
    token: str  # Every user of the machine can reach the port; only one can read this.

    @classmethod
    def new(cls, provider: str, upstream: str) -> "GatewayConfig":
        port = next(port for port in random.sample(_PORTS, 100) if not is_listening(port))
        return cls(provider, upstream, port, secrets.token_urlsafe(16))

    @classmethod
    def load(cls, path: Path) -> "GatewayConfig | None":
        try:
            return None if (text := read(path)) is None else msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError:
            raise MemdError(f"{path} is damaged; delete it and put your provider's base_url back.") from None

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/{self.token}"


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0
