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
from envmatrix.model.choices import BackendName
from envmatrix.model.lock import Device
from envmatrix.model.pin import DEFAULT_PIN, Pin
from envmatrix.model.results import Build
from envmatrix.model.stack import Stack
from envmatrix.store import user_files
from envmatrix.workflows.pins import files
from envmatrix.workflows.pins.pin import pin_stack
from envmatrix.workflows.setup.toolchain import Toolchain

_REPOSITORY = re.compile(r"(?:[\w.-]+(?::\d+)?/)?[a-z0-9][a-z0-9._/-]*(?P<tag>:\w[\w.-]*)?", re.A)


def check_can_push(stacks: Sequence[Stack], repository: str, backend: BackendName) -> None:
    """Refuse before anything is built."""
    named = _REPOSITORY.fullmatch(repository)
    if not named:
        raise BadInput("--push needs a repository", "name one like registry.example.org/lab/tf")
    if named["tag"] and len(stacks) > 1:
        raise BadInput("several images cannot share one tag", "leave the tag out of --push")
    if backend != "docker":
        raise BadInput("--push needs --backend docker", "Apptainer can then run what was pushed")
    for stack in stacks:
        if stack.existing:
            raise BadInput(
                f"{stack.name} is used in place, and has no image", "pin it, and push that"
            )


def push(
    toolchain: Toolchain, stacks: Sequence[Stack], builds: Sequence[Build], repository: str
) -> list[Build]:
    docker = Docker(toolchain.build_cache, toolchain.progress)
    pushed = []
    for stack, built in zip(stacks, builds, strict=True):
        if built.image and not built.failure:
            toolchain.progress.status(f"Pushing {stack.name}")
            reference = docker.push(built.image, repository)
            file = _pin_file(stack)
            if len(stacks) == 1 and not file.exists():
                pin_stack(toolchain, stack, file)
            is_noted = _note_in_pin(toolchain, file, stack, built.device, reference)
            built = replace(built, pushed=reference, pin=str(file) if is_noted else None)
        pushed.append(built)
    return pushed


def _pin_file(stack: Stack) -> Path:
    """The pin that was named as the stack, or else the one in this folder."""
    if stack.saved and not stack.saved.is_pulled and isinstance(saved.read(stack.saved), Pin):
        return Path(stack.saved.path)
    return Path(DEFAULT_PIN)


def _note_in_pin(
    toolchain: Toolchain, file: Path, stack: Stack, device: Device, reference: str
) -> bool:
    """False if the file is not a pin of this very stack."""
    identity = image_identity(toolchain.resolver.lock(stack), device)
    if not file.is_file():
        return False
    with files.editing(file, toolchain.progress):
        pin = pins.read(file)
        if image_identity(pin.lock, device) != identity:
            return False
        pushed = dict(pin.lock.pushed) | {identity: reference}
        noted = replace(pin, lock=replace(pin.lock, pushed=tuple(sorted(pushed.items()))))
        text = pins.dumps(noted, file.absolute().parent)
        user_files.save(file, comments.carried_over(files.read_text(file), text).encode())
    return True
