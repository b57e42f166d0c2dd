"""Listing and removing what is stored on this machine."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import TYPE_CHECKING

from envmatrix.errors import Unavailable
from envmatrix.model.results import Collection, Inventory, Stored
from envmatrix.store.disk import usage
from envmatrix.store.runs import past_runs
from envmatrix.workflows.workspace import Workspace

if TYPE_CHECKING:
    from envmatrix.backends.containers.docker import Docker


def inventory(workspace: Workspace) -> Inventory:
    home = workspace.home
    stored = (*reversed(workspace.disk.entries()), *reversed(_images(workspace)[1]))
    return Inventory(stored, tuple(past_runs(home)), usage(home.cache), str(home.cache))


def collect(workspace: Workspace, older_than: float, dry_run: bool) -> Collection:
    result = workspace.disk.collect(older_than, dry_run)
    docker, images = _images(workspace)
    if not docker:
        return result
    if not dry_run:
        docker.sweep()
    removed, in_use = list(result.removed), list(result.in_use)
    for image in images:
        if time.time() - image.last_used >= older_than:
            with workspace.build_cache.if_idle(image.key) as idle:
                (removed if idle and (dry_run or docker.remove(image)) else in_use).append(image)
    return replace(result, removed=tuple(removed), in_use=tuple(in_use))


def _images(workspace: Workspace) -> tuple[Docker | None, list[Stored]]:
    """Someone who never made an image is not troubled about Docker."""
    if not any(workspace.home.images.glob("*.json")):
        return None, []
    from envmatrix.backends.containers.docker import Docker

    docker = Docker(workspace.build_cache, workspace.progress)
    try:
        return docker, docker.stored()
    except Unavailable as error:
        workspace.progress.notice(f"Docker's images are left out, as {error.message}")
        return None, []
