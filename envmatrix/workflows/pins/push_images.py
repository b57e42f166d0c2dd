"""Pushing built images to a registry, and noting their digests in a pin."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from envmatrix.backends.containers.docker import Docker
from envmatrix.backends.containers.layers import image_identity
from envmatrix.errors import BadInput
from envmatrix.formats import comments, pins, saved
from envmatrix.model.pin import DEFAULT_PIN, Pin
from envmatrix.model.results import Build
from envmatrix.model.stack import Saved, Stack
from envmatrix.stacks.text_files import MAX_LISTING_BYTES, read_text
from envmatrix.store import user_files
from envmatrix.workflows.build import build
from envmatrix.workflows.pins import pin as pinning
from envmatrix.workflows.workspace import Workspace

_REPOSITORY = re.compile(r"(?:[\w.-]+(?::\d+)?/)?[a-z0-9][a-z0-9._/-]*(?P<tag>:\w[\w.-]*)?", re.A)


def push(workspace: Workspace, stacks: Sequence[Stack], repository: str) -> list[Build]:
    if not (named := _REPOSITORY.fullmatch(repository)):
        raise BadInput("--push needs a repository", "name one like registry.example.org/lab/tf")
    if named["tag"] and len(stacks) > 1:
        raise BadInput("several images cannot share one tag", "leave the tag out of --push")
    engine = workspace.backend.engine
    if workspace.backend_name != "docker" or not isinstance(engine, Docker):
        raise BadInput("--push needs --backend docker", "Apptainer can then run what was pushed")
    if found := next((stack for stack in stacks if stack.existing), None):
        raise BadInput(f"{found.name} is used in place, and has no image", "pin it, and push that")
    builds = []
    for stack, built in zip(stacks, build(workspace, stacks), strict=True):
        if built.image and not built.failure:
            workspace.progress.status(f"Pushing {stack.name}")
            reference = engine.push(built.image, repository)
            file = _record(workspace, stack, reference, may_create=len(stacks) == 1)
            built = replace(built, pushed=reference, pin=str(file) if file else None)
        builds.append(built)
    return builds


def _record(workspace: Workspace, stack: Stack, reference: str, may_create: bool) -> Path | None:
    """In the pin that is this very stack: the one that was named, or the one in this folder."""
    wanted = image_identity(workspace.resolver.lock(stack), workspace.device)
    default = Saved(DEFAULT_PIN, DEFAULT_PIN)
    is_pin = stack.saved and not stack.saved.is_pulled and isinstance(saved.read(stack.saved), Pin)
    if may_create and not is_pin and not Path(DEFAULT_PIN).exists():
        pinning.pin(workspace, stack, Path(DEFAULT_PIN))
    file = Path((stack.saved if stack.saved and is_pin else default).path)
    if not file.is_file():
        return None
    with pinning.editing(file, workspace.progress):
        pin = pins.read(file)
        if image_identity(pin.lock, workspace.device) != wanted:
            return None
        pushed = tuple(sorted((dict(pin.lock.pushed) | {wanted: reference}).items()))
        noted = replace(pin, lock=replace(pin.lock, pushed=pushed))
        text = pins.dumps(noted, file.absolute().parent)
        user_files.save(
            file, comments.carried_over(read_text(file, MAX_LISTING_BYTES), text).encode()
        )
    return file
