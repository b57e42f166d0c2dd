"""What a registry holds, as text and as JSON."""

from __future__ import annotations

import dataclasses
import textwrap
from collections.abc import Sequence
from typing import Any

from envmatrix.model import units
from envmatrix.model.registry import (
    Details,
    Event,
    Flag,
    Move,
    Recommendation,
    RecordedStack,
    Run,
    Version,
    title,
)
from envmatrix.model.stack import PREFIXES
from envmatrix.model.versions import series
from envmatrix.report import documents, layout


def document(**parts: Any) -> documents.Document:
    def plain(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [*map(plain, value)]
        return dataclasses.asdict(value) if hasattr(value, "__dataclass_fields__") else value

    return documents.HEAD | {key: plain(value) for key, value in parts.items()}


def flagged(flag: Flag) -> str:
    text = f"{flag.target} was flagged by {flag.user} on {flag.time[:10]}"
    text += f", from the {flag.hardware}" * bool(flag.hardware) + f": {flag.reason.rstrip('.')}."
    return text + (
        f" Use {flag.use} instead."
        if flag.use
        else " `envmatrix registry recommend` names another."
    )


def flags(found: Sequence[Flag]) -> str:
    return (
        "\n".join(layout.paragraph(flagged(f), f"{f.id}. ") for f in found) or "Nothing is flagged."
    )


def versions(found: Sequence[Version]) -> str:
    rows = [[" ".join([v.reference, *v.tags]), _brief(v.stack), v.user, v.time[:10]] for v in found]
    return (
        layout.columns([["version", "stack", "by", "on"], *rows], left=4)
        if rows
        else "No version fits."
    )


def runs(found: Sequence[Run]) -> str:
    lines = (
        f"{run.id}  {run.time[:10]}  {run.user}  {_where(run.hardware, run.driver)}\n"
        + layout.paragraph(textwrap.shorten(run.answer, 230), "  ")
        for run in found
    )
    return "\n".join(lines) or "No run fits."


def events(found: Sequence[Event]) -> str:
    rows = [
        [e.time, e.user, e.action, e.subject[: 16 if e.action == "upload" else None]] for e in found
    ]
    return layout.columns(rows, left=4)


def moved(name: str, move: Move) -> str:
    where = f"version {move.number}" if move.number else "nothing"
    return f"{name}@{move.tag} points {'back ' * move.is_undo}at {where}."


def details(found: Details) -> str:
    version = found.version
    tags = f" ({', '.join(version.tags)})" * bool(version.tags)
    facts = [version.note, *(f"Image: {image}" for image in version.images)]
    if version.minimum_driver:
        facts.append(f"On a GPU it needs driver {version.minimum_driver} or newer.")
    if found.files:
        size = units.size(sum(file.size for file in found.files))
        facts.append(
            f"The registry keeps {layout.counted(len(found.files), 'file')} of it, {size}."
        )
    evidence: dict[str, list[list[str]]] = {}
    for r in found.results:
        ends = f"({layout.figure(r.low)} to {layout.figure(r.high)})" if r.low and r.high else ""
        gain = f"{layout.figure(r.speedup)}x" if r.speedup else "fails"
        row = [f"  {r.workload} in {r.precision}", gain, ends]
        evidence.setdefault(_where(r.hardware, r.driver), []).append(row)
    return layout.sections(
        layout.paragraph(
            f"{version.reference}{tags} is {title(version.stack)}, "
            f"pushed by {version.user} on {version.time[:10]}."
        ),
        "\n".join(layout.paragraph(flagged(flag), "warning: ", "  ") for flag in found.flags),
        layout.bullets(filter(None, facts)),
        *(f"Speed-up on the {where}\n{layout.columns(rows)}" for where, rows in evidence.items()),
        versions(found.history) * (len(found.history) > 1),
        "\n".join(f"{m.time[:10]} {m.user}: {moved(version.name, m)}" for m in found.moves),
        _sync(version),
    )


def recommendation(found: Recommendation, hardware: str) -> str:
    passed = layout.bullets(f"Not {name}: {why}." for name, why in [*found.passed_over.items()][:5])
    if not found.version:
        return layout.sections(
            layout.paragraph(f"No stack in the registry has good evidence on the {hardware}."),
            passed,
            "Next, to give it some:\n"
            "  envmatrix run registry:GROUP/NAME && envmatrix registry push GROUP --run",
        )
    evidence = (
        f"{f'With driver {t.driver}, a' if t.driver else 'A'} "
        f"mean speed-up of {layout.figure(t.speedup or 0)}x "
        f"(at least {layout.figure(t.low or 0)}x), in {layout.counted(t.results, 'result')} of "
        f"{layout.counted(t.rounds, 'round')} in all."
        for t in found.evidence
    )
    is_proven = any((tally.low or 0) > 1 for tally in found.evidence)
    return layout.sections(
        layout.paragraph(
            f"On the {hardware}, the best evidence is for {found.version.reference}: "
            f"{title(found.version.stack)}."
            + " Mixed precision is not shown to pay in it, though."
            * (not is_proven)
        ),
        "\n".join(filter(None, (layout.bullets(evidence), passed))),
        _sync(found.version),
    )


def _brief(stack: RecordedStack) -> str:
    """To fit a terminal's line."""
    head = (
        PREFIXES[stack.framework] + str(stack.version) if stack.framework else f"py{stack.python}"
    )
    parts = (("cuda", stack.cuda), ("cudnn", stack.cudnn))
    return ",".join([head, *(f"{name}={series(version)}" for name, version in parts if version)])


def _where(hardware: str, driver: str | None) -> str:
    return hardware + f" (driver {driver})" * bool(driver)


def _sync(version: Version) -> str:
    into = " --into .venv" * (not version.images)
    return f"Next, to build it:\n  envmatrix sync registry:{version.reference}{into}"
