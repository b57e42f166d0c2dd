"""One line of a listing, in each of the ways that pip and conda write a package."""

from __future__ import annotations

import re
from dataclasses import replace

from envmatrix.formats.listings import conda_details
from envmatrix.model.listing import CondaDetails, Entry
from envmatrix.model.secrets import redact
from envmatrix.stacks.names import canonical

_NAME = r"(?P<name>[A-Za-z0-9_][\w.+-]*)"
_VERSION = r"(?P<version>[0-9][\w.!+-]*)"
_BUILD = r"(?P<build>(?![\d.]+\.\d)[\w.+*]+)"  # not a version, as in `pip list --outdated`
_PATH = r"(?P<path>(?:[A-Za-z]:)?[/\\~].*)"

_HASH = re.compile(r"\s--hash[= ](?:sha256:(\w+)|\S+)")
_PINNED = re.compile(rf"{_NAME} ?===? ?{_VERSION}", re.A)
_EDITABLE = re.compile(r"(?:-e|--editable)[ =](\S.*)", re.I)
_ADDRESS = re.compile(r"(?:git|hg|svn|bzr)\+\S+|\S+\.(?:whl|tar\.gz|zip)(?:#\S*)?|\.{1,2}(?:/\S*)?")
_PIP_LIST = re.compile(rf"{_NAME} \(?{_VERSION}(?:,? {_PATH}|\)| \S+ (?:wheel|sdist))?", re.A)
_CONDA_LIST = re.compile(
    rf"{_NAME} (?P<version>[\w.!+]*\d[\w.!+]*|custom) {_BUILD}(?: (?P<channel>\S+))?", re.A
)
_CONDA_SPEC = re.compile(
    rf"(?:(?P<channel>\S+)::)?{_NAME} ?"
    r"(?:(?P<equals>==?| ) ?(?P<version>[\w.!+*]+)(?:[= ](?P<build>[\w.+*]+))?"
    r"|(?P<bounds>[<>!~][<>=!~,| \w.*]*))?",
    re.A,
)


def is_python_build(build: str) -> bool:
    """Whether a conda package has Python code, as in `py37h7918eee_0` and `pyhd8ed1ab_0`."""
    return re.search(r"(?<![a-z])py(?:\d|h|_)", build) is not None


def requirement(line: str) -> Entry | None:
    """A line of `pip freeze`, or of a requirements file."""
    hashes = tuple(sha256 for sha256 in _HASH.findall(line) if sha256)
    line = _HASH.sub("", line)
    if pinned := _PINNED.fullmatch(line):
        return Entry(canonical(pinned["name"]), pinned["version"], hashes=hashes)
    if editable := _EDITABLE.fullmatch(line):
        return replace(_located(editable[1]), editable=True)
    if _ADDRESS.fullmatch(line):
        return _located(line)
    return _pep_508(line, hashes)


def pip_row(line: str) -> Entry | None:
    """A row of `pip list`."""
    row = _PIP_LIST.fullmatch(line)
    if not row:
        return None
    path = row["path"].removesuffix(")") if row["path"] else None
    if path and "-packages" in path:  # `pip list -v` gives every package's place
        path = None
    return Entry(canonical(row["name"]), row["version"], location=path, editable=bool(path))


def conda_row(line: str) -> Entry | None:
    """A row of `conda list`."""
    row = _CONDA_LIST.fullmatch(line)
    if not row:
        return None
    details = CondaDetails(name=row["name"].lower(), version=row["version"], build=row["build"])
    return from_conda(conda_details.with_channel(details, row["channel"] or ""))


def conda_spec(line: str) -> Entry | None:
    """`numpy=1.18.1=py37_0` as conda exports it, or `numpy=1.18` and `numpy<2` as people write."""
    spec = _CONDA_SPEC.fullmatch(line)
    if not spec:
        return None
    version = spec["version"]
    bounds = (spec["bounds"] or "").replace(" ", "")
    if version and "*" in version:
        stem = version.rstrip(".*")
        version = None
        bounds = f"=={stem}.*" if stem else ""
    elif version and spec["equals"] == "=" and not spec["build"]:
        bounds = f"=={version}.*"
    details = CondaDetails(
        name=spec["name"].lower(),
        version=version or "",
        build=spec["build"] or "",
        spec=spec["name"].lower() + line[spec.end("name") :],
    )
    entry = from_conda(conda_details.with_channel(details, spec["channel"] or ""))
    return replace(entry, bounds=bounds)


def conda_file(address: str) -> Entry | None:
    """`.../numpy-1.18.1-py37_0.conda`, or `defaults::numpy-1.18.1-py37_0`."""
    details = conda_details.of_file(address)
    return from_conda(details) if details else None


def from_conda(details: CondaDetails) -> Entry:
    """The entry for a package that conda lists. Two special builds mean that pip installed it."""
    name = canonical(details.name)
    version = details.version or None
    build = details.build.lower()
    if build in ("pypi_0", "dev_0"):
        location = "a folder that conda does not name" if build == "dev_0" else None
        return Entry(name, version, location=location, editable=bool(location))
    return Entry(name, version, is_conda=True, build=build, conda=details)


def _located(location: str) -> Entry:
    """The entry for a bare address or path, whose name has to be taken from it."""
    egg = re.search(r"[#&]egg=([\w.-]+)", location)
    last = re.split(r"[/\\]", location.partition("#")[0].rstrip("/\\"))[-1]
    stem = re.split(r"-\d|\.git\b|\.zip|\.tar|[@\[]", last)[0].strip(".")
    return Entry(canonical(egg[1] if egg else stem or "project"), location=redact(location))


def _pep_508(line: str, hashes: tuple[str, ...]) -> Entry | None:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        parsed = Requirement(line)
    except (InvalidRequirement, RecursionError):
        return None
    exact = [b.version for b in parsed.specifier if b.operator in ("==", "===")]
    version = next((version for version in exact if "*" not in version), None)
    return Entry(
        canonical(parsed.name),
        version,
        bounds="" if version else str(parsed.specifier),
        extras=tuple(sorted(parsed.extras)),
        marker=str(parsed.marker or ""),
        location=redact(parsed.url) if parsed.url else None,
        hashes=hashes,
    )
