"""Locks as virtualenvs, installed by uv with hard links into its cache."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from envmatrix.backends import installed, toolkit, wheels
from envmatrix.errors import BuildFailed
from envmatrix.locking import existing
from envmatrix.model.lock import Cost, Device, Environment, Lock
from envmatrix.model.stack import Existing
from envmatrix.sources.package_sources import PackageSources
from envmatrix.stacks import builds
from envmatrix.store import records

_FILES = "files.json"

# Without this, `pip` inside an environment would be the host's, and change the wrong thing.
_PIP = """#!/bin/sh
case "$1" in list|freeze|show|check) exec "${ENVMATRIX_UV:-uv}" --quiet --no-cache pip "$@" ;; esac
echo "This environment is locked and shares its files. Add packages with --with or -r." >&2
exit 2
"""


def check_has_cuda(lock: Lock, device: Device) -> None:
    if device == "gpu" and builds.lacks_cuda(lock.version):
        raise BuildFailed(
            f"{lock.name} has {lock.framework} {lock.version}, a build that cannot use CUDA",
            "pass --device cpu, or take the release from an index with its CUDA build",
        )
    if device == "gpu" and lock.framework and not lock.gpu:
        raise BuildFailed(f"{lock.name} declares no CUDA", "name one, as in cuda=12.5,cudnn=9.3")


def label(lock: Lock, device: Device) -> str:
    """For `list`. Every project calls its pin the same, so a file's name does not tell enough."""
    is_vague = lock.version and lock.version not in lock.name
    facts = [f"{lock.framework} {lock.version}"] if is_vague else []
    facts += ["gpu"] * (lock.has_cuda_files(device))
    return f"{lock.name} ({', '.join(facts)})" if facts else lock.name


class VenvBackend:
    def __init__(self, package_sources: PackageSources) -> None:
        self._package_sources = package_sources
        self._build_cache = package_sources.build_cache

    def cost(self, locks: Sequence[Lock], device: Device) -> Cost:
        unbuilt = [lock for lock in locks if not self._build_cache.is_recorded(lock.key(device))]
        parts = {part for lock in locks for part in lock.parts(device)}
        prefixes = [
            f for part in parts if not self._build_cache.is_recorded(part.key) for f in part.files
        ]
        venvs = [[file for file in lock.files(device) if file.kind != "conda"] for lock in unbuilt]
        have = self._unpacked() if any(venvs) else set()
        cost = Cost.of([*(f for files in venvs for f in files if f.sha256 not in have), *prefixes])
        if not cost.occupy or self._package_sources.disk.has_hard_links:
            return cost
        # Beside what is unpacked, each virtualenv and each conda prefix then has its own copy.
        copied = sum(Cost.of(files).occupy for files in (*venvs, prefixes))
        return Cost(cost.download, cost.occupy + copied)

    @contextmanager
    def claim(self, lock: Lock, device: Device) -> Iterator[list[int]]:
        keys = [lock.key(device), *(part.key for part in lock.parts(device))]
        with ExitStack() as claims:
            yield [claims.enter_context(self._build_cache.claim(key)) for key in keys]

    def prefetch(self, locks: Sequence[Lock], device: Device) -> None:
        needed = self.cost(locks, device).occupy
        # Until an environment links to a wheel, making room would throw the wheel away.
        if len(locks) > 1 and needed and self._package_sources.disk.fits(2 * needed):
            have = self._unpacked()
            files = [(file, lock.python) for lock in locks for file in lock.files(device)]
            wheels.prefetch(
                self._package_sources, [pair for pair in files if pair[0].sha256 not in have]
            )

    def build(self, lock: Lock, device: Device, again: Collection[str] = ()) -> Environment:
        cuda_cache = str(self._build_cache.home.cuda_cache)
        key = lock.key(device)
        path = self._build_cache.path(key)
        if lock.existing and not (lock.packages or lock.sources):
            return Environment(
                lock.existing.python, device, cuda_cache, False, None, None, lock.variables
            )
        check_has_cuda(lock, device)
        prefixes = [self._package_sources.install(part) for part in lock.parts(device)]
        if again or not self._build_cache.is_sound(key):
            with self._build_cache.writing():
                if again or not self._build_cache.is_sound(key):
                    self._make(lock, device, prefixes, again)
        self._build_cache.touch(key)
        has_cuda = (path / "cuda").exists()
        return Environment(
            python=lock.existing.python if lock.existing else str(path / "bin" / "python"),
            device=device,
            cuda_cache=cuda_cache,
            managed=not lock.existing,
            cuda=str(path / "cuda") if has_cuda else None,
            overlay=str(installed.site_packages(path)) if lock.existing else None,
            variables=lock.variables,
        )

    def packages(self, lock: Lock, device: Device) -> list[str]:
        environment = self.build(lock, device)
        if environment.managed:
            return [str(installed.site_packages(Path(environment.python).parent.parent))]
        own = existing.describe(Existing(environment.python, environment.python))[2]
        return [*filter(None, [environment.overlay]), *own]

    def _make(
        self, lock: Lock, device: Device, prefixes: list[Path], again: Collection[str]
    ) -> None:
        key, disk = lock.key(device), self._package_sources.disk
        if self._build_cache.is_recorded(key):
            self._package_sources.progress.notice(
                f"Files of {lock.name} have changed or gone; building it again"
            )
            self._build_cache.remove(key)
        disk.make_room(self.cost([lock], device).occupy, lock.name)
        self._package_sources.progress.status(f"Building {lock.name}")
        python = Path(lock.existing.python) if lock.existing else prefixes[0] / "bin" / "python"
        files = lock.files(device)

        def fill(path: Path) -> None:
            wheels.install(self._package_sources, lock, device, python, path, again=again)
            if disk.has_hard_links:
                installed.borrow_bytecode(
                    installed.site_packages(path), self._build_cache.home.built
                )
            if lock.has_cuda_files(device):
                toolkit.assemble(path / "cuda", installed.site_packages(path), prefixes[1:])
            if lock.existing:
                installed.make_overlay(installed.site_packages(path))
            elif not (pip := path / "bin" / "pip").exists():
                pip.write_text(_PIP)
                pip.chmod(0o755)
            records.write(path / _FILES, {"sha256": [file.sha256 for file in files]})

        self._build_cache.build(
            key, label(lock, device), fill, [part.key for part in lock.parts(device)]
        )
        disk.make_room(0, lock.name)  # the estimate may have been low

    def _unpacked(self) -> set[str]:
        """The hashes of the wheels that some environment already links to."""
        if not self._package_sources.disk.has_hard_links:
            return set()  # nothing keeps them from the next sweep
        found = (records.read(path) for path in self._build_cache.home.built.glob(f"*/{_FILES}"))
        return {sha256 for record in found if record for sha256 in record["sha256"]}
