"""The release catalogue in `matrices/catalogue/`, as values."""

from __future__ import annotations

import datetime
import fnmatch
import re
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml
from packaging.version import Version

from envmatrix.model import versions
from envmatrix.model.stack import Pairs, Release

# The repository's `matrices/` is installed as this package.
MATRICES = Path(import_module("envmatrix.matrices").__path__[0])

DEPENDENCY_DELAY = datetime.timedelta(days=14)
"""A release gets its dependencies as they stood this long after it came out."""


@dataclass(frozen=True, kw_only=True)
class FrameworkSpec:
    """The catalogue describes each framework in a file of its own, which explains the fields."""

    name: str
    title: str
    distribution: str
    nightly: str | None
    aliases: tuple[str, ...]
    same_series: tuple[str, ...]
    tied: tuple[str, ...]
    releases: tuple[Release, ...]  # oldest first
    cuda_extra: str | None
    brings_cuda: bool
    needs: tuple[str, ...]
    binaries: tuple[str, ...]
    plugins: tuple[str, ...]

    def matching(self, version: str, on: datetime.date | None = None) -> Release | None:
        """That very release if a patch is given, else the newest patch that was out `on` a day."""
        is_series = versions.is_dotted(version) and len(versions.numbers(version)) < 3
        if not is_series:
            return next((r for r in self.releases if r.version == version), None)
        patches = [r for r in self.releases if versions.matches(version, r.version)]
        published = [r for r in patches if not on or not r.date or r.date <= on]
        if published:
            return published[-1]
        return patches[0] if patches else None

    def is_beyond(self, version: str) -> bool:
        """Whether only the package index can know this version."""
        parsed = Version(version)
        return parsed.is_prerelease or parsed > Version(self.releases[-1].version)


@dataclass(frozen=True, kw_only=True)
class Toolkit:
    """A toolkit is one installable version of CUDA, with the cuDNNs that are built for it."""

    version: str
    line: tuple[str, ...]  # the toolkits that can stand in for it
    driver: str  # the oldest that runs it
    wheels: Pairs
    conda: bool  # whether its libraries come as conda's `cudatoolkit`
    conda_cudnn: tuple[str, ...]
    wheel_cudnn: tuple[str, ...]

    @property
    def cudnns(self) -> tuple[str, ...]:
        return self.conda_cudnn + self.wheel_cudnn


@dataclass(frozen=True, kw_only=True)
class Architectures:
    """These are the GPUs that a release has code for. `architectures.yaml` explains the fields."""

    native: tuple[str, ...]
    ptx: str | None
    ptx_cuda: str | None


@dataclass(frozen=True, kw_only=True)
class ListingNames:
    """What the names in pip's and conda's listings stand for. `listings.yaml` explains each."""

    frameworks: dict[str, tuple[str, ...]]
    native: re.Pattern[str]
    runtime: re.Pattern[str]
    tools: re.Pattern[str]
    other_platforms: re.Pattern[str]
    labels: dict[str, str]
    system: re.Pattern[str]
    programs: re.Pattern[str]
    drift: dict[str, dict[str, str]]


def _read(name: str) -> Any:
    # The base loader keeps every scalar as text, so 2.10 stays 2.10.
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    return yaml.load((MATRICES / "catalogue" / f"{name}.yaml").read_bytes(), loader)


@cache
def framework(name: str) -> FrameworkSpec:
    data = _read(name)
    releases = tuple(
        _release(name, row, version, default_distribution=data["distribution"])
        for row in data["releases"].values()
        for version in row["patches"]
    )
    return FrameworkSpec(
        name=name,
        title=data["title"],
        distribution=data["distribution"],
        nightly=data.get("nightly"),
        aliases=tuple(data["aliases"]),
        same_series=tuple(data.get("same_series", ())),
        tied=tuple(data["tied"]),
        releases=releases,
        cuda_extra=data.get("cuda_extra"),
        brings_cuda="brings_cuda" in data,
        needs=tuple(data.get("needs", ())),
        binaries=tuple(data.get("binaries", ())),
        plugins=tuple(data.get("plugins", ())),
    )


def _release(
    framework: str, row: dict[str, Any], version: str, *, default_distribution: str
) -> Release:
    """One patch release, from the row that it shares with the others of its series."""
    if "cudnn_wheel" in row:
        cuda_wheels = {row["cudnn_wheel"]: row["cudnn"]}
    else:
        cuda_wheels = row.get("cuda_wheels", {})
    missing_python = row.get("no_wheel_for", {}).get(version)
    return Release(
        framework=framework,
        distribution=row.get("distribution", default_distribution),
        version=version,
        date=datetime.date.fromisoformat(row["patches"][version]),
        pythons=tuple(python for python in row["pythons"] if python != missing_python),
        cuda=row["cuda"],
        cudnn=row["cudnn"],
        cuda_wheels=tuple(cuda_wheels.items()),
        binaries_from=row.get("binaries_from"),
        constraints=tuple(row.get("constraints", ())),
        companions=tuple(row.get("companions", {}).items()),
        quirks=tuple(row.get("quirks", ())),
    )


@cache
def pythons() -> tuple[str, ...]:
    """One patch release for each Python, most preferred first."""
    return tuple(_read("python")["pythons"])


@cache
def toolkits() -> tuple[Toolkit, ...]:
    data = _read("cuda")
    wheels: dict[str, Pairs] = dict.fromkeys(data["conda_toolkits"], tuple(data["ptxas"].items()))
    for parts in data["wheel_toolkits"]:
        major = versions.numbers(parts["cuda-runtime"])[0]
        named = tuple((f"nvidia-{part}-cu{major}", version) for part, version in parts.items())
        wheels[parts["cuda-runtime"]] = named
    return tuple(
        Toolkit(
            version=version,
            line=tuple(line["toolkits"]),
            driver=line["driver"],
            wheels=wheels[version],
            conda=version in data["conda_toolkits"],
            conda_cudnn=tuple(line.get("conda_cudnn", ())),
            wheel_cudnn=tuple(line.get("wheel_cudnn", ())),
        )
        for line in data["lines"]
        for version in wheels
        if versions.series(version) in line["toolkits"]
    )


@cache
def minimum_driver(cuda: str) -> str | None:
    """The oldest driver that runs a CUDA.

    A CUDA that the catalogue does not know counts as the last known one of its major version.
    """
    lines = _read("cuda")["lines"]
    for line in lines:
        if versions.series(cuda) in line["toolkits"]:
            return str(line["driver"])
    major = cuda.partition(".")[0]
    for line in reversed(lines):
        if versions.matches(major, line["toolkits"][0]):
            return str(line["driver"])
    return None


@cache
def architectures(name: str, version: str) -> Architectures | None:
    """None for a release or a build that the catalogue does not have."""
    release = next((r for r in framework(name).releases if r.version == version), None)
    rows = _read("architectures")[name]
    reached = [row for first, row in rows.items() if versions.at_least(version, first)]
    if not (release and reached):
        return None
    row = reached[-1]
    return Architectures(
        native=tuple(row["native"]),
        ptx=row.get("ptx"),
        ptx_cuda=row.get("ptx_cuda") or versions.series(release.cuda or "") or None,
    )


@cache
def listing_names() -> ListingNames:
    data = _read("listings")

    def any_of(key: str) -> re.Pattern[str]:
        return re.compile("|".join(map(fnmatch.translate, data[key])))

    return ListingNames(
        frameworks={name: tuple(aliases) for name, aliases in data["frameworks"].items()},
        native=any_of("native"),
        runtime=any_of("runtime"),
        tools=any_of("tools"),
        other_platforms=any_of("other_platforms"),
        labels=data["labels"],
        system=any_of("system"),
        programs=any_of("programs"),
        drift=data["drift"],
    )


@cache
def conda_projects() -> dict[str, str]:
    """The project on PyPI for each conda package that is known to have one."""
    data = _read("conda-names")
    renamed: dict[str, str] = data["renamed"]
    return {name: name for name in data["same"].split()} | renamed


def dependency_date(release: Release | None) -> datetime.date | None:
    """The day as of which a release's dependencies are resolved."""
    return release.date + DEPENDENCY_DELAY if release and release.date else None


def ceilings(release: Release) -> dict[str, str]:
    """The newest release of each dependency at this release's date.

    They stand in for the date on an index that gives no upload times.
    """
    pins = _read(f"{release.framework}-dependencies")["releases"].get(release.version, "")
    return dict(pin.split("=") for pin in pins.split())
