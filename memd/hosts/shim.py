"""Installing a shim that is one JavaScript file in a folder which its client loads at start."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from memd.hosts.installer import Change, Diagnosis, Site, remove, write

_IMPORT = re.compile(r'^import \{[^}]*\} from "(\.[./\w]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


@dataclass(frozen=True)
class ShimInstaller:
    name: str
    program: str
    source: Path
    target: Callable[[], Path]
    why: str

    def plan(self, site: Site) -> list[Change]:
        return write(self.target(), _bundled(site, self.source, set()))

    def undo(self, site: Site) -> list[Change]:
        return remove(self.target())

    def diagnose(self, site: Site) -> Diagnosis:
        return Diagnosis("replaced", self.why)


def _bundled(site: Site, source: Path, included: set[Path]) -> str:
    """Each of memd's modules goes in place of its first import, unexported: OpenCode runs every export."""

    def inline(statement: re.Match[str]) -> str:
        module = (source.parent / statement[1]).resolve()
        if module in included:
            return ""
        included.add(module)
        return "\n" + _EXPORT.sub("", _bundled(site, module, included))

    return _IMPORT.sub(inline, site.shim(source))
