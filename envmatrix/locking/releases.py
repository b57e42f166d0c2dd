"""Releases that the catalogue does not have: newer ones, candidates and nightlies."""

from __future__ import annotations

import datetime
import re
import sys
from dataclasses import replace

from packaging.version import Version

from envmatrix.errors import BadInput
from envmatrix.locking.compile import CompileRequest, pip_compile
from envmatrix.model import versions
from envmatrix.model.stack import NIGHTLY, Release
from envmatrix.sources.package_sources import PackageSources
from envmatrix.stacks import catalogue, names, rules

_LINUX_WHEEL = re.compile(r"-cp3(\d+)-cp3\d+m?-manylinux.*x86_64\.whl")


def published(
    package_sources: PackageSources,
    framework: str,
    *,
    nightly: bool,
    distribution: str | None = None,
) -> list[Release]:
    """What the index has for Linux, oldest first."""
    known = catalogue.framework(framework)
    if not distribution:
        distribution = known.nightly if nightly else known.distribution
    if not distribution:
        raise BadInput(
            f"{known.title}'s nightlies are not on the package index",
            "install one yourself, and name that environment's folder",
        )
    pythons: dict[Version, set[str]] = {}
    with_binaries = known.binaries[0] if known.binaries else distribution
    for file in package_sources.index.files(with_binaries):
        wheel = _LINUX_WHEEL.search(file.filename)
        if wheel and int(wheel[1]) >= 7:
            pythons.setdefault(Version(file.version.public), set()).add(f"3.{wheel[1]}")
    # PyTorch's indexes have a release only as builds such as 2.3.1+cpu.
    dates = {
        Version(v.public): date for v, date in package_sources.index.dates(distribution).items()
    }
    return [
        Release(
            framework=framework,
            distribution=distribution,
            version=str(version),
            date=_nightly_date(version) or date,
            pythons=tuple(sorted(pythons[version], key=versions.numbers)),
        )
        for version, date in dates.items()
        if version in pythons
    ]


def look_up(
    package_sources: PackageSources, framework: str, version: str, on: datetime.date | None
) -> Release:
    """The release that a version, which may be partial, means `on` a day."""
    is_nightly = version == NIGHTLY or Version(version).is_devrelease
    oldest = catalogue.framework(framework).releases[0]
    is_older = not is_nightly and Version(version) < Version(oldest.version)
    distribution = oldest.distribution if is_older else None
    listed = published(package_sources, framework, nightly=is_nightly, distribution=distribution)
    if version == NIGHTLY:
        return _with_metadata(package_sources, _last_nightly(listed, on or datetime.date.today()))
    if versions.is_dotted(version) and len(versions.numbers(version)) < 3:
        final = [r for r in listed if not Version(r.version).is_prerelease]
        series = [r for r in final if versions.matches(version, r.version)]
        found = [r for r in series if not (on and r.date and r.date > on)] or series[:1]
    else:
        found = [release for release in listed if release.version == version]
    if not found:
        raise names.unknown_release(framework, version)
    release = found[-1]
    same_series = catalogue.framework(framework).matching(versions.series(release.version))
    sibling = oldest if is_older else same_series
    if sibling and not is_nightly:
        return replace(
            sibling,
            version=release.version,
            date=release.date,
            pythons=release.pythons,
            binaries_from=None,
        )
    return _with_metadata(package_sources, release)


def _nightly_date(version: Version) -> datetime.date | None:
    try:
        return datetime.datetime.strptime(str(version.dev), "%Y%m%d").date()
    except ValueError:
        return None


def _last_nightly(listed: list[Release], on: datetime.date) -> Release:
    dated = sorted((release.date, i) for i, release in enumerate(listed) if release.date)
    if earlier := [i for date, i in dated if date <= on]:
        return listed[earlier[-1]]
    raise BadInput(
        f"the package index has no nightly from {on} or before",
        f"its oldest is from {dated[0][0]}" if dated else "use an index that has tf-nightly",
    )


def _with_metadata(package_sources: PackageSources, release: Release) -> Release:
    """The lowest CUDA wheels that a release accepts are the ones that it was built against."""
    request = CompileRequest(
        what=f"the CUDA of {release.distribution} {release.version}",
        python=rules.preferred_python(release.pythons),
        interpreter=sys.executable,
        requirements=[f"{release.distribution}=={release.version}"],
    )
    known = catalogue.framework(release.framework)
    found = pip_compile(package_sources, request).versions
    if known.cuda_extra:
        with_cuda = replace(
            request,
            requirements=[f"{release.distribution}[{known.cuda_extra}]=={release.version}"],
            excludes=sorted(found.keys() - {release.distribution}),
            # A plugin's bounds are of what it tolerates, and not of what it was built against.
            flags=[] if known.plugins else ["--resolution", "lowest"],
        )
        found = pip_compile(package_sources, with_cuda).versions
    wheels = {name: version for name, version in found.items() if name.startswith("nvidia-")}
    return replace(
        release,
        cuda=next((v for n, v in wheels.items() if rules.RUNTIME_WHEEL.fullmatch(n)), None),
        cudnn=next((v for n, v in wheels.items() if rules.CUDNN_WHEEL.fullmatch(n)), None),
        cuda_wheels=tuple(wheels.items()),
    )
