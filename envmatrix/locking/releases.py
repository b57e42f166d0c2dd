"""Releases that the catalogue does not have: newer ones, candidates and nightlies."""

from __future__ import annotations

import datetime
import re
import sys
from dataclasses import replace

from packaging.version import Version

from envmatrix.errors import BadInput
from envmatrix.locking.compile import Question, ask
from envmatrix.model import versions
from envmatrix.model.stack import NIGHTLY, Release
from envmatrix.sources.package_sources import PackageSources
from envmatrix.stacks import catalogue, names, rules

_LINUX_WHEEL = re.compile(r"-cp3(\d+)-cp3\d+m?-manylinux.*x86_64\.whl")


def published(
    package_sources: PackageSources, framework: str, nightly: bool, distribution: str | None = None
) -> list[Release]:
    """What the index has for Linux, oldest first."""
    known = catalogue.framework(framework)
    distribution = distribution or (known.nightly if nightly else known.distribution)
    if not distribution:
        raise BadInput(
            f"{known.title}'s nightlies are not on the package index",
            "install one yourself, and name that environment's folder",
        )
    pythons: dict[Version, set[str]] = {}
    for file in package_sources.index.files((*known.binaries, distribution)[0]):
        if (wheel := _LINUX_WHEEL.search(file.filename)) and int(wheel[1]) >= 7:
            pythons.setdefault(Version(file.version.public), set()).add(f"3.{wheel[1]}")
    # PyTorch's indexes have a release only as builds such as 2.3.1+cpu.
    dates = {
        Version(v.public): date for v, date in package_sources.index.dates(distribution).items()
    }
    return [
        Release(
            framework,
            distribution,
            str(version),
            _nightly_date(version) or date,
            tuple(sorted(pythons[version], key=versions.numbers)),
        )
        for version, date in dates.items()
        if version in pythons
    ]


def look_up(
    package_sources: PackageSources, framework: str, version: str, on: datetime.date | None
) -> Release:
    is_nightly = version == NIGHTLY or Version(version).is_devrelease
    oldest = catalogue.framework(framework).releases[0]
    is_older = not is_nightly and Version(version) < Version(oldest.version)
    listed = published(
        package_sources, framework, is_nightly, oldest.distribution if is_older else None
    )
    if version == NIGHTLY:
        return _with_metadata(package_sources, _last_nightly(listed, on or datetime.date.today()))
    if versions.is_dotted(version) and len(versions.numbers(version)) < 3:
        final = [r for r in listed if not Version(r.version).is_prerelease]
        row = [r for r in final if versions.matches(version, r.version)]
        found = [r for r in row if not (on and r.date and r.date > on)] or row[:1]
    else:
        found = [release for release in listed if release.version == version]
    if not found:
        raise names.unknown_release(framework, version)
    release = found[-1]
    sibling = catalogue.framework(framework).matching(versions.series(release.version))
    sibling = oldest if is_older else sibling
    if sibling and not is_nightly:
        own = {"version": release.version, "date": release.date, "pythons": release.pythons}
        return replace(sibling, binaries_from=None, **own)  # type: ignore[arg-type]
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
    question = Question(
        f"the CUDA of {release.distribution} {release.version}",
        rules.preferred_python(release.pythons),
        sys.executable,
        [f"{release.distribution}=={release.version}"],
    )
    known, found = catalogue.framework(release.framework), ask(package_sources, question).versions
    if known.cuda_extra:
        with_cuda = replace(
            question,
            requirements=[f"{release.distribution}[{known.cuda_extra}]=={release.version}"],
            excludes=sorted(found.keys() - {release.distribution}),
            # A plugin's bounds are of what it tolerates, and not of what it was built against.
            flags=[] if known.plugins else ["--resolution", "lowest"],
        )
        found = ask(package_sources, with_cuda).versions
    wheels = {name: version for name, version in found.items() if name.startswith("nvidia-")}
    return replace(
        release,
        cuda=next((v for n, v in wheels.items() if rules.RUNTIME_WHEEL.fullmatch(n)), None),
        cudnn=next((v for n, v in wheels.items() if rules.CUDNN_WHEEL.fullmatch(n)), None),
        cuda_wheels=tuple(wheels.items()),
    )
