"""Writing pins."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

from envmatrix.errors import BadInput
from envmatrix.formats import pins, saved
from envmatrix.matrix.text import LISTING_BYTES, read_bytes, read_text
from envmatrix.model.address import Address
from envmatrix.model.lock import Lock, digest
from envmatrix.model.pin import Baseline, Pin, Pinned
from envmatrix.model.secrets import is_private
from envmatrix.model.stack import Stack
from envmatrix.store import records, user_files
from envmatrix.store.home import Home
from envmatrix.store.runs import outcomes
from envmatrix.workflows import baselines, diff
from envmatrix.workflows.workspace import Workspace


def pin(workspace: Workspace, stack: Stack, file: Path, update: bool = False) -> Pinned:
    check_replaceable(file)
    made, notes = of_stack(workspace, stack, file.absolute().parent, update)
    return _write(workspace, made, file, notes)


def pin_last_good(workspace: Workspace, file: Path) -> Pinned:
    check_replaceable(file)
    run, outcome = next(
        (pair for pair in outcomes(workspace.home) if pair[1].is_bisect), ("", None)
    )
    if not outcome:
        raise BadInput("no bisect has finished on this machine", "run one, or name a stack to pin")
    if not outcome.good:
        raise BadInput(f"the last bisect, {run}, found no good stack", "name a stack to pin")
    notes = [f"It is {outcome.good.name}, from the bisect {run}."]
    evidence = outcome.baselines.get(outcome.good_identity or "")
    made = _portable(
        workspace, outcome.good, [evidence] if evidence else [], file.absolute().parent, notes
    )
    return _write(workspace, made, file, notes)


def of_stack(
    workspace: Workspace, stack: Stack, folder: Path, update: bool = False
) -> tuple[Pin, list[str]]:
    """A stack's pin, to be kept in a folder, with notes on it."""
    resolution = workspace.resolver.resolution(stack, upgrade=update)
    lock, notes = resolution.lock, list(resolution.notices)
    evidence = baselines.measured(workspace, lock)
    earlier = saved.read(stack.saved) if stack.saved else None
    if stack.saved and isinstance(earlier, Pin) and (own := earlier.baseline):
        home = stack.saved.folder
        is_changed = own.before_update or earlier.lock.identity("gpu") != lock.identity("gpu")
        results = tuple(replace(g, file=g.file and str(home / g.file)) for g in own.results)
        evidence.append(
            replace(own, folder=str(home / own.folder), results=results, before_update=is_changed)
        )
    made = _portable(workspace, lock, evidence, folder, notes)
    from_host = {*made.from_host, *(earlier.from_host if isinstance(earlier, Pin) else ())}
    return replace(made, from_host=tuple(from_host - dict(made.lock.variables).keys())), notes


def _portable(
    workspace: Workspace, lock: Lock, evidence: Sequence[Baseline], folder: Path, notes: list[str]
) -> Pin:
    """Without anything that belongs to this machine or this user."""
    resolution = workspace.resolver.portable(lock)
    notes += resolution.notices
    # What was asked for must be pinned or refused. What was merely found may be left behind.
    places = {
        s: Address.parse(s.location).path for s in resolution.lock.sources if s not in lock.sources
    }
    outside = [s for s, path in places.items() if path and not pins.relative(path, folder)]
    if outside:
        names = ", ".join(f"{source.name} ({places[source]})" for source in outside)
        notes.append(f"Not carried over, as they are outside the pin's project: {names}.")
    private = [n for n, v in lock.variables if is_private(n, v)]
    if private:
        notes.append(
            f"A pin holds no secret or local path, so set these yourself: {', '.join(private)}."
        )
    lock = replace(
        resolution.lock,
        sources=tuple(source for source in resolution.lock.sources if source not in outside),
        variables=tuple(pair for pair in lock.variables if pair[0] not in private),
    )
    identities = (lock.identity("cpu"), lock.identity("gpu"))
    lock = replace(lock, pushed=tuple(pair for pair in lock.pushed if pair[0] in identities))
    if lock.image and "sha256:" not in lock.image:
        raise BadInput(f"Apptainer gives no digest for {lock.name}", "name it as NAME@sha256:HASH")
    if lock.image and "@" not in lock.image:
        notes.append("The image is from no registry, so only an engine that has it can sync this.")
    best = max(
        evidence, key=lambda b: (b.device == "gpu", not b.before_update, b.date), default=None
    )
    baseline = best and baselines.portable(best, folder)
    if best and not baseline:
        notes.append(
            "The evidence is left out: its command has a secret, or a path outside the project."
        )
    return Pin(lock, baseline, tuple(private))


def check_is_file(file: Path) -> None:
    if file.exists() and not file.is_file():
        raise BadInput(f"{file} is not a plain file", "name a file after -o")


def keep(home: Home, file: Path, replacement: bytes) -> Path | None:
    """Copy a file that is about to get other content."""
    if not file.exists() or (earlier := read_bytes(file, LISTING_BYTES)) in (replacement, b""):
        return None
    kept = home.replaced / f"{digest(earlier)}-{file.name}"
    with records.replacing(kept) as draft:
        draft.write_bytes(earlier)
    return kept


def check_replaceable(file: Path) -> None:
    check_is_file(file)
    if file.exists() and file.stat().st_size and not pins.is_pin(read_text(file, LISTING_BYTES)):
        raise BadInput(
            f"{file} exists and is not a pin, so it is left alone", "name another after -o"
        )


def _weakened(was: Baseline | None, now: Baseline | None) -> Iterator[str]:
    """From here on `check` would hold the pin to less, which must not go unnoticed."""
    if was and now and (was.host.hardware, was.precision) == (now.host.hardware, now.precision):
        fallen = [
            f"{old.workload} from {old.speedup:g}x to {new.speedup:g}x"
            for old, new in product(was.results, now.results)
            if old.workload == new.workload and new.high < old.low
        ]
        if fallen:
            yield f"The new evidence has a lower speed-up: {', '.join(fallen)}."


def _write(workspace: Workspace, made: Pin, file: Path, notes: Sequence[str]) -> Pinned:
    text = pins.dumps(made, file.absolute().parent).encode()
    changes = None
    if file.exists():
        with suppress(BadInput):
            was = pins.read(file)
            changes = diff.between(was.lock, made.lock).changes
            notes = [*_weakened(was.baseline, made.baseline), *notes]
    kept = keep(workspace.home, file, text)
    user_files.save(file, text)
    return Pinned(str(file), made, changes, str(kept) if kept else None, tuple(notes))
