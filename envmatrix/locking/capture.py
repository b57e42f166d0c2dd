"""An existing environment as a listing, with where each package came from."""

from __future__ import annotations

import importlib.metadata
import json
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from envmatrix.errors import Unavailable
from envmatrix.formats.listings import conda_meta
from envmatrix.formats.listings.conda_names import project_of
from envmatrix.locking import existing
from envmatrix.model.address import Address
from envmatrix.model.listing import Entry, Listing
from envmatrix.model.lock import ExistingLock
from envmatrix.model.secrets import redact
from envmatrix.stacks.names import canonical


def listing(lock: ExistingLock) -> Listing:
    """The environment as the lock saw it, which may be before it was changed or removed."""
    try:
        interpreter = existing.describe(lock.existing)
    except Unavailable:
        interpreter = None
    search_path = interpreter.search_path if interpreter else []
    on_disk = {e.name: e for folder in reversed(search_path) for e in _entries(Path(folder))}
    found = {
        name: on_disk[name]
        if name in on_disk and on_disk[name].version == version
        else Entry(name, version)
        for name, version in lock.versions.items()
    }
    # `setup.py develop` leaves its record in the project, with no version in the name.
    found |= {
        name: entry for name, entry in on_disk.items() if entry.editable and name not in found
    }
    for source in lock.sources:
        found[source.name] = Entry(
            source.name, source.version or None, location=source.location, editable=source.editable
        )
    records = list(conda_meta.records(interpreter.prefix / "conda-meta")) if interpreter else []
    python = Entry("python", lock.python, is_conda=bool(records))
    conda = (
        # Only Python code that came with no metadata is left to the catalogue to name.
        record.entry if record.has_python_files else replace(record.entry, project="")
        for record in records
        if not _is_listed(record, found)
    )
    listed = (python, *found.values(), *conda)
    return Listing("conda-environment" if records else "virtualenv", listed, is_installed=True)


def _is_listed(record: conda_meta.CondaRecord, projects: Container[str]) -> bool:
    """Whether a conda package is accounted for by the interpreter, or by a project's metadata.

    conda's matplotlib has none itself, and only pulls in the package that has.
    """
    entry = record.entry
    return entry.name == "python" or bool(record.projects) or project_of(entry) in projects


def _entries(folder: Path) -> list[Entry]:
    found = []
    is_project = not folder.name.endswith("-packages")
    for package in importlib.metadata.distributions(path=[str(folder)]):
        if not (names := package.metadata.get_all("Name")):
            continue
        is_conda = "conda" in (package.read_text("INSTALLER") or "")
        location, editable = (None, False) if is_conda else _origin(package)
        if is_project and not package.read_text("RECORD"):
            roots = (path for path in (folder, folder.parent) if (path / "setup.py").exists())
            location, editable = next(((root.as_uri(), True) for root in roots), (None, False))
        name = canonical(names[0])
        found.append(Entry(name, package.version, location=location, editable=editable))
    return found


def _origin(package: importlib.metadata.Distribution) -> tuple[str | None, bool]:
    """From the record that PEP 610 has installers keep."""
    with suppress(ValueError, KeyError):
        record = json.loads(package.read_text("direct_url.json") or "")
        vcs, archive = record.get("vcs_info", {}), record.get("archive_info", {})
        address = Address(
            record["url"],
            vcs.get("vcs"),
            vcs.get("commit_id"),
            record.get("subdirectory"),
            archive.get("hashes", {}).get("sha256"),
        )
        if redact(address.url) == address.url and not (address.path and not address.path.exists()):
            return str(address), bool(record.get("dir_info", {}).get("editable"))
    return None, False
