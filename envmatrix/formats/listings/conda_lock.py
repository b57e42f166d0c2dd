"""conda-lock.yml. Up to its version 3, pixi.lock has the same layout."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from envmatrix.formats.listings import conda_details, data_files, entries
from envmatrix.formats.listings.data_files import Table
from envmatrix.formats.listings.project_files import ProjectFile, note_on_other_groups
from envmatrix.model.listing import CondaDetails, Entry, Listing

LINUX = "linux-64"

_SIGN = re.compile(r"""^[ \t-]*manager: ["']?(?:conda|pip|pypi)\b""", re.M)
_DEFAULT_CATEGORIES = ("main", "dev")  # those that `conda-lock install` takes
_NEWEST = 3


def read(file: ProjectFile) -> Listing | None:
    with data_files.reporting_damage(file.label):
        lock = data_files.yaml_document(file.text, _SIGN)
        if "package" not in lock:
            return None
        data_files.check_version(lock, _NEWEST, file.label)
        platform = choose_platform([package["platform"] for package in lock["package"]])
        packages = [package for package in lock["package"] if package["platform"] == platform]
        categories = dict.fromkeys(map(_category, packages))
        chosen = set(file.chosen(categories, _DEFAULT_CATEGORIES))
        # A package is listed once for each category that needs it.
        taken = {(p["manager"], p["name"]): p for p in packages if _category(p) in chosen}
        return Listing(
            "conda-lock",
            tuple(map(_entry, taken.values())),
            notes=(*note_on_platform(platform), *note_on_other_groups(categories, chosen)),
            channels=channel_names(lock.get("metadata", {}).get("channels", ())),
            keeps_conda=True,
        )


def choose_platform(platforms: Collection[str]) -> str:
    """Linux on x86-64, or else the platform that is most like it."""
    return min(platforms, key=lambda name: (name != LINUX, not name.startswith("linux"), name))


def note_on_platform(platform: str) -> tuple[str, ...]:
    if platform == LINUX:
        return ()
    return (f"It is not locked for {LINUX}, so the versions are those for {platform}.",)


def channel_names(channels: Iterable[Table | str]) -> tuple[str, ...]:
    places = (channel if isinstance(channel, str) else channel["url"] for channel in channels)
    return tuple(dict.fromkeys(filter(None, map(conda_details.channel_name, places))))


def _category(package: Table) -> str:
    return str(package.get("category", "main"))


def _entry(package: Table) -> Entry:
    hashes = package.get("hash") or {}
    if package["manager"] != "conda":
        source = package.get("source")  # older locks write `source: null`
        wheel = data_files.entry(package, source["url"] if isinstance(source, dict) else None)
        return replace(wheel, hashes=tuple(filter(None, [hashes.get("sha256")])))
    name = package["name"].lower()
    version = str(package["version"])
    details = CondaDetails(name=name, version=version, build=str(package.get("build", "")))
    details = conda_details.of_record(details, {"url": package.get("url"), **hashes})
    if not details.build:
        details = replace(details, spec=f"{name}=={version}")
    return entries.from_conda(details)
