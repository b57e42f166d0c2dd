"""Taking a pin's files from the registry, where a version was pushed with them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from envmatrix.errors import EnvmatrixError, Unavailable
from envmatrix.locking import bundling
from envmatrix.model.lock import Device, Lock
from envmatrix.model.progress import Silent
from envmatrix.model.registry import Member
from envmatrix.model.stack import REGISTRY, Saved
from envmatrix.registry import connection, intake
from envmatrix.registry.base import Registry
from envmatrix.sources.package_sources import PackageSources
from envmatrix.stacks.text_files import MAX_LISTING_BYTES, read_text
from envmatrix.store import atomic, checksums
from envmatrix.workflows.registry_cache.timeouts import briefly, reason


@contextmanager
def unpacked(
    package_sources: PackageSources, saved: Saved, lock: Lock, device: Device
) -> Iterator[Path | None]:
    """A mirror of a pin's files, or None if the registry does not have them all or is down."""
    progress = package_sources.progress
    with ExitStack() as cleanup:
        mirror = None
        try:
            if configured := connection.configured(package_sources.build_cache.home):
                registry = configured.open(Silent())  # fetching the flags has given any warning
                pin = read_text(Path(saved.path), MAX_LISTING_BYTES)
                search = f"content={intake.content(pin)}"
                if version := briefly(lambda: _with_all_files(registry, search, lock, device)):
                    unpacking = bundling.unpacked(package_sources, version, lock, device)
                    mirror = cleanup.enter_context(unpacking)
                    progress.notice(f"Its files came from {version.path}")
        except (EnvmatrixError, OSError) as error:
            progress.notice(f"Going on without the registry's files: {reason(error)}")
        yield mirror


class _VersionFiles:
    """The files of a version in the registry can be unpacked as a bundle's are."""

    def __init__(self, registry: Registry, reference: str, members: Sequence[Member]) -> None:
        self.path = f"{REGISTRY}{reference}"
        self.members = {member.name: member for member in members}
        self._registry = registry

    def extract(self, name: str, sha256: str, target: Path) -> None:
        with atomic.replacing(target) as draft, self._registry.file(self.path, sha256) as source:
            if checksums.copy(source, draft) != sha256:
                raise Unavailable(f"{name} in {self.path} does not have the locked hash")


def _with_all_files(
    registry: Registry, search: str, lock: Lock, device: Device
) -> _VersionFiles | None:
    needed = {file.filename for file in lock.all_files(device)}
    for version in registry.versions(search, latest=False, after=None).versions:
        members = registry.show(version.reference).files
        if needed <= {member.name for member in members}:
            return _VersionFiles(registry, version.reference, members)
    return None
