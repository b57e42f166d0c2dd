"""Writing pins."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

from envmatrix.errors import BadInput, Unavailable
from envmatrix.formats import comments, pins, saved
from envmatrix.model.address import Address
from envmatrix.model.lock import ImageLock, Lock, digest
from envmatrix.model.pin import Baseline, Pin, Pinned
from envmatrix.model.progress import Progress
from envmatrix.model.secrets import MASK, is_credential
from envmatrix.model.stack import Stack, variable_key
from envmatrix.stacks.names import variable_name
from envmatrix.stacks.text_files import MAX_LISTING_BYTES, read_bytes, read_text
from envmatrix.store import records, user_files
from envmatrix.store.home import Home
from envmatrix.store.runs import outcomes
from envmatrix.workflows.pins import baselines, diff
from envmatrix.workflows.workspace import Workspace


def pin(
    workspace: Workspace,
    stack: Stack,
    file: Path,
    update: bool = False,
    keep_env: Sequence[str] = (),
) -> Pinned:
    """`keep_env` names variables whose values are to be stored, whatever they look like."""
    check_replaceable(file)
    with editing(file, workspace.progress) as check_unchanged:
        made, notes = of_stack(workspace, stack, file.absolute().parent, update, keep_env)
        commented = Path(stack.saved.path) if update and stack.saved else None
        check_unchanged()
        return _write(workspace, made, file, notes, commented)


@contextmanager
def editing(file: Path, progress: Progress) -> Iterator[Callable[[], None]]:
    """Keep other envmatrix processes from a pin. Gives a check to call just before saving it,
    which catches an editor, and a node that does not see our lock."""

    def content() -> bytes | None:
        return read_bytes(file, MAX_LISTING_BYTES) if file.exists() else None

    def check_unchanged() -> None:
        if content() != before:
            raise Unavailable(
                f"{file} was changed by something else meanwhile, so it is left as that made it",
                "run the same command again",
            )

    with user_files.locked(file, progress) if file.exists() else nullcontext():
        before = content()
        yield check_unchanged


def pin_last_good(workspace: Workspace, file: Path, keep_env: Sequence[str] = ()) -> Pinned:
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
    lock = _keeping(outcome.good, keep_env, notes)
    if len(lock.variables) > len(outcome.good.variables):
        evidence = None  # it is of the stack without them
    made = _portable(workspace, lock, [evidence] if evidence else [], file.absolute().parent, notes)
    with editing(file, workspace.progress):
        return _write(workspace, made, file, notes)


def of_stack(
    workspace: Workspace,
    stack: Stack,
    folder: Path,
    update: bool = False,
    keep_env: Sequence[str] = (),
) -> tuple[Pin, list[str]]:
    """A stack's pin, to be kept in a folder, with notes on it."""
    resolution = workspace.resolver.resolution(stack, upgrade=update)
    notes = list(resolution.notices)
    lock = _keeping(resolution.lock, keep_env, notes)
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


def _keeping(lock: Lock, names: Sequence[str], notes: list[str]) -> Lock:
    """The lock, with leave to store these variables' values: the stack's, or else the host's."""
    own, kept = dict(lock.variables), {}
    for name in map(variable_name, names):
        value = own[name] if MASK not in own.get(name, MASK) else os.environ.get(name)
        if value is None:
            raise BadInput(
                f"--keep-env: neither the stack nor your shell gives a value for {name}",
                f"export it, or give it in the stack, as in tf2.14,{variable_key(name)}=1",
            )
        if is_credential(name, value):
            notes.append(f"{name} looks like a credential. Whoever gets the pin can read it.")
        kept[name] = value
    return replace(
        lock,
        variables=tuple(sorted((own | kept).items())),
        kept_variables=(*lock.kept_variables, *kept.items()),
    )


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
    private = lock.private_variables
    if private:
        notes.append(
            f"The pin has only the names of these variables, as their values may be secret or of "
            f"this machine: {', '.join(private)}. Set them yourself, or store one with "
            "`pin --keep-env NAME`."
        )
    portable = replace(
        resolution.lock,
        sources=tuple(source for source in resolution.lock.sources if source not in outside),
        variables=tuple(pair for pair in lock.variables if pair[0] not in private),
        kept_variables=lock.kept_variables,
    )
    identities = (portable.identity("cpu"), portable.identity("gpu"))
    pushed = tuple(pair for pair in portable.pushed if pair[0] in identities)
    portable = replace(portable, pushed=pushed)
    if isinstance(portable, ImageLock) and "sha256:" not in portable.image.reference:
        raise BadInput(f"Apptainer gives no digest for {lock.name}", "name it as NAME@sha256:HASH")
    if isinstance(portable, ImageLock) and "@" not in portable.image.reference:
        notes.append("The image is from no registry, so only an engine that has it can sync this.")
    best = max(
        evidence, key=lambda b: (b.device == "gpu", not b.before_update, b.date), default=None
    )
    baseline = best and baselines.portable(best, folder)
    if best and not baseline:
        notes.append(
            "The evidence is left out: its command has a secret, or a path outside the project."
        )
    return Pin(portable, baseline, private)


def check_is_file(file: Path) -> None:
    if file.exists() and not file.is_file():
        raise BadInput(f"{file} is not a plain file", "name a file after -o")


def keep(home: Home, file: Path, replacement: bytes) -> Path | None:
    """Copy a file that is about to get other content."""
    if not file.exists() or (earlier := read_bytes(file, MAX_LISTING_BYTES)) in (replacement, b""):
        return None
    kept = home.replaced / f"{digest(earlier)}-{file.name}"
    with records.replacing(kept) as draft:
        draft.write_bytes(earlier)
    return kept


def check_replaceable(file: Path) -> None:
    check_is_file(file)
    if (
        file.exists()
        and file.stat().st_size
        and not pins.is_pin(read_text(file, MAX_LISTING_BYTES))
    ):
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


def _write(
    workspace: Workspace,
    made: Pin,
    file: Path,
    notes: Sequence[str],
    commented: Path | None = None,
) -> Pinned:
    """The pin gets the comments of the `commented` file, if that is a pin."""
    written = pins.dumps(made, file.absolute().parent)
    if commented and commented.is_file():
        earlier = read_text(commented, MAX_LISTING_BYTES)
        written = comments.carried_over(earlier, written) if pins.is_pin(earlier) else written
    text = written.encode()
    changes = None
    if file.exists():
        with suppress(BadInput):
            was = pins.read(file)
            changes = diff.between(was, made).changes
            notes = [*_weakened(was.baseline, made.baseline), *notes]
    kept = keep(workspace.home, file, text)
    user_files.save(file, text)
    return Pinned(
        file=str(file),
        pin=made,
        changes=changes,
        kept=str(kept) if kept else None,
        notes=tuple(notes),
    )
