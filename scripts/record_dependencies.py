"""Record each catalogue release's dependencies at its date, for indexes that give no dates.

Run it after adding a release, on an index that has them. It adds the releases that are missing.
"""

import textwrap
from pathlib import Path

import yaml
from packaging.version import Version

from envmatrix.matrix import catalogue
from envmatrix.model.progress import Silent
from envmatrix.model.stack import Release, Stack
from envmatrix.workflows.workspace import Workspace

TARGET = Path(__file__).parent.parent / "matrices/catalogue/tensorflow-dependencies.yaml"
HEAD = """\
# The newest version of each dependency 14 days after each release, over its oldest and newest
# Python. Written by scripts/record_dependencies.py.
format: 1
releases:
"""


def pins(workspace: Workspace, release: Release) -> str:
    newest: dict[str, str] = {}
    for python in {release.pythons[0], release.pythons[-1]}:
        lock = workspace.resolver.lock(Stack(release.framework, release.version, python=python))
        for name, version in lock.versions.items():
            newest[name] = max(version, newest.get(name, version), key=Version)
    del newest[release.distribution]
    return " ".join(f"{name}={version}" for name, version in sorted(newest.items()))


def main() -> None:
    workspace = Workspace(Silent(), "cpu")
    recorded = yaml.load(TARGET.read_text(), yaml.BaseLoader)["releases"]
    rows = []
    for release in catalogue.framework("tensorflow").releases:
        row = f"{release.version}: {recorded.get(release.version) or pins(workspace, release)}"
        rows += textwrap.wrap(
            row, 100, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
        )
    TARGET.write_text(HEAD + "\n".join(rows) + "\n")


if __name__ == "__main__":
    main()
