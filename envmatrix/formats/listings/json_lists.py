"""The output of `pip list --format json` and of `conda list --json`."""

from __future__ import annotations

import re

from envmatrix.formats.listings import conda_details, data_files, entries
from envmatrix.formats.listings.data_files import Table
from envmatrix.model.listing import CondaDetails, Entry, Listing

_PIP_KEYS = {
    "name",
    "version",
    "location",
    "installer",
    "editable_project_location",
    "latest_version",
    "latest_filetype",
}
_MAMBA = re.compile(r'"packages": *\[\s*\{\s*"base_url":')


def find(text: str, label: str) -> Listing | None:
    with data_files.reporting_damage(label):
        # micromamba puts its rows inside an object.
        rows = data_files.json_rows(text) or data_files.json_object(text, _MAMBA).get("packages")
        if not rows:
            return None
        if "build_string" in rows[0]:
            return Listing("conda-list", tuple(map(_conda_entry, rows)))
        if "version" in rows[0] and rows[0].keys() <= _PIP_KEYS:
            return Listing("pip-list", tuple(map(_pip_entry, rows)))
        return None


def _conda_entry(row: Table) -> Entry:
    details = CondaDetails(
        name=row["name"].lower(), version=str(row["version"]), build=row["build_string"]
    )
    return entries.from_conda(conda_details.of_record(details, row))


def _pip_entry(row: Table) -> Entry:
    return data_files.entry(row, row.get("editable_project_location"))
