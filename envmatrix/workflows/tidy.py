"""Listing and removing what is stored on this machine."""

from __future__ import annotations

from envmatrix.model.results import Collection, Inventory
from envmatrix.store.disk import usage
from envmatrix.store.runs import past_runs
from envmatrix.workflows.workspace import Workspace


def inventory(workspace: Workspace) -> Inventory:
    home = workspace.home
    stored = tuple(reversed(workspace.disk.measured()))
    return Inventory(stored, tuple(past_runs(home)), usage(home.cache), str(home.cache))


def collect(workspace: Workspace, older_than: float, dry_run: bool) -> Collection:
    return workspace.disk.collect(older_than, dry_run)
