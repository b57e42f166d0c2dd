"""Comparing two stacks."""

from __future__ import annotations

from dataclasses import replace

from envmatrix.analysis.changes import changes
from envmatrix.formats import saved
from envmatrix.matrix import catalogue, rules
from envmatrix.model.listing import Listing
from envmatrix.model.lock import Lock
from envmatrix.model.pin import Change, Comparison
from envmatrix.model.secrets import shown_value
from envmatrix.model.stack import Stack, StackSummary, variable_key
from envmatrix.workflows.workspace import Workspace

Side = Lock | StackSummary


def diff(workspace: Workspace, first: Stack, second: Stack) -> Comparison:
    return between(_side(workspace, first), _side(workspace, second))


def between(first: Side, second: Side) -> Comparison:
    sides = (first, second)
    # CUDA's wheels are noise against a side that takes its CUDA from elsewhere.
    wheels = [_cuda_wheels(side) for side in sides]
    before, after = (
        _components(_summary(side)) | (own if all(wheels) else {})
        for side, own in zip(sides, wheels, strict=True)
    )
    found = changes(before, after)
    if isinstance(first, Lock) and isinstance(second, Lock) and first.python == second.python:
        found += _rebuilt(first, second)
    return Comparison(_summary(first), _summary(second), found)


def _side(workspace: Workspace, stack: Stack) -> Side:
    """A listing is compared as it is written, which takes no network and no guess."""
    found = saved.read(stack.saved) if stack.saved and stack == Stack(saved=stack.saved) else None
    if not isinstance(found, Listing):
        return workspace.resolver.lock(stack)
    from envmatrix.formats.contents import interpret

    contents = interpret(found, stack.name)
    packages = tuple((entry.name, entry.version or "") for entry in contents.packages)
    return replace(contents.summary, packages=packages)


def _summary(side: Side) -> StackSummary:
    if isinstance(side, StackSummary):
        return side
    commits = {source.name: source.location for source in side.sources if not source.version}
    return replace(side.summary, packages=tuple(sorted((side.versions | commits).items())))


def _cuda_wheels(side: Side) -> dict[str, str]:
    files = side.gpu.files if isinstance(side, Lock) and side.gpu else ()
    listed = {n: v for n, v in _summary(side).packages if n.startswith("nvidia-")}
    found = listed | {file.name: file.version for file in files if file.kind != "conda"}
    return {n: v for n, v in found.items() if not _has_own_row(n)}


def _has_own_row(name: str) -> bool:
    return bool(rules.RUNTIME_WHEEL.fullmatch(name) or rules.CUDNN_WHEEL.fullmatch(name))


def _components(stack: StackSummary) -> dict[str, str]:
    aliases = catalogue.framework(stack.framework).aliases if stack.framework else ()
    found = {n: v for n, v in stack.packages if n not in (*aliases, "pip") and not _has_own_row(n)}
    found |= {variable_key(name): shown_value(name, value) for name, value in stack.variables}
    found |= {"python": stack.python or "", "cuda": stack.cuda or "", "cudnn": stack.cudnn or ""}
    found |= {"driver": stack.driver} if stack.driver else {}
    return found | ({stack.framework: stack.version or ""} if stack.framework else {})


def _rebuilt(first: Lock, second: Lock) -> tuple[Change, ...]:
    """The same version, in another file."""
    theirs = {(file.name, file.version): file for file in second.files("gpu")}
    return tuple(
        Change(
            file.name,
            f"{file.version} ({file.sha256[:8]})",
            f"{other.version} ({other.sha256[:8]})",
        )
        for file in first.files("gpu")
        if (other := theirs.get((file.name, file.version))) and other.sha256 != file.sha256
    )
