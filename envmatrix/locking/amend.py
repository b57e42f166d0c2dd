"""Changing what was asked in a lock, and holding all else still."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

from packaging.requirements import Requirement

from envmatrix.errors import Impossible
from envmatrix.locking import requirements
from envmatrix.locking.compile import CompileRequest, CompileResult, pip_compile
from envmatrix.locking.components import ComponentResolver
from envmatrix.locking.resolution import Resolution
from envmatrix.model import versions
from envmatrix.model.lock import CudaGroup, ManagedLock, python_version
from envmatrix.model.stack import Stack
from envmatrix.sources.package_sources import PackageSources
from envmatrix.stacks import catalogue, rules


def amend(
    package_sources: PackageSources,
    components: ComponentResolver,
    base: ManagedLock,
    stack: Stack,
    *,
    upgrade: bool,
) -> Resolution[ManagedLock]:
    """With `upgrade`, a package named without a version moves up, and the framework may move."""
    amended = Resolution(base)
    is_other_python = bool(stack.python and not versions.matches(stack.python, base.python))
    if is_other_python:
        release = components.release(Stack(base.framework, base.version))
        files = components.interpreter(rules.settle(Stack(python=stack.python), release).python)
        amended = Resolution(replace(base, python=python_version(files), interpreter=files))
    if is_other_python or stack.overrides or stack.dependencies:
        amended = _with_packages(package_sources, base, amended.lock, stack, upgrade=upgrade)
    lock = amended.lock
    if stack.cuda or stack.cudnn or _has_outgrown_cuda(base, lock):
        lock = replace(lock, gpu=_cuda(components, base, lock, stack))
    return Resolution(lock, amended.notices)


def _has_outgrown_cuda(base: ManagedLock, lock: ManagedLock) -> bool:
    """Whether the base's CUDA files are for another release, or for another Python."""
    is_tied_to_python = any("-cp3" in file.filename for file in base.cuda_files("gpu"))
    return lock.version != base.version or (is_tied_to_python and lock.python != base.python)


def _cuda(
    components: ComponentResolver, base: ManagedLock, lock: ManagedLock, stack: Stack
) -> CudaGroup | None:
    release = components.release(Stack(lock.framework, lock.version))
    cuda = stack.cuda
    cudnn = stack.cudnn
    if base.gpu and lock.version == base.version:
        cuda = cuda or base.gpu.cuda
        cudnn = cudnn or base.gpu.cudnn
    asked = Stack(python=lock.python, cuda=cuda or None, cudnn=cudnn or None)
    parts = rules.settle(asked, release).gpu
    return components.cuda(parts) if parts else None


def _with_packages(
    package_sources: PackageSources,
    base: ManagedLock,
    lock: ManagedLock,
    stack: Stack,
    *,
    upgrade: bool,
) -> Resolution[ManagedLock]:
    """`lock` is the `base` with the Python that it is to have."""
    aliases = catalogue.framework(base.framework).aliases if base.framework else ()
    held = {file.name: file.version for file in base.packages}
    with package_sources.interpreter(lock.interpreter) as interpreter:
        own = replace(stack, framework=None if upgrade else base.framework)
        wanted = requirements.gather(package_sources, own, interpreter, dict(stack.overrides))
        asked = [
            *wanted.requirements,
            *(Requirement(requirements.pin(name, version)) for name, version in stack.overrides),
        ]
        named = {*map(requirements.name_of, asked), *(source.name for source in wanted.editables)}
        rising = {requirements.name_of(r) for r in asked if upgrade and not r.specifier}
        sources = [source for source in base.sources if source.name not in named]
        sources += wanted.editables
        request = CompileRequest(
            what=stack.name,
            python=lock.python,
            interpreter=interpreter,
            requirements=[*map(str, asked)],
            constraints=[*map(str, wanted.constraints)],
            excludes=[
                *(alias for alias in aliases if alias not in held),
                *(source.name for source in sources),
            ],
            preferences=[f"{n}=={v}" for n, v in held.items() if n not in rising],
        )
        others = {name: version for name, version in held.items() if name not in named}
        result = _compile_holding(package_sources, request, others, fixed=aliases)
    files = {file.name: file for file in result.files}
    if versions.series(lock.python) == versions.series(base.python):
        # A package that did not move keeps its very file, and none is dropped.
        files |= {f.name: f for f in base.packages if result.versions.get(f.name) == f.version}
        files |= {f.name: f for f in base.packages if f.name in others and f.name not in files}
    notices = [
        f"{name} had to move from {version} to {files[name].version}"
        for name, version in others.items()
        if name in files and files[name].version != version
    ]
    lock = replace(
        lock,
        version=next((files[alias].version for alias in aliases if alias in files), None),
        packages=tuple(sorted(files.values())),
        sources=tuple(sorted([*sources, *result.sources])),
    )
    return Resolution(lock, (*wanted.notices, *notices))


def _compile_holding(
    package_sources: PackageSources,
    request: CompileRequest,
    others: Mapping[str, str],
    fixed: Collection[str],
) -> CompileResult:
    """Hold all the `others` at their versions if that can be done, and else those `fixed`."""
    # With two equals signs, 2.3.1 would also match 2.3.1+cpu.
    pins = [f"{name}==={version}" for name, version in others.items()]
    # A preference would rule a release out if the first index that has it lacks the right wheel.
    preferences = [p for p in request.preferences if p.partition("==")[0] not in others]
    pinned = replace(request, requirements=[*request.requirements, *pins], preferences=preferences)
    with suppress(Impossible):
        return pip_compile(package_sources, pinned)
    only_pins = replace(request, requirements=pins, constraints=(), preferences=())
    try:
        pip_compile(package_sources, only_pins)
    except Impossible:
        # The lock is at odds with itself, as a real environment may be. That is left alone.
        with suppress(Impossible):
            return pip_compile(package_sources, replace(pinned, overrides=pins))
    loose = [f"{name}=={version}" if name in fixed else name for name, version in others.items()]
    return pip_compile(
        package_sources, replace(request, requirements=[*request.requirements, *loose])
    )
