"""The registry in everyday work: its stacks by name, its files, and its warnings.

None of this may stop local work, so what was last fetched stands in for a registry that is down.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from envmatrix.errors import BadInput, EnvmatrixError, Unavailable, Unreachable
from envmatrix.model.lock import Lock, digest
from envmatrix.model.progress import Progress, Silent
from envmatrix.model.registry import Flag, Member, Pulled
from envmatrix.model.stack import REGISTRY, Saved
from envmatrix.registry import connection, intake, naming
from envmatrix.registry.base import Registry
from envmatrix.registry.hazards import hazards
from envmatrix.store import codec, records, user_files
from envmatrix.store.home import Home

if TYPE_CHECKING:
    from envmatrix.workflows.workspace import Workspace

T = TypeVar("T")

_PATIENCE = 3.0


def fetched(reference: str, progress: Progress) -> Saved:
    """A version as a file on this machine, under the name of its number."""
    home, (name, which) = Home.default(), naming.reference(reference)
    place = connection.required(home)
    folder = home.pulled / digest(place.address) / name
    known = records.read(folder / f"{which}.json")
    pulled = codec.restore(Pulled, known)

    def pull() -> Pulled:
        return place.open(progress).pull(f"{name}@{which}")

    if not (known and which.isdecimal()):  # a number never changes
        try:
            pulled = _briefly(pull) if known else pull()
        except (Unreachable, OSError) as error:
            if not known:
                raise
            progress.notice(f"Using {pulled.version.reference}, as last pulled: {_reason(error)}")
        for alias in {which, str(pulled.version.number)}:
            records.write(folder / f"{alias}.json", asdict(pulled))
    path = folder / f"{pulled.version.number}.lock"
    for hazard in hazards(intake.read_pin(pulled.pin, Path.cwd())):
        progress.warning(f"{pulled.version.reference}: {hazard}")
    user_files.save(path, pulled.pin.encode())
    return Saved(f"{REGISTRY}{name}@{pulled.version.number}", str(path))


def flags(home: Home, progress: Progress) -> tuple[Flag, ...]:
    try:
        if not (place := connection.configured(home)):
            return ()
    except BadInput as error:
        progress.notice(f"The registry's flags are not checked: {error.message}")
        return ()
    memory = home.pulled / digest(place.address) / "flags.json"
    try:
        found = _briefly(lambda: place.open(progress).flags())
    except (EnvmatrixError, OSError) as error:
        progress.notice(f"The registry's flags may be out of date: {_reason(error)}")
        return codec.restore(tuple[Flag, ...], (records.read(memory) or {"flags": []})["flags"])
    records.write(memory, {"flags": [*map(asdict, found)]})
    return found


def warnings(lock: Lock, known: Sequence[Flag]) -> Iterator[str]:
    from envmatrix.report import registry

    stack = intake.recorded(lock.summary)
    return (f"{lock.name}: {registry.flagged(flag)}" for flag in known if flag.hits(stack))


@contextmanager
def supplying(workspace: Workspace, saved: Saved, lock: Lock) -> Iterator[None]:
    """Within the block, a pin's files come from the registry, if that has them all."""
    from envmatrix.locking import bundling
    from envmatrix.stacks.text_files import MAX_LISTING_BYTES, read_text

    with ExitStack() as stack:
        try:
            if place := connection.configured(workspace.home):
                registry = place.open(Silent())  # `flags` has said what there is to say
                search = f"content={intake.content(read_text(Path(saved.path), MAX_LISTING_BYTES))}"
                if source := _briefly(lambda: _kept(registry, search, lock, workspace)):
                    stack.enter_context(
                        bundling.supplying(
                            workspace.package_sources, source, lock, workspace.device
                        )
                    )
                    workspace.progress.notice(f"Its files came from {source.path}")
        except (EnvmatrixError, OSError) as error:
            workspace.progress.notice(f"Going on without the registry's files: {_reason(error)}")
        yield


class _Kept:
    """A version's files, which serve as a bundle's do."""

    def __init__(self, registry: Registry, reference: str, files: Sequence[Member]) -> None:
        self.path = f"{REGISTRY}{reference}"
        self.members = {file.name: file for file in files}
        self._registry = registry

    def extract(self, name: str, sha256: str, target: Path) -> None:
        with records.replacing(target) as draft, self._registry.file(self.path, sha256) as source:
            if records.copy(source, draft) != sha256:
                raise Unavailable(f"{name} in {self.path} does not have the locked hash")


def _kept(registry: Registry, search: str, lock: Lock, workspace: Workspace) -> _Kept | None:
    needed = {file.filename for file in lock.all_files(workspace.device)}
    for version in registry.versions(search, False, None).versions:
        files = registry.show(version.reference).files
        if needed <= {file.name for file in files}:
            return _Kept(registry, version.reference, files)
    return None


def _briefly(ask: Callable[[], T]) -> T:
    """In a thread that can be left behind: a hung NFS mount heeds no timeout."""
    outcome: list[T | Exception] = []

    def asking() -> None:
        try:
            outcome.append(ask())
        except Exception as error:
            outcome.append(error)

    thread = threading.Thread(target=asking, daemon=True)
    thread.start()
    thread.join(_PATIENCE)
    if not outcome:
        raise Unreachable(f"the registry gave no answer within {_PATIENCE:g} s")
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


def _reason(error: Exception) -> str:
    return error.message if isinstance(error, EnvmatrixError) else str(error)
