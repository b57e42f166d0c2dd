"""Pipfile.lock."""

from __future__ import annotations

import re
from dataclasses import replace

from envmatrix.formats.listings import data_files
from envmatrix.formats.listings.data_files import Table
from envmatrix.formats.listings.project_files import (
    ProjectFile,
    note_on_other_groups,
    note_on_own_index,
)
from envmatrix.model import versions
from envmatrix.model.listing import Entry, Listing

_SIGN = re.compile(r'"pipfile-spec"\s*:')


def read(file: ProjectFile) -> Listing | None:
    with data_files.reporting_damage(file.label):
        lock = data_files.json_object(file.text, _SIGN)
        if not lock:
            return None
        meta = lock.pop("_meta")
        categories = {name: packages for name, packages in lock.items() if packages}
        chosen = file.chosen(lock, ["default"])
        # Where categories disagree, pipenv installs the default one's version.
        ordered = sorted(chosen, key=lambda category: category == "default")
        packages = {name: table for group in ordered for name, table in lock[group].items()}
        usual_index = next((source.get("name") for source in meta.get("sources", ())), None)
        from_others = (n for n, t in packages.items() if t.get("index", usual_index) != usual_index)
        requires = meta.get("requires", {})
        python = versions.numbers(
            str(requires.get("python_full_version") or requires.get("python_version"))
        )
        return Listing(
            "pipfile-lock",
            tuple(_entry(name, table) for name, table in packages.items()),
            notes=(*note_on_other_groups(categories, set(chosen)), *note_on_own_index(from_others)),
            components=(("python", ".".join(map(str, python))),) if len(python) > 1 else (),
        )


def _entry(name: str, table: Table) -> Entry:
    location = table.get("path") or table.get("file")
    for vcs in table.keys() & {"git", "hg", "svn", "bzr"}:
        repository = table[vcs].removeprefix(f"{vcs}+")
        location = f"{vcs}+{repository}@{table['ref']}" if "ref" in table else f"{vcs}+{repository}"
    version = table.get("version", "").strip("=*")
    return replace(
        data_files.entry({"name": name, "version": version}, location),
        extras=tuple(sorted(table.get("extras", ()))),
        marker=str(table.get("markers") or ""),
        editable=bool(table.get("editable")),
        hashes=tuple(digest.removeprefix("sha256:") for digest in table.get("hashes", ())),
    )
