"""Which Python, CUDA, cuDNN and driver can work with a release, and which files that takes."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from envmatrix.errors import BadInput, Impossible
from envmatrix.model import versions
from envmatrix.model.lock import AnyLock, CudaGroup
from envmatrix.model.stack import NIGHTLY, Pairs, Release, Stack, StackSummary
from envmatrix.stacks import builds, catalogue
from envmatrix.stacks.catalogue import Toolkit

RUNTIME_WHEEL = re.compile(r"nvidia-cuda-runtime(-cu\d+)?")
CUDNN_WHEEL = re.compile(r"nvidia-cudnn(-cu\d+)?")


@dataclass(frozen=True, kw_only=True)
class CudaParts:
    """The CUDA and cuDNN that a stack gets on a GPU, and the packages that provide them."""

    cuda: str
    cudnn: str  # empty in a stack with no framework, unless it names one
    wheels: Pairs = ()
    conda: Pairs = ()
    driver: str | None  # the oldest that runs it
    python: str | None = None  # if some of the wheels are for one Python only


@dataclass(frozen=True)
class Components:
    """The Python and the CUDA that a stack gets, once the catalogue has filled in the rest."""

    python: str
    gpu: CudaParts | None


def settle(stack: Stack, release: Release | None) -> Components:
    """Fill in what a stack leaves open. Raises Impossible if it cannot work."""
    if release and release.date and stack.date and stack.date < release.date:
        raise Impossible(
            f"{_title(release)} came out on {release.date}, after {stack.date}",
            "give a later date, or leave it out",
        )
    python = _python(stack, release)
    gpu = _cuda(stack, release)
    plugins = catalogue.framework(release.framework).plugins if release else ()
    if gpu and release and plugins:
        own = tuple((name, release.binaries_from or release.version) for name in plugins)
        gpu = replace(gpu, wheels=gpu.wheels + own, python=python)
    if stack.driver and gpu and gpu.driver and not versions.at_least(stack.driver, gpu.driver):
        raise Impossible(
            f"driver {stack.driver} is too old for CUDA {versions.series(gpu.cuda)}",
            f"use driver {gpu.driver} or newer",
        )
    return Components(python, gpu)


def catalogued(stack: Stack) -> Release | None:
    """The release that a stack names, if the catalogue has it."""
    if not stack.framework or not stack.version or stack.version == NIGHTLY:
        return None
    return _release(stack.framework, stack.version, stack.date)


@lru_cache(maxsize=1024)  # a matrix asks for each of its releases thousands of times
def _release(framework: str, version: str, date: datetime.date | None) -> Release | None:
    release = catalogue.framework(framework).matching(builds.public(version), date)
    return builds.of_release(release, builds.local(version)) if release else None


def as_built(lock: AnyLock) -> AnyLock:
    """A lock with the version and the CUDA of the build of its framework that it really has."""
    if not lock.framework:
        return lock
    known = catalogue.framework(lock.framework)
    installed = lock.versions
    version = next((installed[name] for name in known.aliases if name in installed), None)
    if not builds.local(version):
        return lock
    gpu = lock.gpu
    named = builds.own_cuda(version)
    if builds.lacks_cuda(version):
        gpu = None
    elif named and known.brings_cuda and not (gpu and versions.matches(named, gpu.cuda)):
        gpu = CudaGroup(named, "", (), catalogue.minimum_driver(named))
    if named and known.brings_cuda and gpu:
        runtime = next((v for n, v in installed.items() if RUNTIME_WHEEL.fullmatch(n)), gpu.cuda)
        cudnn = next((v for n, v in installed.items() if CUDNN_WHEEL.fullmatch(n)), gpu.cudnn)
        gpu = replace(gpu, cuda=runtime, cudnn=gpu.cudnn if gpu.files else cudnn)
    return replace(lock, version=version, gpu=gpu)


def summarise(stack: Stack) -> StackSummary:
    """What the catalogue alone can say of a stack. Raises Impossible if it cannot work."""
    release = catalogued(stack)
    if stack.origin or (stack.framework and not release):
        return as_asked(stack)
    parts = settle(stack, release)
    return replace(
        as_asked(stack),
        python=parts.python,
        cuda=parts.gpu.cuda if parts.gpu else None,
        cudnn=parts.gpu.cudnn if parts.gpu and parts.gpu.cudnn else None,
    )


def as_asked(stack: Stack) -> StackSummary:
    """A summary of only what a stack names, with its framework's patch filled in."""
    if release := catalogued(stack):
        stack = replace(stack, version=release.version)
    return StackSummary(
        name=stack.name,
        framework=stack.framework,
        version=stack.version,
        python=stack.python,
        cuda=stack.cuda,
        cudnn=stack.cudnn,
        driver=stack.driver,
        packages=stack.overrides,
        variables=stack.variables,
    )


def preferred_python(pythons: Iterable[str]) -> str:
    """The series that the catalogue prefers among these, or the oldest if it knows none."""
    order = [versions.series(python) for python in catalogue.pythons()]
    oldest_first = sorted(pythons, key=versions.numbers)
    return min(oldest_first, key=lambda p: order.index(p) if p in order else len(order))


def _title(release: Release) -> str:
    return f"{catalogue.framework(release.framework).title} {release.version}"


def _python(stack: Stack, release: Release | None) -> str:
    wanted = stack.python or preferred_python(release.pythons if release else ())
    if release and versions.series(wanted) not in release.pythons:
        raise Impossible(
            f"{_title(release)} has no wheel for Python {wanted}",
            f"use python {', '.join(release.pythons)}, or leave it out",
        )
    return versions.newest(wanted, catalogue.pythons()) or wanted


def _cuda(stack: Stack, release: Release | None) -> CudaParts | None:
    if release and builds.lacks_cuda(release.version) and (stack.cuda or stack.cudnn):
        raise Impossible(
            f"{_title(release)} is a build that cannot use CUDA", "leave cuda and cudnn out"
        )
    cuda = stack.cuda or (release.cuda if release else None)
    if not cuda:
        if stack.cudnn:
            raise BadInput(f"{stack.name} names a cuDNN but no CUDA", "add one, such as cuda=12.3")
        return None
    if not release:
        return _from_toolkit(None, cuda, stack.cudnn or "")
    cudnn = stack.cudnn or release.cudnn or ""
    if catalogue.framework(release.framework).brings_cuda:
        return _from_framework(release, cuda, cudnn)
    has_runtime = any(RUNTIME_WHEEL.fullmatch(name) for name, _ in release.cuda_wheels)
    if has_runtime and not stack.cuda:
        return _from_metadata(release, cuda, cudnn)
    return _from_toolkit(release, cuda, cudnn)


def _from_toolkit(release: Release | None, cuda: str, cudnn: str) -> CudaParts:
    """CUDA and cuDNN from one of the catalogue's toolkits, which must suit the release."""
    toolkit = _toolkit(cuda)
    if release:
        _check_cuda(toolkit, release)
    own = dict(release.cuda_wheels) if release else {}
    wheels = {name: version for name, version in own.items() if not CUDNN_WHEEL.fullmatch(name)}
    wheels.update(toolkit.wheels)
    wheels.update({name: version for name, version in own.items() if "nccl" in name})
    conda = {"cudatoolkit": toolkit.version} if toolkit.conda else {}
    if cudnn:
        known = versions.newest(cudnn, toolkit.cudnns)
        if release:
            _check_cudnn(known or cudnn, release)
        cudnn = known or _beyond_catalogue(cudnn, toolkit)
        if cudnn in toolkit.conda_cudnn:
            conda["cudnn"] = cudnn
        else:
            wheels[f"nvidia-cudnn-cu{versions.numbers(toolkit.version)[0]}"] = cudnn
    return CudaParts(
        cuda=toolkit.version,
        cudnn=cudnn,
        wheels=tuple(wheels.items()),
        conda=tuple(conda.items()),
        driver=toolkit.driver,
    )


def _from_metadata(release: Release, cuda: str, cudnn: str) -> CudaParts:
    """The CUDA wheels that the release itself asks for, with this cuDNN in place of its own."""
    _check_cudnn(cudnn, release)
    wheels = tuple(
        (name, cudnn if CUDNN_WHEEL.fullmatch(name) else version)
        for name, version in release.cuda_wheels
    )
    return CudaParts(cuda=cuda, cudnn=cudnn, wheels=wheels, driver=catalogue.minimum_driver(cuda))


def _from_framework(release: Release, cuda: str, cudnn: str) -> CudaParts:
    """The CUDA that a framework brings along. Only a cuDNN in a separate wheel can be replaced."""
    own_cuda = release.cuda or cuda
    own_cudnn = release.cudnn or ""
    wheel = next((name for name, _ in release.cuda_wheels if CUDNN_WHEEL.fullmatch(name)), None)
    is_own_cudnn = versions.matches(cudnn, own_cudnn)
    if not versions.matches(cuda, own_cuda) or not (is_own_cudnn or wheel):
        raise Impossible(
            f"{_title(release)} comes with its own CUDA {versions.series(own_cuda)} "
            f"and cuDNN {versions.series(own_cudnn)}".rstrip(),
            f"leave {'cuda' if is_own_cudnn else 'them'} out",
        )
    driver = catalogue.minimum_driver(own_cuda)
    if is_own_cudnn or not wheel:
        return CudaParts(cuda=own_cuda, cudnn=own_cudnn, driver=driver)
    _check_cudnn(cudnn, release)
    return CudaParts(cuda=own_cuda, cudnn=cudnn, wheels=((wheel, cudnn),), driver=driver)


def _toolkit(wanted: str) -> Toolkit:
    known = {toolkit.version: toolkit for toolkit in catalogue.toolkits()}
    if version := versions.newest(wanted, known):
        return known[version]
    near = versions.newest(versions.series(wanted), known)
    listed = ", ".join(versions.series(version) for version in known)
    raise Impossible(
        f"there is no CUDA {wanted} to install",
        f"use cuda {versions.series(near)}, which is {near}" if near else f"use one of: {listed}",
    )


def _check_cuda(toolkit: Toolkit, release: Release) -> None:
    built = versions.series(release.cuda or "")
    if built not in toolkit.line:
        line = next((t.line for t in catalogue.toolkits() if built in t.line), (built,))
        raise Impossible(
            f"{_title(release)} cannot load CUDA {versions.series(toolkit.version)}: "
            f"it was built against {built}",
            f"use cuda {_span(line)}, or leave it out",
        )


def _check_cudnn(cudnn: str, release: Release) -> None:
    """A framework wants the same major, and at least the minor that it was built against."""
    if not release.cudnn:
        return
    have = versions.numbers(cudnn)
    built = versions.numbers(release.cudnn)
    if have[0] == built[0] and versions.at_least(cudnn, versions.series(release.cudnn)):
        return
    usable = {
        versions.series(version)
        for toolkit in catalogue.toolkits()
        for version in toolkit.cudnns
        if built[:2] <= versions.numbers(version) < (built[0] + 1,)
    }
    raise Impossible(
        f"cuDNN {versions.series(cudnn)} is too {'new' if have[0] > built[0] else 'old'} for "
        f"{_title(release)}, which was built against {versions.series(release.cudnn)}",
        f"use cudnn {_span(usable or [versions.series(release.cudnn)])}, or leave it out",
    )


def _beyond_catalogue(cudnn: str, toolkit: Toolkit) -> str:
    """A cuDNN newer than any that we know is left for the index to find."""
    known = sorted(toolkit.cudnns, key=versions.numbers)
    is_current = toolkit.line == catalogue.toolkits()[-1].line
    if is_current and versions.numbers(cudnn) > versions.numbers(known[-1]):
        return cudnn
    near = [version for version in known if versions.matches(versions.series(cudnn), version)]
    distinct_series = dict.fromkeys(map(versions.series, known))
    raise Impossible(
        f"there is no cuDNN {cudnn} for CUDA {versions.series(toolkit.version)}",
        f"use one of: {', '.join(near or distinct_series)}",
    )


def _span(series: Iterable[str]) -> str:
    ordered = sorted(series, key=versions.numbers)
    return ordered[0] if len(ordered) == 1 else f"{ordered[0]} to {ordered[-1]}"
