"""Reading a log, and telling from its versions which releases it comes from."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from envmatrix.analysis.doctor.logs import findings
from envmatrix.analysis.doctor.logs.findings import LogFindings
from envmatrix.analysis.doctor.logs.scan import LogScan
from envmatrix.formats.log_rules import log_rules
from envmatrix.model import versions
from envmatrix.model.stack import PREFIXES, Release
from envmatrix.stacks import catalogue

_CUDA_VERSIONS = ("cuda", "loaded_cuda", "driver_cuda")
_OTHER_VERSIONS = ("built", "loaded", "needed")


def read(blocks: Iterable[str]) -> LogFindings:
    scan = LogScan(log_rules())
    for block in blocks:
        scan.read(block)
    return findings.of_scan(scan, _completed)


def _completed(framework: str | None, logged: Mapping[str, str]) -> dict[str, str]:
    """A log's values as people write them, and what follows from them."""
    values = {name: _readable(name, value) for name, value in logged.items()}
    if built := versions.numbers(values.get("built", "")):
        values |= {"major": str(built[0]), "next_major": str(built[0] + 1)}
    releases = _fitting(framework, values) if framework else []
    if releases:
        first, last = (_name(release) for release in (releases[0], releases[-1]))
        values |= {"stack": last, "releases": last if first == last else f"{first} to {last}"}
    cudas = [values["cuda"]] if "cuda" in values else [r.cuda for r in releases if r.cuda]
    majors = {cuda.partition(".")[0] for cuda in cudas}
    if len(majors) == 1:
        values["cuda_major"] = majors.pop()
        values.setdefault("cuda", values["cuda_major"])
        if driver := catalogue.minimum_driver(cudas[0]):
            values["needed_driver"] = driver
    return values


def _readable(name: str, value: str) -> str:
    """CUDA writes 12.2 as 12020, cuDNN 8.9 as 8906 and 9.1 as 90100, and PyTorch as (8, 9, 2)."""
    if not re.fullmatch(r"\d{4,5}", value):
        return re.sub(r"(?<=\d)(_|, ?)(?=\d)", ".", value) if name in _OTHER_VERSIONS else value
    number = int(value)
    if name in _CUDA_VERSIONS:
        return f"{number // 1000}.{number % 1000 // 10}"
    major, rest = divmod(number, 10000 if number >= 90000 else 1000)
    return f"{major}.{rest // 100}"


def _fitting(framework: str, values: Mapping[str, str]) -> list[Release]:
    """The releases that agree with all of a log's versions. None if it names no telling one."""
    releases = catalogue.framework(framework).releases
    if own := values.get(framework):
        return [release for release in releases if versions.matches(own, release.version)]
    cuda = values.get("cuda", "")
    cudnn = versions.series(values.get("built") or values.get("cudnn", ""))
    if not (cuda or cudnn):
        return []
    return [
        release
        for release in releases
        if versions.matches(cuda, release.cuda or "")
        and versions.matches(cudnn, release.cudnn or "")
        and values.get("python", release.pythons[0]) in release.pythons
    ]


def _name(release: Release) -> str:
    """The patches of one series of JAX need different libraries."""
    version = release.version if release.framework == "jax" else versions.series(release.version)
    return f"{PREFIXES[release.framework]}{version}"
