"""Pushing to the registry, pulling from it, and flagging."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol, TypeVar

from envmatrix.errors import BadInput
from envmatrix.formats import run_records
from envmatrix.locking import bundling
from envmatrix.model import versions
from envmatrix.model.lock import ManagedLock
from envmatrix.model.registry import (
    Flag,
    Flagging,
    Member,
    Pulled,
    Push,
    Pushed,
    RecordedStack,
    Run,
    fingerprint,
)
from envmatrix.model.results import Finding, Table
from envmatrix.model.stack import Saved
from envmatrix.registry import intake, naming
from envmatrix.registry.base import Registry
from envmatrix.stacks.names import canonical, parse_stack
from envmatrix.stacks.text_files import MAX_LISTING_BYTES, read_text
from envmatrix.store import user_files
from envmatrix.store.home import Home
from envmatrix.workflows import report
from envmatrix.workflows.pins import pin as pinning
from envmatrix.workflows.pins.sync import read_pin
from envmatrix.workflows.workspace import Workspace


class _Page(Protocol):
    @property
    def next(self) -> str | None: ...


P = TypeVar("P", bound=_Page)


def pages(fetch: Callable[[str | None], P]) -> Iterator[P]:
    page = fetch(None)
    yield page
    while page.next:
        yield (page := fetch(page.next))


def push(
    registry: Registry, name: str, saved: Saved, note: str, files_from: Workspace | None
) -> Pushed:
    """The files go first, so that a push which is cut off leaves nothing to see."""
    name, lock = naming.name(name), read_pin(saved).lock
    text = read_text(Path(saved.path), MAX_LISTING_BYTES)
    intake.read_pushed_pin(text)
    files = (
        tuple(_uploaded(registry, files_from, lock))
        if files_from and isinstance(lock, ManagedLock)
        else ()
    )
    return registry.push(name, Push(text, naming.text(note, "the note"), files))


def _uploaded(registry: Registry, workspace: Workspace, lock: ManagedLock) -> Iterator[Member]:
    workspace.prefer("gpu")  # it is for other hosts, as an export is
    there = [
        file
        for file in lock.all_files(workspace.device)
        if registry.has_file(file.sha256) and file.size
    ]
    yield from (Member(file.filename, file.sha256, file.size) for file in there)
    for name, sha256, path in bundling.gather(
        workspace.package_sources, lock, workspace.device, there
    ):
        if not registry.has_file(sha256):
            workspace.progress.status(f"Uploading {path.name}")
            with path.open("rb") as source:
                registry.add_file(sha256, source)
        yield Member(name, sha256, path.stat().st_size)


def push_run(registry: Registry, group: str, run: str | None) -> Run:
    return registry.add_run(group, report.document(report.find(Home.default(), run)))


def pull(registry: Registry, reference: str, file: Path) -> tuple[Pulled, Path | None]:
    """Also gives where the pin that was there is kept."""
    pinning.check_replaceable(file)
    pulled = registry.pull(reference)
    intake.read_pin(pulled.pin)
    kept = pinning.keep(Home.default(), file, pulled.pin.encode())
    user_files.save(file, pulled.pin.encode())
    return pulled, kept


def flag(
    registry: Registry,
    target: str | None,
    run: str | None,
    reason: str | None,
    use: str | None,
    group: str | None,
) -> Flag:
    """With no reason, a bisect gives it, and what to use. With no target, that is its cause."""
    target = target and _target(target)
    if target and reason and not run:
        return registry.flag(Flagging(target, reason, use))
    past = report.find(Home.default(), run, "bisect")
    document = report.document(past)
    record = run_records.read(document)
    table = record.table
    findings = record.findings if record.verdict == "regression" else ()
    if not target and findings:
        target = _blamed(findings[0], table)
    finding = next((f for f in findings if target and _is_about(registry, target, f, table)), None)
    if not target or not (finding or reason):
        raise BadInput(
            f"the run {past.run} found no regression" + f" in {target}" * bool(target),
            "name the bisect that did with --run, or name a target and say why with --reason",
        )
    if finding and not use:
        working = (remedy.stack for remedy in finding.remedies if remedy.is_pinnable)
        use = next(working, table.stacks[finding.upgrade.before]).name
    own = naming.reference(target)[0].partition("/")[0] if "=" not in target else None
    group = group or own or (registry.whoami().groups or ("lab",))[0]
    evidence = registry.add_run(group, document)
    return registry.flag(Flagging(target, reason or evidence.answer, use, evidence.id))


def _target(text: str) -> str:
    """tf2.10 is short for tensorflow=2.10."""
    if "/" in text:
        return text
    if "=" in text and "," not in text:
        component, _, version = text.partition("=")
        return f"{canonical(component.strip())}={version.lstrip('= ')}"
    stack = parse_stack(text)
    if not stack.framework or stack.overrides or stack.variables or stack.cuda or stack.cudnn:
        raise BadInput(
            f"{text} is neither a version in the registry nor one release",
            "push its pin and flag that, or name the component, as in keras=3.6.0",
        )
    return f"{stack.framework}={stack.version}"


def _ends(finding: Finding, table: Table) -> tuple[RecordedStack, RecordedStack]:
    before = RecordedStack.of(table.stacks[finding.upgrade.before])
    after = RecordedStack.of(table.stacks[finding.upgrade.after])
    return before, after


def _blamed(finding: Finding, table: Table) -> str | None:
    """The first bad release, or its whole series if the range ends in a later patch, still bad."""
    before, after = _ends(finding, table)
    last = RecordedStack.of(list(table.stacks.values())[-1])
    blamed = [(c.component, c.before, c.after) for c in finding.causes]
    blamed = blamed or [(str(after.framework), before.version, after.version)]
    for component, good, bad in blamed:
        if bad and bad != good and component not in after.env:
            series, latest = versions.series(bad), last.components.get(component, bad)
            goes_on = (
                latest != bad and versions.matches(series, latest) and finding.recovered is None
            )
            is_whole = goes_on and not versions.matches(series, good or "")
            return f"{component}={series if is_whole else bad}"
    return None


def _is_about(registry: Registry, target: str, finding: Finding, table: Table) -> bool:
    """A component that is merely in the slow stack, or is in the good one too, is innocent."""
    before, after = _ends(finding, table)
    component, is_release, wanted = target.partition("=")
    if not is_release:
        return fingerprint(registry.pull(target).version.stack) == fingerprint(after)
    blamed = {cause.component: cause.after for cause in finding.causes}
    was, now = (stack.components.get(component) for stack in (before, after))
    found = blamed.get(component) if blamed else now if was != now else None
    return bool(found and (found == wanted or versions.matches(wanted, found)))
