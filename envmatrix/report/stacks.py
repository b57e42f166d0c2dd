"""Matrices, builds and the cache as text."""

from __future__ import annotations

import textwrap
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from envmatrix.model import units
from envmatrix.model.results import Build, Collection, Inventory, MatrixStacks, Stored
from envmatrix.report import layout
from envmatrix.report.table import explained

_RECENT_RUNS = 10


def listing(result: MatrixStacks) -> str:
    rows = [["stack", "python", "cuda", "cudnn"]]
    rows += ([s.name, s.python or "?", s.cuda or "?", s.cudnn or "?"] for s in result.stacks)
    reasons = {exclusion.reason for exclusion in result.excluded}  # thousands may share a few
    wrapped = {reason: layout.paragraph(reason, "  ") for reason in reasons}
    left_out = [f"{one.stack.name}\n{wrapped[one.reason]}" for one in result.excluded]
    count = layout.counted(len(result.stacks), "stack")
    answer = f"{result.name} has {count}"
    if left_out:
        answer += f", and leaves out {len(left_out)}"
    return layout.sections(
        f"{answer}.",
        layout.columns(rows, left=4),
        "\n".join(["Left out:", *left_out]) if left_out else "",
    )


def builds(results: Sequence[Build]) -> str:
    return layout.sections(*map(_build, results))


def _build(build: Build) -> str:
    name = build.stack.name
    if build.failure:
        verb = "is built, but does not load" if build.python else "cannot be built"
        return explained(f"{name} {verb}", build.failure)
    lines = [
        f"{name} is ready for the {build.device.upper()}.",
        layout.columns([[f"  {label}", value] for label, value in _facts(build)], left=2),
        *(layout.paragraph(quirk, "  - ") for quirk in build.quirks),
    ]
    return "\n".join(lines)


def _facts(build: Build) -> Iterator[tuple[str, str]]:
    """What was checked in an environment that works, as labels and values."""
    stack = build.stack
    runtime = build.runtime
    assert runtime
    yield "Python", stack.python or "?"
    if runtime.framework:
        yield str(stack.framework), f"{runtime.framework} imports"
    if build.ptxas:
        yield "CUDA", f"{runtime.cuda} loads (locked: {stack.cuda})"
        if stack.cudnn:
            yield "cuDNN", f"{runtime.cudnn} loads (locked: {stack.cudnn})"
        yield "XLA", f"ptxas {build.ptxas} runs, and libdevice is there"
    if build.device == "gpu" and runtime.framework:
        yield "GPU", f"{runtime.gpu} is registered" if runtime.gpu else "none on this host"
    for path in runtime.foreign:
        yield "from outside", path
    if build.image:
        yield "image", build.image.name
    else:
        yield "interpreter", str(build.python)
    if build.pushed:
        yield "pushed", build.pushed
        yield "noted in", build.pin or "no pin, as none is of it"


def inventory(result: Inventory) -> str:
    kinds = Counter(stored.kind for stored in result.stored)
    answer = layout.counted(kinds["env"], "environment")
    if kinds["sif"]:
        answer += f" and {layout.counted(kinds['sif'], 'SIF')}"
    answer += f", {units.size(result.size)} in {result.folder}"
    if kinds["image"]:
        answer += f"; {layout.counted(kinds['image'], 'image')} in Docker"
    rows = [["", "size", "unshared", "last used"]]
    for stored in sorted(result.stored, key=lambda stored: stored.kind != "env"):
        sizes = [units.size(stored.size), units.size(stored.own_size)]
        rows.append([_label(stored), *sizes, _ago(stored.last_used)])
    runs = [
        [run.run, run.answer or "unfinished", textwrap.shorten(run.command, 40, placeholder=" ...")]
        for run in result.runs[-_RECENT_RUNS:]
    ]
    older = len(result.runs) - len(runs)
    return layout.sections(
        answer,
        layout.columns(rows) if result.stored else "",
        layout.columns([["run", "answer", "command"], *runs], left=3) if runs else "",
        f"--json also lists the {older} before these." if older else "",
    )


def collection(result: Collection) -> str:
    free = "Would free" if result.dry_run else "Freed"
    remove = "would remove" if result.dry_run else "removed"
    return "\n".join(
        [
            f"{free} {units.size(max(result.freed, 0))}, leaving {units.size(result.size)}.",
            *(f"  {remove} {_label(stored)}" for stored in result.removed),
            *(f"  kept {_label(stored)}, which is in use" for stored in result.in_use),
        ]
    )


def _label(stored: Stored) -> str:
    if stored.kind == "image":
        return stored.path
    return f"{stored.label} (SIF)" if stored.kind == "sif" else stored.label


def _ago(moment: float) -> str:
    return f"{units.duration(max(time.time() - moment, 0))} ago"
