"""Record each catalogue release's dependencies at its date, for indexes that give no dates.

Run it after adding a release, on an index that has them. It adds the releases that are missing.
"""

import textwrap
from pathlib import Path

import yaml
from packaging.version import Version

from envmatrix.locking.resolver import Resolver
from envmatrix.model.progress import Silent
from envmatrix.model.stack import PREFIXES, Release, Stack
from envmatrix.options import BackendOptions
from envmatrix.stacks import catalogue
from envmatrix.workflows.setup.toolchain import Toolchain

CATALOGUE = Path(__file__).parent.parent / "matrices" / "catalogue"
HEAD = """\
# The newest version of each dependency 14 days after each release, over its oldest and newest
# Python. Written by scripts/record_dependencies.py.
format: 1
releases:
"""


def pins(resolver: Resolver, release: Release) -> str:
    newest: dict[str, str] = {}
    for python in {release.pythons[0], release.pythons[-1]}:
        lock = resolver.lock(Stack(release.framework, release.version, python=python))
        for name, version in lock.versions.items():
            newest[name] = max(version, newest.get(name, version), key=Version)
    # The framework decides these itself.
    newest = {n: v for n, v in newest.items() if n != release.distribution and n[:7] != "nvidia-"}
    return " ".join(f"{name}={version}" for name, version in sorted(newest.items()))


def record(resolver: Resolver, framework: str) -> None:
    target = CATALOGUE / f"{framework}-dependencies.yaml"
    recorded = yaml.load(target.read_text(), yaml.BaseLoader)["releases"]
    rows = []
    for release in catalogue.framework(framework).releases:
        row = f"{release.version}: {recorded.get(release.version) or pins(resolver, release)}"
        rows += textwrap.wrap(
            row, 100, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
        )
    target.write_text(HEAD + "\n".join(rows) + "\n")


if __name__ == "__main__":
    for name in PREFIXES:
        record(Toolchain.of(BackendOptions(), Silent()).resolver, name)
