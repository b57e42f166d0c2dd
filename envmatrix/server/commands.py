"""The commands that the pages offer to paste. Each works in an empty home, after those above it."""

from __future__ import annotations

from starlette.requests import Request

from envmatrix.model.registry import Version
from envmatrix.report import layout

_FOLDER = ".venv"


def login(request: Request) -> str:
    """The server knows its address only as the reader's browser named it."""
    return layout.command("envmatrix", "registry", "login", str(request.base_url).rstrip("/"))


def sync(version: Version) -> str:
    command = f"envmatrix sync registry:{version.reference}"
    if version.images:
        return command
    return f"{command} --into {_FOLDER} &&\nsource {_FOLDER}/bin/activate"


def measure(version: Version) -> str:
    """Without a framework there is no standard benchmark, so the reader has to name a workload."""
    workload = "" if version.stack.framework else " --workload train.py"
    group = version.name.partition("/")[0]
    run = f"envmatrix run registry:{version.reference}{workload}"
    return f"{run} &&\nenvmatrix registry push {group} --run"


def bisect(before: Version, after: Version) -> str:
    command = f"envmatrix bisect --from registry:{before.reference} --to registry:{after.reference}"
    return command if after.stack.framework else f"{command} --workload train.py"
