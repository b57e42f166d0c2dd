"""Empty wheels by which uv knows of the projects that conda installs, and of their versions."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from envmatrix.errors import Impossible
from envmatrix.stacks.names import canonical


def _known_version(text: str) -> Version | None:
    """A build may have lost its version, and then calls itself 0.0.0."""
    try:
        version = Version(text)
    except InvalidVersion:
        return None
    return version if any(version.release) else None


def constraints(provided: Mapping[str, str], folder: Path) -> Iterator[str]:
    """Write a wheel for each project whose version is known, and give a constraint to it."""
    for name, text in provided.items():
        if version := _known_version(text):
            stem = f"{name.replace('-', '_')}-{version}"
            path = folder / f"{stem}-py3-none-any.whl"
            with zipfile.ZipFile(path, "w") as wheel:
                metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
                wheel.writestr(f"{stem}.dist-info/METADATA", metadata)
                wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
                wheel.writestr(f"{stem}.dist-info/RECORD", "")
            yield f"{name} @ {path.as_uri()}"


def unknown(provided: Mapping[str, str]) -> list[str]:
    """The projects that have no stand-in, and that uv is to take no notice of."""
    return [name for name, version in provided.items() if not _known_version(version)]


def others(requirements: Sequence[str], provided: Mapping[str, str]) -> list[str]:
    """The requirements that conda does not meet. Raises Impossible if one would replace conda's."""
    left = []
    for text in requirements:
        requirement = Requirement(text)
        name = canonical(requirement.name)
        if name not in provided:
            left.append(text)
            continue
        version = _known_version(provided[name])
        is_met = not version or requirement.specifier.contains(version, prereleases=True)
        if requirement.url or not is_met:
            raise Impossible(
                f"{text} would replace conda's {name} {provided[name]}, which a wheel never does",
                f"take another release of it from conda, as in STACK,{name}=VERSION",
            )
    return left
