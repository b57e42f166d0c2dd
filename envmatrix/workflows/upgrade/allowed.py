"""The locks that an upgrade may take: none that is held, flagged, or beyond the host's driver."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from envmatrix.analysis.changes import changes
from envmatrix.host.gpu import find_gpu
from envmatrix.locking.newest import NewestReleases
from envmatrix.measure import host_fit
from envmatrix.measure.testbed import Testbed
from envmatrix.model import components, versions
from envmatrix.model.lock import Lock, ManagedLock
from envmatrix.model.pin import Hold
from envmatrix.model.registry import Flag
from envmatrix.model.stack import Stack
from envmatrix.model.upgrading import PassedOver
from envmatrix.registry import intake
from envmatrix.stacks import builds, catalogue


class AllowedLocks:
    """This resolves again and again, passing over each release that draws an objection."""

    def __init__(
        self, releases: NewestReleases, pinned: ManagedLock, testbed: Testbed, flags: Sequence[Flag]
    ) -> None:
        self.pinned = pinned
        self.framework = releases.framework
        self._releases = releases
        self._flags = flags
        self._host = _with_own_gpu(testbed, pinned)
        self._passed_over = list(self._beyond_host())
        self._ceilings: list[str] = []

    def freeze(self, hold: Hold) -> None:
        """Keep a held package even from its new releases."""
        self._ceilings.append(f"{hold.component}<={builds.public(hold.version or '0')}")

    def newest(self, holds: Iterable[Hold]) -> ManagedLock:
        while True:
            lock = self._releases.lock(self._constraints(holds))
            objection = next(self._objections(lock), None)
            if not objection:
                return lock
            self._passed_over.append(objection)

    def with_releases(self, releases: Mapping[str, str], holds: Iterable[Hold]) -> ManagedLock:
        """The pinned lock with these releases, and whatever they need."""
        others = [hold for hold in holds if hold.component not in releases]
        return self._releases.with_releases(releases, self._constraints(others))

    def releases(self, package: str, after: str, until: str) -> list[str]:
        """A package's releases up to and with `until`, less those that were passed over."""
        passed = {one.version for one in self._passed_over if one.component == package}
        return [v for v in self._releases.releases(package, after, until) if v not in passed]

    def passed_over(self, taken: Lock) -> tuple[PassedOver, ...]:
        """The releases that were passed over for an older one."""
        found = [
            one
            for one in self._passed_over
            if Version(one.version) > Version(taken.versions.get(one.component) or "0")
        ]
        return tuple(sorted(found, key=lambda one: (one.component, Version(one.version))))

    def _constraints(self, holds: Iterable[Hold]) -> list[str]:
        passed = (f"{one.component}!={one.version}" for one in self._passed_over)
        return [*(hold.constraint for hold in holds), *passed, *self._ceilings]

    def _beyond_host(self) -> Iterator[PassedOver]:
        """The catalogue tells of its own releases without resolving each."""
        pinned = self.pinned
        name = self.framework
        if not (name and pinned.framework and pinned.version and name in self._releases.rising):
            return
        if builds.local(pinned.version):
            return
        for release in catalogue.framework(pinned.framework).releases:
            is_newer = Version(release.version) > Version(pinned.version)
            if is_newer and versions.series(pinned.python) in release.pythons:
                stack = Stack(pinned.framework, release.version, python=pinned.python)
                if limit := host_fit.of_stack(self._host, stack):
                    yield PassedOver(name, release.version, limit.reason)

    def _objections(self, lock: ManagedLock) -> Iterator[PassedOver]:
        """Each names a package that has moved, so that passing it over makes progress."""
        differing = changes(self.pinned.versions, lock.versions)
        moved = {change.component: change.after for change in differing if change.after}
        for name, version in moved.items():
            was = self.pinned.versions.get(name)
            if was and builds.local(was) != builds.local(version):
                yield PassedOver(name, version, f"it is another kind of build than {was}")
        framework = self.framework or ""
        if framework in moved and (limit := host_fit.of_lock(self._host, lock, None)):
            yield PassedOver(framework, moved[framework], limit.reason)
        stack = intake.recorded(lock)
        for flag in self._flags:
            name = self._brought_by(flag, lock, moved)
            if name in moved and flag.hits(stack):
                yield PassedOver(name, moved[name], f"the lab flagged {flag.target}: {flag.reason}")

    def _brought_by(self, flag: Flag, lock: ManagedLock, moved: Mapping[str, str]) -> str:
        """The package whose move would bring what is flagged."""
        if flag.fingerprint:  # of a whole stack, which it takes one package to avoid
            return next(iter(moved), "")
        component, _ = flag.release
        names = components.long_names(component)
        is_cudas = any(file.name in names for file in lock.cuda_files("gpu"))
        if is_cudas or component in ("cuda", "cudnn", self.pinned.framework):
            return self.framework or ""
        return next((name for name in names if name in moved), component)


def _with_own_gpu(testbed: Testbed, pinned: ManagedLock) -> Testbed:
    """A pin that runs on this host's GPU must go on doing so, even if it is measured on the CPU."""
    if testbed.gpu or testbed.is_cluster:
        return testbed
    with_gpu = replace(testbed, gpu=find_gpu())
    return testbed if host_fit.of_lock(with_gpu, pinned, None) else with_gpu
