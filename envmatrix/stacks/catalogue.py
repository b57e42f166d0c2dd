"""The release catalogue in `matrices/catalogue/`, as values."""

from __future__ import annotations

import datetime
import fnmatch
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from packaging.version import Version

from envmatrix import matrices  # type: ignore[attr-defined]
from envmatrix.model import versions
from envmatrix.model.stack import Pairs, Release

MATRICES = Path(matrices.__file__).parent

SETTLING = datetime.timedelta(days=14)
"""A release gets its dependencies as they stood this long after it came out."""


@dataclass(frozen=True)
class FrameworkSpec:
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
        if versions.is_dotted(version) and len(versions.numbers(version)) < 3:
            row = [r for r in self.releases if versions.matches(version, r.version)]
            out = [r for r in row if not on or not r.date or r.date <= on]
            return out[-1] if out else next(iter(row), None)
        return next((r for r in self.releases if r.version == version), None)

    def is_beyond(self, version: str) -> bool:
        """Whether only the package index can know this version."""
        parsed = Version(version)
        return parsed.is_prerelease or parsed > Version(self.releases[-1].version)


@dataclass(frozen=True)
class Toolkit:
    version: str
    line: tuple[str, ...]  # the toolkits that can stand in for it
    driver: str  # the oldest that runs it
    wheels: Pairs
    conda: bool
    conda_cudnn: tuple[str, ...]
    wheel_cudnn: tuple[str, ...]


@dataclass(frozen=True)
class ListingNames:
    """What the names in pip's and conda's listings stand for. `listings.yaml` explains each."""

    frameworks: dict[str, tuple[str, ...]]
    native: re.Pattern[str]
    tools: re.Pattern[str]
    other_platforms: re.Pattern[str]
    drift: dict[str, dict[str, str]]


def _read(name: str) -> Any:
    # The base loader keeps every scalar as text, so 2.10 stays 2.10.
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    return yaml.load((MATRICES / "catalogue" / f"{name}.yaml").read_bytes(), loader)


@cache
def framework(name: str) -> FrameworkSpec:
    data = _read(name)
    releases = [
        Release(
            framework=name,
            distribution=row.get("distribution", data["distribution"]),
            version=version,
            date=datetime.date.fromisoformat(date),
            pythons=tuple(
                p for p in row["pythons"] if p != row.get("no_wheel_for", {}).get(version)
            ),
            cuda=row["cuda"],
            cudnn=row["cudnn"],
            cuda_wheels=((row["cudnn_wheel"], row["cudnn"]),)
            if "cudnn_wheel" in row
            else tuple(row.get("cuda_wheels", {}).items()),
            binaries_from=row.get("binaries_from"),
            kernels=tuple(row.get("kernels", ())),
            constraints=tuple(row.get("constraints", ())),
            companions=tuple(row.get("companions", {}).items()),
            quirks=tuple(row.get("quirks", ())),
        )
        for row in data["releases"].values()
        for version, date in row["patches"].items()
    ]
    return FrameworkSpec(
        name,
        data["title"],
        data["distribution"],
        data.get("nightly"),
        tuple(data["aliases"]),
        tuple(data.get("same_series", ())),
        tuple(data["tied"]),
        tuple(releases),
        data.get("cuda_extra"),
        "brings_cuda" in data,
        tuple(data.get("needs", ())),
        tuple(data.get("binaries", ())),
        tuple(data.get("plugins", ())),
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
            version,
            tuple(line["toolkits"]),
            line["driver"],
            wheels[version],
            version in data["conda_toolkits"],
            tuple(line.get("conda_cudnn", ())),
            tuple(line.get("wheel_cudnn", ())),
        )
        for line in data["lines"]
        for version in wheels
        if versions.series(version) in line["toolkits"]
    )


@cache
def minimum_driver(cuda: str) -> str | None:
    """That of its line or, for a toolkit that is newer than we know, of its major's last line."""
    lines = _read("cuda")["lines"]
    own = [line for line in lines if versions.series(cuda) in line["toolkits"]]
    major = cuda.partition(".")[0]
    near = [line for line in lines if versions.matches(major, line["toolkits"][0])]
    return next((line["driver"] for line in own or reversed(near)), None)


@cache
def listing_names() -> ListingNames:
    data = _read("listings")

    def any_of(key: str) -> re.Pattern[str]:
        return re.compile("|".join(map(fnmatch.translate, data[key])))

    return ListingNames(
        {name: tuple(aliases) for name, aliases in data["frameworks"].items()},
        any_of("native"),
        any_of("tools"),
        any_of("other_platforms"),
        data["drift"],
    )


@cache
def conda_projects() -> dict[str, str]:
    """The project on PyPI for each conda package that is known to have one."""
    data = _read("conda-names")
    renamed: dict[str, str] = data["renamed"]
    return {name: name for name in data["same"].split()} | renamed


def dependency_date(release: Release | None) -> datetime.date | None:
    return release.date + SETTLING if release and release.date else None


def ceilings(release: Release) -> dict[str, str]:
    """The newest release of each dependency at this release's date.

    They stand in for the date on an index that gives no upload times.
    """
    pins = _read(f"{release.framework}-dependencies")["releases"].get(release.version, "")
    return dict(pin.split("=") for pin in pins.split())
