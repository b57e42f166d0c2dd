"""Matrices, builds and the cache as text."""

from __future__ import annotations

import textwrap
import time
from collections import Counter
from collections.abc import Sequence

from envmatrix.model import units
from envmatrix.model.results import Build, Collection, Inventory, MatrixStacks, Stored
from envmatrix.report import layout
from envmatrix.report.table import explained

_RECENT_RUNS = 10


def listing(result: MatrixStacks) -> str:
    rows = [["stack", "python", "cuda", "cudnn"]]
    rows += ([s.name, s.python or "?", s.cuda or "?", s.cudnn or "?"] for s in result.stacks)
    left_out = [
        f"{exclusion.stack.name}\n{layout.paragraph(exclusion.reason, '  ')}"
        for exclusion in result.excluded
    ]
    count = layout.counted(len(result.stacks), "stack")
    return layout.sections(
        f"{result.name} has {count}" + (f", and leaves out {len(left_out)}." if left_out else "."),
        layout.columns(rows, left=4),
        "\n".join(["Left out:", *left_out]) if left_out else "",
    )


def builds(results: Sequence[Build]) -> str:
    return layout.sections(*map(_build, results))


def _build(build: Build) -> str:
    stack, runtime = build.stack, build.runtime
    if build.failure:
        verb = "is built, but does not load" if build.python else "cannot be built"
        return explained(f"{stack.name} {verb}", build.failure)
    assert runtime
    rows = [["Python", stack.python or "?"]]
    if runtime.framework:
        rows.append([str(stack.framework), f"{runtime.framework} imports"])
    if build.ptxas:
        rows += [
            ["CUDA", f"{runtime.cuda} loads (locked: {stack.cuda})"],
            *([["cuDNN", f"{runtime.cudnn} loads (locked: {stack.cudnn})"]] if stack.cudnn else []),
            ["XLA", f"ptxas {build.ptxas} runs, and libdevice is there"],
        ]
    if build.device == "gpu" and runtime.framework:
        rows.append(["GPU", f"{runtime.gpu} is registered" if runtime.gpu else "none on this host"])
    rows += (["from outside", path] for path in runtime.foreign)
    rows.append(["image", build.image.name] if build.image else ["interpreter", str(build.python)])
    if build.pushed:
        rows += [["pushed", build.pushed], ["noted in", build.pin or "no pin, as none is of it"]]
    lines = [
        f"{stack.name} is ready for the {build.device.upper()}.",
        layout.columns([[f"  {label}", value] for label, value in rows], left=2),
        *(layout.paragraph(quirk, "  - ") for quirk in build.quirks),
    ]
    return "\n".join(lines)


def inventory(result: Inventory) -> str:
    kinds = Counter(stored.kind for stored in result.stored)
    held = layout.counted(kinds["env"], "environment")
    held += f" and {layout.counted(kinds['sif'], 'SIF')}" * bool(kinds["sif"])
    in_docker = f"; {layout.counted(kinds['image'], 'image')} in Docker" * bool(kinds["image"])
    rows = [["", "size", "unshared", "last used"]] + [
        [_label(s), units.size(s.size), units.size(s.own_size), _ago(s.last_used)]
        for s in sorted(result.stored, key=lambda stored: stored.kind != "env")
    ]
    runs = [
        [run.run, run.answer or "unfinished", textwrap.shorten(run.command, 40, placeholder=" ...")]
        for run in result.runs[-_RECENT_RUNS:]
    ]
    older = len(result.runs) - len(runs)
    return layout.sections(
        f"{held}, {units.size(result.size)} in {result.folder}{in_docker}",
        layout.columns(rows) if result.stored else "",
        layout.columns([["run", "answer", "command"], *runs], left=3) if runs else "",
        f"--json also lists the {older} before these." if older else "",
    )


def collection(result: Collection) -> str:
    free, remove = ("Would free", "would remove") if result.dry_run else ("Freed", "removed")
    return "\n".join(
        [
            f"{free} {units.size(max(result.freed, 0))}, leaving {units.size(result.size)}.",
            *(f"  {remove} {_label(stored)}" for stored in result.removed),
            *(f"  kept {_label(stored)}, which is in use" for stored in result.in_use),
        ]
    )


def _label(stored: Stored) -> str:
    return {"image": stored.path, "sif": f"{stored.label} (SIF)"}.get(stored.kind, stored.label)


def _ago(moment: float) -> str:
    return f"{units.duration(max(time.time() - moment, 0))} ago"
