"""Pins, and what is done with them, as text."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from envmatrix.model import units
from envmatrix.model.listing import History, Imported
from envmatrix.model.lock import ManagedLock
from envmatrix.model.pin import (
    DEFAULT_PIN,
    Baseline,
    Change,
    Checked,
    Comparison,
    Drift,
    Exported,
    Pinned,
    Synced,
    Verification,
)
from envmatrix.model.stack import StackSummary
from envmatrix.report import layout
from envmatrix.report import table as table_text

_FILES_SHOWN = 5
# What `verify` says of each kind of drift, and what `sync` says once it has put that right.
_DRIFTED = {
    "added": "{name} {found} is not in the pin",
    "removed": "{name} {pinned} is missing",
    "changed": "{name} is {found}, and the pin has {pinned}",
    "edited": "{name} has {files} edited or gone:",
}
_REPAIRED = {
    "added": "Removed {name} {found}",
    "removed": "Installed {name} {pinned}",
    "changed": "Changed {name} from {found} to {pinned}",
    "edited": "Restored {files} of {name}:",
}


def pinned(result: Pinned) -> str:
    pin, file = result.pin, _argument(result.file)
    lock, baseline = pin.lock, pin.baseline
    notes = list(result.notes)
    if lock.gpu and lock.gpu.minimum_driver:
        notes.insert(0, f"On a GPU it needs driver {lock.gpu.minimum_driver} or newer.")
    if result.kept and result.changes != ():
        notes.append(f"The pin that was there is kept as {result.kept}")
    if not baseline:
        own = "" if lock.framework else " --workload model.py"
        run = f"envmatrix run {shlex.quote(result.file)}{own} && envmatrix pin --update{file}"
        evidence = f"It has no evidence yet. For `check`, measure a speed-up over fp32:\n  {run}"
    else:
        rows = [
            [f"  {g.workload}", f"{layout.figure(g.speedup)}x", _between(g.low, g.high)]
            for g in baseline.results
        ]
        stale = f"\nThat is from before the update. To hold it to that: envmatrix check{file}"
        evidence = f"{layout.paragraph(_measured(baseline) + ':')}\n{layout.columns(rows)}"
        evidence += stale * baseline.before_update
    return layout.sections(
        layout.paragraph(f"Pinned {_contents(lock.summary)} in {result.file}."),
        _changes(result.changes or (), "was", "now"),
        layout.bullets(notes),
        evidence,
        f"Next, to rebuild it anywhere:\n  envmatrix sync{file}"
        + (" --into .venv" if isinstance(lock, ManagedLock) else ""),
    )


def synced(result: Synced) -> str:
    stack, where = result.stack, result.folder or "The cache"
    if result.device == "cpu":
        stack = replace(stack, cuda=None, cudnn=None)
    if result.image:
        where, is_file = result.image.name, result.image.id.endswith(".sif")
        engine = "apptainer exec" if is_file else "docker run --rm"
        gpu = (" --nv" if is_file else " --gpus 1") * (result.device == "gpu")
        use = f"{engine}{gpu} {shlex.quote(result.image.id if is_file else where)} python -V"
    elif result.folder:
        use = f"source {shlex.quote(result.folder + '/bin/activate')}"
    elif result.pin:
        use = f"envmatrix exec {shlex.quote(result.pin)} -- python train.py"
    else:
        use = f"tar -xf {shlex.quote(stack.name)} {DEFAULT_PIN}\n"
        use += f"  envmatrix exec {DEFAULT_PIN} -- python train.py"
    return layout.sections(
        layout.paragraph(
            f"{where} holds {stack.name}, for the {result.device.upper()}: {_contents(stack)}."
        ),
        _drift(result.repaired, _REPAIRED),
        layout.bullets(result.notes),
        f"Next:\n  {use}",
    )


def verification(result: Verification) -> str:
    name, count = result.stack.name, len(result.drift)
    if not count:
        answer = f"{result.environment} is {name}: every package, and all {result.files} files."
        return layout.sections(layout.paragraph(answer), layout.bullets(result.notes))
    into = f" --into {shlex.quote(result.folder or '.venv')}" * (
        bool(result.folder) or not result.is_ours
    )
    return layout.sections(
        layout.paragraph(
            f"{result.environment} has drifted from {name} in {layout.counted(count, 'way')}."
        ),
        _drift(result.drift, _DRIFTED),
        layout.bullets(result.notes),
        f"Next, to {'repair it' if result.is_ours else 'rebuild the pin beside it'}:\n"
        f"  envmatrix sync{_argument(name)}{into}",
    )


def check_answer(result: Checked) -> str:
    baseline, precision = result.baseline, result.baseline.precision
    names = layout.listed([r.gain.workload for r in result.rechecks if r.state == result.verdict])
    if result.verdict == "not-applicable":
        return (
            f"The evidence does not apply here: it is from the {baseline.host.hardware}, "
            f"and this host has the {result.host.hardware}."
        )
    if result.verdict == "holds":
        return f"The speed-up of {precision} holds for {names}, as on {baseline.date}."
    if result.verdict == "inconclusive":
        return f"Inconclusive: the speed-up of {precision} could not be decided for {names}."
    moved = [
        f"{c.component} from {_version(c.before)} to {_version(c.after)}"
        for c in result.host_changes
    ]
    since = (
        f"this host has changed its {layout.listed(moved)}"
        if moved
        else "nothing on record has changed on this host"
    )
    text = f"The speed-up of {precision} has gone for {names}. Since {baseline.date}, {since}."
    for cause in result.causes:
        others = layout.listed(cause.inseparable)
        text += (
            f" The driver cannot be told apart from the {others}."
            if others
            else " The stack is the same, so on this evidence the cause is the driver."
        )
    return text


def checked(result: Checked) -> str:
    rows = [["", "", "pinned", "now"]]
    for recheck in result.rechecks:
        now = layout.spread(recheck.speedup, unit="x") if recheck.speedup else "fails"
        rows.append(
            [recheck.gain.workload, recheck.state, f"{layout.figure(recheck.gain.speedup)}x", now]
        )
    table, is_said = result.table, result.verdict in ("lost", "not-applicable")
    name = layout.command(result.stack.name)
    return layout.sections(
        layout.paragraph(check_answer(result)),
        layout.columns(rows, left=2) if table else "",
        "" if is_said else _changes(result.host_changes, "this host was", "now"),
        table_text.failures(table) if table else "",
        layout.bullets(result.all_notes),
        table_text.summary(table)
        if table
        else f"Next, to measure it here:\n  envmatrix run {name}",
    )


def comparison(result: Comparison) -> str:
    before, after = result.before.name, result.after.name
    if not result.changes:
        return layout.paragraph(f"{before} and {after} are the same.")
    count = sum(bool(change.matters) for change in result.changes)
    answer = f"{before} and {after} differ in {layout.counted(len(result.changes), 'component')}"
    is_unknown = any("" in (change.before, change.after) for change in result.changes)
    return layout.sections(
        layout.paragraph(f"{answer}, of which {count or 'none'} can matter for speed."),
        _changes(result.changes, "from", "to"),
        "? is a version that the stack does not give." * is_unknown,
    )


def exported(result: Exported) -> str:
    answer = f"Exported {result.stack.name} to {result.file} ({units.size(result.size)})."
    return layout.sections(layout.paragraph(answer), f"Next, to use it:\n  {result.use}")


def imported(result: Imported) -> str:
    if result.pinned:
        return pinned(result.pinned)
    stack, likely = result.stack, result.likely
    keys = {
        stack.framework or "framework": "version",
        "Python": "python",
        "CUDA": "cuda",
        "cuDNN": "cudnn",
    }
    rows = [
        [f"  {title}", getattr(stack, key) or (f"not given; likely {guess}" if guess else "none")]
        for title, key in keys.items()
        for guess in [getattr(likely, key)]
    ]
    rows += [["  date", f"{result.date} or later"]] if result.date else []
    return layout.sections(
        layout.paragraph(
            f"{stack.name} lists {layout.counted(result.entries, 'package')} ({result.shape})."
        ),
        layout.columns(rows, left=2),
        layout.bullets(result.notes),
        f"Next, to rebuild it:\n  envmatrix sync{_argument(stack.name)}"
        if result.shape == "pin"
        else "Next, to look each one up and pin it:\n"
        f"  envmatrix import {layout.command(stack.name)} -o {DEFAULT_PIN}",
    )


def revisions(result: History) -> str:
    rows = [["", "date", "framework", "python", "cuda", "cudnn", "changes", "command"]]
    for revision, stack in zip(result.revisions, result.stacks, strict=True):
        known = (revision.date, stack.version, stack.python, stack.cuda, stack.cudnn)
        changes = f"+{len(revision.added)} -{len(revision.removed)}"
        rows.append(
            [
                f"rev{revision.number}",
                *(str(value or "-") for value in known),
                changes,
                revision.command,
            ]
        )
    lines = layout.columns(rows, left=len(rows[0])).splitlines()
    earlier = result.stacks[max(len(result.stacks) - 2, 0)].name
    return layout.sections(
        f"{result.label} has {layout.counted(len(result.revisions), 'revision')}.",
        "\n".join(
            line if len(line) <= layout.WIDTH else f"{line[: layout.WIDTH - 3]}..."
            for line in lines
        ),
        layout.bullets(result.notes),
        f"Next, to get one back:\n  envmatrix pin {shlex.quote(earlier)}",
    )


def _argument(file: str) -> str:
    return "" if file == DEFAULT_PIN else f" {shlex.quote(file)}"


def _contents(stack: StackSummary) -> str:
    parts = {
        stack.framework: stack.version,
        "Python": stack.python,
        "CUDA": stack.cuda,
        "cuDNN": stack.cudnn,
    }
    named = [f"{title} {version}" for title, version in parts.items() if version]
    return layout.listed([*named, layout.counted(len(stack.packages), "package")])


def _measured(baseline: Baseline) -> str:
    host = baseline.host
    driver = f" (driver {host.driver})" if host.driver else ""
    return f"Speed-up of {baseline.precision} on the {host.hardware}{driver}, {baseline.date}"


def _between(low: float, high: float) -> str:
    return f"({layout.figure(low)} to {layout.figure(high)})"


def _version(version: str | None) -> str:
    return "-" if version is None else _printable(version) or "?"


def _changes(changes: Sequence[Change], before: str, after: str) -> str:
    """Those that matter for speed are set apart, with why where the width allows."""
    rows = [
        ["", before, after],
        *([c.component, _version(c.before), _version(c.after)] for c in changes),
    ]
    head, *lines = layout.columns(rows, left=3).splitlines()
    blocks: dict[bool, list[str]] = {True: [], False: []}
    width = max((len(line) for line, c in zip(lines, changes, strict=True) if c.matters), default=0)
    for line, change in zip(lines, changes, strict=True):
        explained = f"{line:{width}}  {change.matters}"
        blocks[bool(change.matters)].append(
            explained if change.matters and len(explained) <= layout.WIDTH else line
        )
    return f"{head}\n" + layout.sections(*map("\n".join, blocks.values())) if changes else ""


def _drift(drift: Sequence[Drift], wording: Mapping[str, str]) -> str:
    lines = []
    for item in drift:
        sentence = wording[item.kind].format(
            name=item.name,
            found=_printable(item.found or "absent"),
            pinned=_printable(item.pinned or "none"),
            files=layout.counted(len(item.files), "file"),
        )
        lines.append(layout.paragraph(sentence, "- "))
        lines += (f"    {file}" for file in item.files[:_FILES_SHOWN])
        if len(item.files) > _FILES_SHOWN:
            lines.append("    ...")
    return "\n".join(lines)


def _printable(text: str) -> str:
    """A variable's value may have line breaks, or a terminal's escape codes."""
    return text if text.isprintable() else repr(text)
