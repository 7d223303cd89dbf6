"""Installing a shim that is one JavaScript file in a folder which its client loads at start."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from memd.hosts.installer import Change, Diagnosis, Site, remove, write

_SHARED = Path(__file__).with_name("shim.js")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\.\./shim\.js";\n', re.MULTILINE)


@dataclass(frozen=True)
class ShimInstaller:
    name: str
    program: str
    source: Path
    target: Callable[[], Path]
    why: str

    def plan(self, site: Site) -> list[Change]:
        return write(self.target(), self._bundle(site))

    def undo(self, site: Site) -> list[Change]:
        return remove(self.target())

    def diagnose(self, site: Site) -> Diagnosis:
        return Diagnosis("replaced", self.why)

    def _bundle(self, site: Site) -> str:
        """The shared code goes in place of its import, unexported: a client runs every export as a plugin."""
        shared = re.sub(r"^export ", "", site.shim(_SHARED), flags=re.MULTILINE)
        return _IMPORT.sub(lambda _: f"\n{shared}", site.shim(self.source))
