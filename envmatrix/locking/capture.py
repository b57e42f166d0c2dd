"""An existing environment as a listing, with where each package came from."""

from __future__ import annotations

import importlib.metadata
import json
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from envmatrix.errors import EnvmatrixError, Unavailable
from envmatrix.formats.listings import conda_meta
from envmatrix.formats.listings.conda_names import project_of
from envmatrix.formats.listings.history import NO_PIP
from envmatrix.locking import existing
from envmatrix.model.address import Address
from envmatrix.model.listing import Entry, Listing
from envmatrix.model.lock import ExistingLock
from envmatrix.model.secrets import redact
from envmatrix.model.stack import Existing
from envmatrix.stacks.names import canonical


def listing(lock: ExistingLock, *, keeps_conda: bool = False) -> Listing:
    """The environment as the lock saw it, which may be before it was changed or removed.

    If it `keeps_conda`, each conda package is listed as such, and not as its Python project.
    """
    try:
        interpreter = existing.describe(lock.existing)
    except Unavailable:
        interpreter = None
    search_path = interpreter.search_path if interpreter else []
    on_disk = {e.name: e for folder in reversed(search_path) for e in _entries(Path(folder))}
    found = {}
    for name, version in lock.versions.items():
        is_unchanged = name in on_disk and on_disk[name].version == version
        found[name] = on_disk[name] if is_unchanged else Entry(name, version)
    # `setup.py develop` leaves its record in the project, with no version in the name.
    found |= {
        name: entry for name, entry in on_disk.items() if entry.editable and name not in found
    }
    for source in lock.sources:
        found[source.name] = Entry(
            source.name, source.version or None, location=source.location, editable=source.editable
        )
    records = list(conda_meta.records(interpreter.prefix / "conda-meta")) if interpreter else []
    if keeps_conda and interpreter and records:
        return _with_conda_packages(interpreter.prefix, records, found.values())
    python = Entry("python", lock.python, is_conda=bool(records))
    conda = (
        # Only Python code that came with no metadata is left to the catalogue to name.
        record.entry if record.has_python_files else replace(record.entry, project="")
        for record in records
        if not _is_listed(record, found)
    )
    listed = (python, *found.values(), *conda)
    return Listing("conda-environment" if records else "virtualenv", listed, is_installed=True)


def with_pips_packages(history: Listing, folder: Path) -> Listing:
    """A revision of the environment in a folder, with what pip has installed there by now.

    conda's own `install --revision` leaves those in place too.
    """
    try:
        lock = existing.inspect(Existing(str(folder), str(folder / "bin" / "python")))
    except EnvmatrixError:
        return history
    pips = [entry for entry in listing(lock, keeps_conda=True).entries if not entry.is_conda]
    notes = [note for note in history.notes if note != NO_PIP]
    if pips:
        notes.append("conda's history does not record pip's packages, so they are as they are now.")
    return replace(
        history, entries=(*history.entries, *pips), notes=tuple(notes), is_installed=True
    )


def _with_conda_packages(
    prefix: Path, records: Sequence[conda_meta.CondaRecord], projects: Iterable[Entry]
) -> Listing:
    condas = {release for record in records for release in record.releases}
    pips = [e for e in projects if condas.isdisjoint([(e.name, e.version), (e.name, "")])]
    notes = []
    if (prefix / "conda-meta" / "state").exists():
        notes.append("Its variables are not carried over. Add those you need, as in DIR,MY_NAME=1.")
    return Listing(
        "conda-environment",
        (*map(_with_project, records), *pips),
        notes=tuple(notes),
        is_installed=True,
        keeps_conda=True,
    )


def _with_project(record: conda_meta.CondaRecord) -> Entry:
    """With the project whose wheel would stand in for it."""
    if record.has_python_files and not record.projects:
        return record.entry
    likeliest = [name for name in record.projects if name == project_of(record.entry)]
    return replace(record.entry, project=next(iter([*likeliest, *record.projects]), ""))


def _is_listed(record: conda_meta.CondaRecord, projects: Container[str]) -> bool:
    """Whether a conda package is accounted for by the interpreter, or by a project's metadata.

    conda's matplotlib has none itself, and only pulls in the package that has.
    """
    entry = record.entry
    return entry.name == "python" or bool(record.projects) or project_of(entry) in projects


def _entries(folder: Path) -> list[Entry]:
    entries = []
    is_project = not folder.name.endswith("-packages")
    for package in importlib.metadata.distributions(path=[str(folder)]):
        names = package.metadata.get_all("Name")
        if not names:
            continue
        entry = Entry(canonical(names[0]), package.version)
        if is_project and not package.read_text("RECORD"):
            entry = _with_project_folder(entry, folder)
        elif "conda" not in (package.read_text("INSTALLER") or ""):
            entry = _with_origin(entry, package)
        entries.append(entry)
    return entries


def _with_project_folder(entry: Entry, folder: Path) -> Entry:
    """For a project that `setup.py develop` put on the search path, as `folder`."""
    for root in (folder, folder.parent):
        if (root / "setup.py").exists():
            return replace(entry, location=root.as_uri(), editable=True)
    return entry


def _with_origin(entry: Entry, package: importlib.metadata.Distribution) -> Entry:
    """With the address in the record that PEP 610 has installers keep, if that can be used."""
    with suppress(ValueError, KeyError):
        record = json.loads(package.read_text("direct_url.json") or "")
        vcs = record.get("vcs_info", {})
        address = Address(
            record["url"],
            vcs=vcs.get("vcs"),
            commit=vcs.get("commit_id"),
            subdirectory=record.get("subdirectory"),
            sha256=record.get("archive_info", {}).get("hashes", {}).get("sha256"),
        )
        has_secret = redact(address.url) != address.url
        is_gone = address.path is not None and not address.path.exists()
        if not (has_secret or is_gone):
            editable = bool(record.get("dir_info", {}).get("editable"))
            return replace(entry, location=str(address), editable=editable)
    return entry
