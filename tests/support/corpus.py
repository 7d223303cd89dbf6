"""Real transcripts, which are kept outside the repository.

They are fifty sessions of Claude Code, Codex, pi and OpenCode that people published in their own
repositories, with e-mail addresses, home folders and images replaced. The corpus's MANIFEST.tsv gives
each file's source, licence and copyright holder.
"""

import lzma
import os
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("MEMD_CORPUS", Path(__file__).parents[2] / ".cache" / "corpus"))
FILES = sorted(FOLDER.glob("*/*.xz"))

needs_corpus = pytest.mark.skipif(not FILES, reason="no corpus; set MEMD_CORPUS to a folder of HOST/*.xz")


def each_file(files=FILES):
    """Run a test once for each transcript, given as `packed`."""
    cases = [pytest.param(path, id=path.stem) for path in files] or [pytest.param(None, marks=needs_corpus)]
    return pytest.mark.parametrize("packed", cases)


def unpack(packed, folder):
    path = folder / packed.stem
    path.write_bytes(lzma.decompress(packed.read_bytes()))
    return path
