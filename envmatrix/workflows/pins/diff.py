"""Comparing two stacks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from envmatrix.analysis.changes import changes
from envmatrix.formats import saved
from envmatrix.formats.listings.conda_names import conda_builds, project_of
from envmatrix.locking.resolver import Resolver
from envmatrix.model.address import Address
from envmatrix.model.listing import Entry, Listing
from envmatrix.model.lock import (
    CondaPackage,
    Device,
    ExistingLock,
    ImageLock,
    Lock,
    LockedFile,
    ManagedLock,
    Source,
)
from envmatrix.model.pin import Comparison, Pin
from envmatrix.model.progress import Progress
from envmatrix.model.secrets import shown_value
from envmatrix.model.stack import CondaBuild, Stack, StackSummary, variable_key
from envmatrix.options import StackOptions
from envmatrix.stacks import catalogue, rules
from envmatrix.workflows.setup.stacks import StackReader
from envmatrix.workflows.setup.toolchain import Toolchain

_FROM_HOST = "(from the host)"
_FROM_INDEX = "index"
_DEVICES: tuple[Device, ...] = ("gpu", "cpu")

_Row = tuple[str, str | None, str | None]
"""A component, with what each side has of it."""


@dataclass(frozen=True)
class _Side:
    """A side is as much as is known of one of the two stacks."""

    summary: StackSummary
    lock: Lock | None = None  # a listing has none
    from_host: tuple[str, ...] = ()
    origins: dict[str, str] = field(default_factory=dict)  # of each package, where that is known
    builds: dict[str, str] = field(default_factory=dict)  # conda's builds, and listed ranges
    conda: dict[str, str] = field(default_factory=dict)  # each conda package's version and build


def diff(first: str, second: str, progress: Progress) -> Comparison:
    options = StackOptions()
    resolver = Toolchain.of(options, progress).resolver
    reader = StackReader(options, progress)
    stacks = [reader.named(first), reader.named(second)]
    return _compare(*(_of_stack(resolver, stack) for stack in stacks))


def between(first: Pin, second: Pin) -> Comparison:
    return _compare(_of_lock(first.lock, first.from_host), _of_lock(second.lock, second.from_host))


def _of_stack(resolver: Resolver, stack: Stack) -> _Side:
    """A listing is compared as it is written, which takes no network and no guess."""
    found = saved.read(stack.saved) if stack.saved else None
    if not isinstance(found, Listing) or stack != Stack(saved=stack.saved):
        from_host = found.from_host if isinstance(found, Pin) else ()
        return _of_lock(resolver.lock(stack), from_host)
    from envmatrix.formats.listings.contents import interpret

    contents = interpret(found, stack.name)
    packages = tuple((entry.name, entry.version or "") for entry in contents.packages)
    return _Side(
        replace(contents.summary, packages=packages),
        origins=_origins(found.entries),
        builds=_builds(found.entries),
        conda=_conda(conda_builds(found.entries)),
    )


def _of_lock(lock: Lock, from_host: tuple[str, ...]) -> _Side:
    entries: tuple[Entry, ...] = ()
    conda = lock.summary.conda_packages
    if isinstance(lock, ManagedLock) and not conda:
        of_python = map(CondaPackage.of, lock.interpreter)
        conda = tuple(CondaBuild(each.name, each.version, each.build) for each in of_python)
    if isinstance(lock, ExistingLock):
        from envmatrix.locking import capture

        entries = capture.listing(lock).entries
        conda = conda_builds(capture.listing(lock, keeps_conda=True).entries)
    usual = {} if isinstance(lock, ImageLock) else dict.fromkeys(lock.versions, _FROM_INDEX)
    commits = {source.name: source.location for source in lock.sources if not source.version}
    packages = dict(lock.summary.packages) | commits
    summary = replace(lock.summary, packages=tuple(sorted(packages.items())))
    return _Side(
        summary,
        lock=lock,
        from_host=from_host,
        origins=usual | _origins(entries or lock.sources),
        builds=_builds(entries),
        conda=_conda(conda),
    )


def _conda(packages: Iterable[CondaBuild]) -> dict[str, str]:
    return {package.name: f"{package.version} {package.build}".strip() for package in packages}


def _origins(packages: Iterable[Entry | Source]) -> dict[str, str]:
    """What tells apart two packages of one version: a commit, an archive's hash, or a folder."""
    found = {}
    for package in packages:
        address = Address.parse(package.location or "")
        if address.commit:
            found[package.name] = f"{address.vcs} {address.commit[:12]}"
        elif address.sha256:
            found[package.name] = address.sha256[:8]
        elif address.is_folder:
            found[package.name] = str(address.path)
    return found


def _builds(entries: Iterable[Entry]) -> dict[str, str]:
    """What is listed beside a version: MKL and OpenBLAS are two builds of one libblas."""
    found = {}
    for entry in entries:
        if entry.build or entry.bounds:
            has_own_row = entry.name in ("python", "cudnn")
            name = entry.name if has_own_row else project_of(entry) or f"conda::{entry.name}"
            found[name] = f"{entry.version or entry.bounds} {entry.build}".strip()
    return found


def _compare(first: _Side, second: _Side) -> Comparison:
    before = _components(first)
    after = _components(second)
    # CUDA's wheels are noise against a side that takes its CUDA from elsewhere.
    if _cuda_wheels(first) and _cuda_wheels(second):
        before |= _cuda_wheels(first)
        after |= _cuda_wheels(second)
    rows = [*_variables(first, second), *_other_origins(first, second)]
    for name in first.builds.keys() & second.builds:
        rows.append((name, first.builds[name], second.builds[name]))
    if first.lock and second.lock:
        rows += _other_files(first.lock, second.lock)
    old: dict[str, str | None] = dict(before)
    new: dict[str, str | None] = dict(after)
    for name, was, now in rows:
        if old.get(name) == new.get(name):  # a difference in versions says enough
            old[name] = was
            new[name] = now
    if locked := [p for side in (first, second) if side.lock for p in side.lock.conda_packages]:
        for name, was, now in _conda_packages(first, second, locked):
            is_same_build = was is not None and was == now
            if is_same_build or old.get(name) == new.get(name):
                old[name] = was or (f"{old[name]} from PyPI" if old.get(name) else None)
                new[name] = now or (f"{new[name]} from PyPI" if new.get(name) else None)
    return Comparison(first.summary, second.summary, changes(old, new))


def _conda_packages(first: _Side, second: _Side, locked: Sequence[CondaPackage]) -> Iterator[_Row]:
    """A row for each conda package, under the name of each project that a lock says it has."""
    projects = {package.name: [name for name, _ in package.projects] for package in locked}
    for name in sorted(first.conda.keys() | second.conda):
        usual = name if name in ("python", "cudnn") else f"conda::{name}"
        for component in projects.get(name) or [usual]:
            yield component, first.conda.get(name), second.conda.get(name)


def _cuda_wheels(side: _Side) -> dict[str, str]:
    files = side.lock.gpu.files if side.lock and side.lock.gpu else ()
    listed = {n: v for n, v in side.summary.packages if n.startswith("nvidia-")}
    found = listed | {file.name: file.version for file in files if not file.is_conda}
    return {n: v for n, v in found.items() if not _has_own_row(n)}


def _has_own_row(name: str) -> bool:
    return bool(rules.RUNTIME_WHEEL.fullmatch(name) or rules.CUDNN_WHEEL.fullmatch(name))


def _components(side: _Side) -> dict[str, str]:
    stack = side.summary
    packages = dict(stack.packages) | (side.lock.provided if side.lock else {})
    aliases = catalogue.framework(stack.framework).aliases if stack.framework else ()
    found = {
        n: v for n, v in packages.items() if n not in (*aliases, "pip") and not _has_own_row(n)
    }
    found |= {"python": stack.python or "", "cuda": stack.cuda or "", "cudnn": stack.cudnn or ""}
    if stack.driver:
        found["driver"] = stack.driver
    if stack.framework:
        found[stack.framework] = stack.version or ""
    return found


def _variables(first: _Side, second: _Side) -> Iterator[_Row]:
    """Values are compared as they are, and only then masked."""

    def settings(side: _Side, other: _Side) -> dict[str, str]:
        # A stack's own pin leaves these to the host, and is no different for that.
        private = side.lock.private_variables if side.lock else ()
        left_out = {name: _FROM_HOST for name in private if name in left_to_host(other)}
        return left_to_host(side) | dict(side.summary.variables) | left_out

    def left_to_host(side: _Side) -> dict[str, str]:
        given = dict(side.summary.variables)
        return {name: _FROM_HOST for name in side.from_host if name not in given}

    def shown(name: str, value: str | None) -> str | None:
        if value is None or value == _FROM_HOST:
            return value
        return shown_value(name, value) or "(empty)"

    before = settings(first, second)
    after = settings(second, first)
    for name in before.keys() | after:
        if before.get(name) != after.get(name):
            was = shown(name, before.get(name))
            now = shown(name, after.get(name))
            yield variable_key(name), was, f"{now} (another)" if was == now else now


def _other_origins(first: _Side, second: _Side) -> Iterator[_Row]:
    for name in first.origins.keys() & second.origins:
        if first.origins[name] != second.origins[name]:
            was, now = (
                f"{dict(side.summary.packages).get(name, '')} ({side.origins[name]})".strip()
                for side in (first, second)
            )
            yield name, was, now


def _other_files(first: Lock, second: Lock) -> Iterator[_Row]:
    """Whatever else makes two environments differ, so that "the same" means the same files."""
    if (
        isinstance(first, ImageLock)
        and isinstance(second, ImageLock)
        and first.installed == second.installed
    ):
        yield "image", first.image.reference, second.image.reference
    are_managed = isinstance(first, ManagedLock) and isinstance(second, ManagedLock)
    if not are_managed or first.python != second.python:
        return
    # With another release or another CUDA, the files that come and go are no news.
    is_same_release = _release(first) == _release(second)
    has_conda = first.conda_packages or second.conda_packages
    provided = first.provided | second.provided
    for device in _DEVICES:
        before, after = (
            {file.qualified_name: file for file in lock.all_files(device)}
            for lock in (first, second)
        )
        for name in before.keys() | after:
            was = before.get(name)
            now = after.get(name)
            if was and now and was.version == now.version:
                is_told = has_conda and was.is_conda and was.requirement != now.requirement
                if was.sha256 != now.sha256 and not is_told:
                    yield name, _with_hash(was), _with_hash(now)
            elif has_conda and ("::" in name or name in provided):
                continue  # conda packages have rows of their own
            elif is_same_release:
                yield name, was.version if was else None, now.version if now else None


def _release(lock: Lock) -> tuple[str | None, ...]:
    summary = lock.summary
    return summary.framework, summary.version, summary.cuda, summary.cudnn


def _with_hash(file: LockedFile) -> str:
    return f"{file.version} ({file.sha256[:8]})"
