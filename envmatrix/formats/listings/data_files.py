"""Listings that are data: pylock.toml, uv.lock, poetry.lock, and pip's and conda's JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import tomli

from envmatrix.errors import BadInput
from envmatrix.formats.listings import entries, poetry, unsupported
from envmatrix.model.listing import Entry, Listing
from envmatrix.model.secrets import redact
from envmatrix.stacks.names import canonical

_TOML = re.compile(r"^\s*\[\[packages?\]\]", re.M)
_JSON = re.compile(r'\s*\[\s*\{\s*"')
_PLACES = ("git", "url", "path", "directory", "editable", "virtual")
_PIP_KEYS = {"name", "version", "location", "installer", "editable_project_location"}
_PIP_KEYS |= {"latest_version", "latest_filetype"}


def find(text: str, label: str) -> Listing | None:
    is_json = _JSON.match(text)
    if not (is_json or _TOML.search(text)):
        return None
    try:
        listing = _json(json.loads(text)) if is_json else _toml(tomli.loads(text))
    except (ValueError, RecursionError) as error:
        why = str(error)
    except (KeyError, TypeError, AttributeError):
        why = "a package lacks its name, or a value is of the wrong kind"
    else:
        if not listing:
            raise unsupported.unknown(label, "JSON" if is_json else "TOML")
        return listing
    raise BadInput(f"{label} is damaged: {why}", "restore it, or export it again")


def _json(rows: list[dict[str, Any]]) -> Listing | None:
    if "build_string" in rows[0]:
        found = (entries.from_conda(r["name"], str(r["version"]), r["build_string"]) for r in rows)
        return Listing("conda-list", tuple(found))
    if "version" not in rows[0] or not rows[0].keys() <= _PIP_KEYS:
        return None
    return Listing("pip-list", tuple(_entry(r, r.get("editable_project_location")) for r in rows))


def _toml(data: dict[str, Any]) -> Listing | None:
    """None for the lock of some other tool: Cargo.lock has `[[package]]` tables too."""
    requires_python = str(data.get("requires-python", ""))
    if "lock-version" in data:
        if not str(data["lock-version"]).startswith("1."):
            raise ValueError(f"only lock-version 1 is known, not {data['lock-version']}")
        found = tuple(map(_from_pylock, data["packages"]))
        return Listing("pylock", found, requires_python=requires_python)
    packages = data.get("package")
    if not packages:
        return None
    if poetry.is_lock(data):
        found = tuple(
            replace(_from_uv(package), marker=marker)
            for package, marker in zip(packages, poetry.markers(data), strict=True)
        )
        notes = tuple(_on_other_indexes(packages))
        return Listing("poetry-lock", found, notes, requires_python=poetry.requires_python(data))
    if requires_python or data.get("version") == 1:
        return Listing("uv-lock", tuple(map(_from_uv, packages)), requires_python=requires_python)
    return None


def _on_other_indexes(packages: list[dict[str, Any]]) -> Iterator[str]:
    names = [p["name"] for p in packages if p.get("source", {}).get("type") == "legacy"]
    if names:
        yield (
            "The lock takes these from an index of its own. They are looked up in yours, where "
            f"the same name may be another project: {', '.join(names)}."
        )


def _from_pylock(package: dict[str, Any]) -> Entry:
    source = package.get("vcs") or package.get("archive") or package.get("directory") or {}
    location = source.get("url") or source.get("path")
    if "commit-id" in source:
        location = f"{source['type']}+{location}@{source['commit-id']}"
    files = [*package.get("wheels", ()), package.get("sdist", {})]
    return replace(
        _entry(package, location),
        marker=str(package.get("marker", "")),
        editable=bool(source.get("editable")),
        hashes=tuple(filter(None, (file.get("hashes", {}).get("sha256") for file in files))),
    )


def _from_uv(package: dict[str, Any]) -> Entry:
    source = package.get("source", {})
    is_index = source.get("type") == "legacy"
    location = next((source[key] for key in _PLACES if key in source and not is_index), None)
    if "git" in source:
        repository = re.split("[?#]", source["git"])[0]
        location = f"git+{repository}@{source['git'].rpartition('#')[2]}"
    files = [*package.get("wheels", ()), *package.get("files", ()), package.get("sdist", {})]
    return replace(
        _entry(package, location),
        marker=" or ".join(f"({marker})" for marker in package.get("resolution-markers", ())),
        editable=bool(source.keys() & {"editable", "virtual"}),
        hashes=tuple(file["hash"].removeprefix("sha256:") for file in files if "hash" in file),
    )


def _entry(package: dict[str, Any], location: str | None) -> Entry:
    version = package.get("version")
    return Entry(
        canonical(package["name"]), version and str(version), location=location and redact(location)
    )
