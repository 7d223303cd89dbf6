"""What the released commit 0da7250 stored, installed and offered, and tests that all of it still works.

`make.py` wrote `fixtures/` by running that commit. Never make them again from later code.
"""

from pathlib import Path

FIXTURES = Path(__file__).with_name("fixtures")
ROOT = "/scratch"  # Stands in the fixtures for the sandbox that they were made in.
