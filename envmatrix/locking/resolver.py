"""From a stack to its lock."""

from __future__ import annotations

import dataclasses
import datetime
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from envmatrix.errors import BadInput
from envmatrix.locking import existing
from envmatrix.locking.resolution_cache import ResolutionCache
from envmatrix.model import versions
from envmatrix.model.lock import CudaGroup, Lock, LockedFile
from envmatrix.model.stack import NIGHTLY, Dependencies, Release, Stack
from envmatrix.sources.package_sources import PackageSources
from envmatrix.stacks import builds, catalogue, rules
from envmatrix.stacks.names import canonical

if TYPE_CHECKING:
    from envmatrix.model.listing import Listing

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")


@dataclass(frozen=True)
class Resolution:
    lock: Lock
    notices: tuple[str, ...]


@dataclass(frozen=True)
class Files:
    files: tuple[LockedFile, ...]


class Resolver:
    """The modules that use the network are imported only when the memo has no answer."""

    def __init__(self, package_sources: PackageSources, refresh: bool = False) -> None:
        self._package_sources = package_sources
        self._resolution_cache = ResolutionCache(
            package_sources.build_cache, refresh, lambda: package_sources.is_provisional
        )
        self._said: set[tuple[str, str]] = set()

    def release(self, stack: Stack) -> Release | None:
        """The framework's release that a stack names."""
        framework, version = stack.framework, builds.public(stack.version or "")
        if not framework or not version:
            return None
        if known := rules.catalogued(stack):
            return known

        def look_up() -> Release:
            from envmatrix.locking import releases

            return releases.look_up(self._package_sources, framework, version, stack.date)

        day = stack.date or (datetime.date.today() if version == NIGHTLY else None)
        found = self._resolution_cache.recall(Release, (framework, version, day), look_up)
        return builds.of_release(found, builds.local(stack.version))

    def releases(self, framework: str, until: str) -> list[Release]:
        """Every final release up to a version, which may be beyond the catalogue."""
        known = catalogue.framework(framework)
        last = versions.numbers(known.releases[-1].version)
        if versions.numbers(until)[:2] <= (last[0], last[1] + 1):
            return list(known.releases)
        from envmatrix.locking import releases

        listed = releases.published(self._package_sources, framework, nightly=False)
        newer = [r for r in listed if versions.is_dotted(r.version) and known.is_beyond(r.version)]
        return [*known.releases, *newer]

    def lock(self, stack: Stack) -> Lock:
        resolution = self.resolution(stack)
        # What was guessed of a listing holds for each stack that overrides some of it.
        subject = stack.saved.path if stack.saved else resolution.lock.name
        for notice in resolution.notices:
            if (subject, notice) not in self._said:
                self._package_sources.progress.notice(f"{resolution.lock.name}: {notice}")
                self._said.add((subject, notice))
        return resolution.lock

    def resolution(self, stack: Stack, upgrade: bool = False) -> Resolution:
        """`upgrade` is for a pin: what is asked of it may then replace what it has."""
        # Neither of these changes a file, and a variable may hold a secret.
        plain = replace(stack, variables=(), driver=None)
        if stack.existing:
            resolution = self._in_place(plain)
        elif stack.saved:
            resolution = self._from_file(plain, upgrade)
        else:
            stack, resolution = self._named(stack)
        lock = _with_own_cuda_wheels(rules.as_built(resolution.lock), stack, upgrade)
        variables = tuple(sorted(dict(lock.variables + stack.variables).items()))
        lock = replace(
            lock, name=stack.name, variables=variables, driver=stack.driver or lock.driver
        )
        return replace(resolution, lock=lock)

    def portable(self, lock: Lock) -> Resolution:
        """A lock that can be built elsewhere: an existing environment as files from the index."""
        if not lock.existing or lock.image:
            return Resolution(lock, ())
        from envmatrix.locking import capture

        found = self._recovered(Stack(existing=lock.existing), capture.listing(lock))
        built = rules.as_built(found.lock)
        return replace(
            found, lock=replace(built, name=lock.name, variables=lock.variables, driver=lock.driver)
        )

    def cuda(self, parts: rules.CudaParts) -> CudaGroup:
        if not (parts.wheels or parts.conda):
            return CudaGroup(parts.cuda, parts.cudnn, (), parts.driver)
        question = (parts.wheels, parts.conda, *filter(None, [parts.python]))
        found = self._resolution_cache.recall(CudaGroup, question, lambda: self._cuda(parts))
        return replace(found, cuda=parts.cuda)

    def interpreter(self, python: str) -> tuple[LockedFile, ...]:
        def solve() -> Files:
            from envmatrix.sources import conda

            # Not PyPy, and not the free-threaded build.
            minor = versions.numbers(python)[1]
            spec = f"python {python}.* " + (f"*_cp3{minor}" if minor >= 13 else "*_cpython")
            home, progress = self._package_sources.build_cache.home, self._package_sources.progress
            return Files(conda.solve(home, [spec], f"Python {python}", progress))

        return self._resolution_cache.recall(Files, python, solve).files

    def exactly(
        self,
        python: str,
        pins: Sequence[tuple[str, str]],
        beside: Sequence[tuple[str, str]] | None = None,
    ) -> tuple[LockedFile, ...]:
        """The files of these very releases; `beside` others, with what they need as well."""

        def find() -> Files:
            from envmatrix.locking.compile import Question, ask

            question = Question(
                ", ".join(f"{name} {version}" for name, version in pins),
                python,
                sys.executable,
                [f"{name}=={version}" for name, version in pins],
                constraints=[f"{name}=={version}" for name, version in beside or ()],
                flags=["--no-deps"] * (beside is None),
            )
            return Files(ask(self._package_sources, question).files)

        return (
            self._resolution_cache.recall(Files, (python, pins, beside), find).files if pins else ()
        )

    def versions(self, package: str) -> list[str]:
        """A package's final releases, oldest first."""
        return [str(v) for v in self._package_sources.index.dates(package) if not v.is_prerelease]

    def nightlies(self, framework: str) -> list[Release]:
        from envmatrix.locking import releases

        return releases.published(self._package_sources, framework, nightly=True)

    def _named(self, stack: Stack) -> tuple[Stack, Resolution]:
        """A stack that is only a name. It comes back with its release's full version."""
        release = self.release(stack)
        components = rules.settle(stack, release)
        if release and stack.version != NIGHTLY:
            stack = replace(stack, version=release.version)
        plain = replace(stack, variables=(), driver=None)
        asked = replace(plain, python=components.python, cuda=None, cudnn=None)
        python = components.python
        resolution = self._resolution_cache.recall(
            Resolution,
            (dataclasses.astuple(asked), release and release.version, _projects(stack)),
            lambda: self._resolve(plain, release, python),
        )
        notices, built = resolution.notices, rules.as_built(resolution.lock).version
        if release and built != release.version:
            components = rules.settle(stack, builds.of_release(release, builds.local(built)))
            stack = stack if stack.version == NIGHTLY else replace(stack, version=built)
            cuda = f"CUDA {versions.series(components.gpu.cuda)}" if components.gpu else "no CUDA"
            notices += (f"your indexes give {release.distribution} {built}, a build with {cuda}",)
        gpu = self.cuda(components.gpu) if components.gpu else None
        return stack, Resolution(replace(resolution.lock, gpu=gpu), notices)

    def _in_place(self, stack: Stack) -> Resolution:
        assert stack.existing
        if stack.existing.image:
            from envmatrix.backends.containers import inspection

            base = inspection.inspect(self._package_sources, stack.existing)
        else:
            base = existing.inspect(stack.existing)
        if not stack.dependencies and not stack.overrides:
            return Resolution(base, ())

        def resolve() -> Resolution:
            lock, notices = existing.overlaid(self._package_sources, stack, base)
            return Resolution(lock, tuple(notices))

        question = (dataclasses.astuple(stack), base.key("cpu"), base.installed, _projects(stack))
        return self._resolution_cache.recall(Resolution, question, resolve)

    def _from_file(self, stack: Stack, upgrade: bool) -> Resolution:
        from envmatrix.formats import saved
        from envmatrix.model.listing import Listing

        assert stack.saved
        found, label = saved.read(stack.saved), stack.saved.label
        if isinstance(found, Listing):
            base = self._recovered(replace(stack, overrides=(), dependencies=Dependencies()), found)
            base = replace(base, lock=rules.as_built(base.lock))
            stack = replace(stack, python=None, cuda=None, cudnn=None)
        elif stack.date:
            raise BadInput(f"{label} is a pin, so it takes no date")
        else:
            base = Resolution(found.lock, ())
        if not (stack.overrides or stack.dependencies or stack.python or stack.cuda or stack.cudnn):
            return base
        if base.lock.image:
            raise BadInput(
                f"{label} pins an image, which cannot be changed",
                f"name the image itself, as docker:{base.lock.image}",
            )
        bare = replace(base.lock, variables=(), kept_variables=())

        def amend() -> Resolution:
            from envmatrix.locking.amend import amended

            lock, notices = amended(self, self._package_sources, bare, stack, upgrade)
            return Resolution(lock, (*base.notices, *notices))

        stored = dataclasses.astuple(bare)[:-1]  # the key has never had `kept_variables`
        question = (stored, dataclasses.astuple(stack), _projects(stack))
        changed = amend() if upgrade else self._resolution_cache.recall(Resolution, question, amend)
        lock = replace(
            changed.lock, variables=base.lock.variables, kept_variables=base.lock.kept_variables
        )
        return replace(changed, lock=lock)

    def _recovered(self, stack: Stack, listing: Listing) -> Resolution:
        def recover() -> Resolution:
            from envmatrix.locking.recovery.recover import Recovery

            return Resolution(*Recovery(self, self._package_sources, stack, listing).lock())

        question = (dataclasses.astuple(stack), dataclasses.astuple(listing))
        return self._resolution_cache.recall(Resolution, question, recover)

    def _resolve(self, stack: Stack, release: Release | None, python: str) -> Resolution:
        from envmatrix.locking import packages

        self._package_sources.progress.status(f"Resolving {stack.name}")
        files = self.interpreter(python)
        python = next(file.version for file in files if file.name == "python")
        with self._package_sources.interpreter(files) as interpreter:
            answer, notices = packages.resolve(
                self._package_sources, stack, release, python, interpreter
            )
        version = release.version if release else None
        lock = Lock("", stack.framework, version, python, files, answer.files, answer.sources)
        return Resolution(lock, tuple(notices))

    def _cuda(self, parts: rules.CudaParts) -> CudaGroup:
        from envmatrix.locking import requirements
        from envmatrix.locking.compile import Question, ask
        from envmatrix.sources import conda

        what = f"CUDA {parts.cuda}" + (f" and cuDNN {parts.cudnn}" if parts.cudnn else "")
        self._package_sources.progress.status(f"Resolving {what}")
        pins = [requirements.pin(name, version) for name, version in parts.wheels]
        question = Question(what, parts.python or "3.10", sys.executable, pins, flags=["--no-deps"])
        files = list(ask(self._package_sources, question).files)
        if wanted := dict(parts.conda):
            # The toolkit is always in the question: it decides which build of cuDNN fits.
            asked = {"cudatoolkit": versions.series(parts.cuda)} | wanted
            specs = [f"{name} {version}.*" for name, version in asked.items()]
            solved = conda.solve(
                self._package_sources.build_cache.home, specs, what, self._package_sources.progress
            )
            files += (file for file in solved if file.name in wanted)
        cudnn = (
            f.version for f in files if f.name == "cudnn" or rules.CUDNN_WHEEL.fullmatch(f.name)
        )
        return CudaGroup(parts.cuda, next(cudnn, ""), tuple(sorted(files)), parts.driver)


def _with_own_cuda_wheels(lock: Lock, stack: Stack, upgrade: bool) -> Lock:
    """A CUDA wheel that the stack names takes the place of the toolkit's, which else hides it."""
    named = set(dict(stack.overrides))
    if upgrade:
        from packaging.requirements import Requirement

        named |= {canonical(Requirement(text).name) for text in stack.dependencies.requirements}
    own = {file.name: file for file in lock.packages if file.name in named}
    gpu = lock.gpu
    if not gpu or not (replaced := [own[f.name] for f in gpu.files if f.qualified_name in own]):
        return lock
    for file in replaced:
        if rules.RUNTIME_WHEEL.fullmatch(file.name):
            gpu = replace(gpu, cuda=file.version)
        elif rules.CUDNN_WHEEL.fullmatch(file.name):
            gpu = replace(gpu, cudnn=file.version)
    files = tuple(own.get(file.qualified_name, file) for file in gpu.files)
    return replace(lock, gpu=replace(gpu, files=files))


def _projects(stack: Stack) -> list[bytes]:
    """What decides the dependencies of the editable projects."""
    paths = (
        Path(folder, name) for folder in stack.dependencies.editables for name in _PROJECT_FILES
    )
    return [path.read_bytes() for path in paths if path.is_file()]
