"""pixi.lock, from its version 4 on."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from envmatrix.errors import BadInput
from envmatrix.formats.listings import conda_details, conda_lock, data_files, entries
from envmatrix.formats.listings.data_files import Table
from envmatrix.formats.listings.project_files import ProjectFile
from envmatrix.model.listing import Entry, Listing
from envmatrix.stacks.names import canonical

_KINDS = ("conda", "conda_source", "pypi")
_SIGN = re.compile(
    r"^[ \t]*environments:[ \t]*$(?=\n.*\n[ \t]*(?:channels|packages):)"
    r"|^[ \t]*- conda: \S+\.(?:conda|tar\.bz2)[\"']?[ \t]*$",
    re.M,
)
# The other mappings are guesses from the package's name.
_PROJECT = re.compile(r"pkg:pypi/([\w.-]+)(?:@[^?]*)?\?source=hash-mapping")
_NEWEST = 7


def read(file: ProjectFile) -> Listing | None:
    with data_files.reporting_damage(file.label):
        lock = data_files.yaml_document(file.text, _SIGN)
        if not lock:
            return None
        data_files.check_version(lock, _NEWEST, file.label)
        if "environments" not in lock:
            raise ValueError("it is part of a pixi.lock, without the environments")
        name = _choose_environment(file, lock["environments"])
        environment = lock["environments"][name]
        subdirs = {p["name"]: p.get("subdir", p["name"]) for p in lock.get("platforms", ())}
        # From version 7, one subdir may have several platforms, such as with CUDA and without.
        platforms = {subdirs.get(p, p): p for p in reversed(environment["packages"])}
        if not platforms:
            return Listing("pixi-lock", ())
        subdir = conda_lock.choose_platform(platforms)
        records = {_place(record): record for record in lock.get("packages") or ()}
        listed = {repr(item): item for item in environment["packages"][platforms[subdir]]}.values()
        return Listing(
            "pixi-lock",
            tuple(_entry(item, records.get(_place(item), {})) for item in listed),
            notes=(
                *conda_lock.note_on_platform(subdir),
                *_note_on_environments(name, lock["environments"]),
            ),
            channels=conda_lock.channel_names(environment.get("channels") or ()),
            keeps_conda=True,
        )


def _choose_environment(file: ProjectFile, environments: Table) -> str:
    """The one that the user named, or else the default one, unless that is empty."""
    named = file.chosen(environments)
    if len(named) > 1:
        raise BadInput(f"{file.label} names more than one environment", "keep one of them")
    if named:
        return named[0]
    return min(
        environments, key=lambda name: (not environments[name]["packages"], name != "default")
    )


def _note_on_environments(taken: str, environments: Iterable[str]) -> tuple[str, ...]:
    others = [name for name in environments if name != taken]
    if not others:
        return ()
    return (
        f"Its environment {taken} is taken. To take another, name it as in FILE[{others[0]}]: "
        f"{', '.join(others)}.",
    )


def _place(package: Table) -> str:
    """A package's address or path, by which an environment refers to it."""
    keys = (*_KINDS, "url", "path")  # the last two are those of versions 4 and 5
    return str([package[key] for key in keys if key in package][0])  # noqa: RUF015


def _entry(item: Table, record: Table) -> Entry:
    place = _place(item)
    if "pypi" in item:
        return _wheel(place, record)
    details = conda_details.of_file(place)
    if not details or not details.file_name:  # pixi builds it from source
        named = re.fullmatch(r"([\w.-]+)\[\w*\] @ (.+)", place)
        if named:
            return data_files.entry({**record, "name": named[1]}, named[2])
        return data_files.entry({**record, **item}, place)
    details = conda_details.with_hashes(
        details, md5=record.get("md5", ""), sha256=record.get("sha256", "")
    )
    projects = [found[1] for found in map(_PROJECT.fullmatch, record.get("purls", ())) if found]
    entry = entries.from_conda(details)
    return replace(entry, project=canonical(projects[0])) if len(projects) == 1 else entry


def _wheel(place: str, record: Table) -> Entry:
    if not record:
        raise ValueError("an environment has a package that the list at its end lacks")
    is_on_an_index = place.startswith(("https://", "http://"))
    return replace(
        data_files.entry(record, None if is_on_an_index else place.removeprefix("direct+")),
        editable=record.get("editable") == "true",
        hashes=(str(record["sha256"]),) if "sha256" in record else (),
    )
