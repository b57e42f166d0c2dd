"""Where the repository's files and the tests' data are."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
TESTS = ROOT / "tests"
FORMATS = TESTS / "formats"
LISTINGS = TESTS / "support" / "listings"
STANDINS = TESTS / "support" / "standins"
WORKLOADS = TESTS / "support" / "workloads"
BURIED = TESTS / "support" / "buried"  # models in which a known change hides
