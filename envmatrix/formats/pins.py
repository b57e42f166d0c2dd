"""The pin file. It is TOML, in one order, with nothing in it that belongs to one machine."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomli

from envmatrix.errors import BadInput
from envmatrix.model.address import Address
from envmatrix.model.image import REFERENCE
from envmatrix.model.lock import (
    CudaGroup,
    FileKind,
    ImageLock,
    LockedFile,
    ManagedLock,
    PortableLock,
    Source,
)
from envmatrix.model.pin import Baseline, Pin
from envmatrix.model.stack import PREFIXES, ForeignImage
from envmatrix.stacks import rules
from envmatrix.stacks.text_files import MAX_LISTING_BYTES, read_text
from envmatrix.store import codec

FORMAT = 1

_HEAD = "# An envmatrix pin. `envmatrix sync` rebuilds this environment exactly.\n"
_SIGNS = re.compile(r"\A\s*# An envmatrix|^\s*(?:\[python_files\.|format\s*=\s*\d)", re.M | re.I)
_RESTORE = "restore it from version control, or pin again"

# What a pin holds ends up in file names and in requirements, so each value has one shape.
_NAME = r"[a-z0-9_][a-z0-9_.-]*"
_VERSION = r"[0-9][\w.!+-]{0,199}"
_FILE = r"(?:(?:linux-64|noarch)/)?\w[\w.!+-]*"
_SHA256 = r"[0-9a-f]{64}"
_DIGEST = rf"(?:{REFERENCE.pattern}@)?sha256:{_SHA256}"
_VARIABLE = r"[A-Za-z_]\w*"


# These classes are the format: their fields are its keys, and the schema is made from them.
@dataclass(frozen=True)
class _FileTable:
    version: str
    file: str
    sha256: str
    size: int = 0


@dataclass(frozen=True)
class _SourceTable:
    version: str = ""
    url: str | None = None
    path: str | None = None  # from the pin's folder
    vcs: str | None = None
    commit: str | None = None
    subdirectory: str | None = None
    sha256: str | None = None
    editable: bool = False


@dataclass(frozen=True)
class _ImageTable:
    reference: str
    packages: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A pin holds the exact files of an environment, and the evidence that it was good."""

    format: int
    framework: str | None = None
    version: str | None = None
    python: str
    cuda: str | None = None
    cudnn: str | None = None
    minimum_driver: str | None = None
    driver: str | None = None
    env_from_host: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    evidence: Baseline | None = None
    pushed: dict[str, str] = field(default_factory=dict)
    image: _ImageTable | None = None
    sources: dict[str, _SourceTable] = field(default_factory=dict)
    packages: dict[str, _FileTable] = field(default_factory=dict)
    cuda_files: dict[str, _FileTable] = field(default_factory=dict)
    python_files: dict[str, _FileTable] = field(default_factory=dict)


def is_pin(text: str) -> bool:
    """Whether a text was meant to be a pin, however damaged it is."""
    return _SIGNS.search(text) is not None


def relative(path: Path, folder: Path) -> str | None:
    """The path from a pin's folder to a part of its project, or None if it lies outside."""
    route = Path(os.path.relpath(path.resolve(), folder.resolve()))
    climbs = route.parts.count("..")
    if climbs == len(route.parts) or not climbs:
        return str(route)
    shared = Path(os.path.commonpath([path.resolve(), folder.resolve()]))
    is_neighbour = climbs == 1 and len(shared.parts) > 1
    return str(route) if is_neighbour or (shared / ".git").exists() else None


def dumps(pin: Pin, folder: Path) -> str:
    """The text of a pin that is to lie in `folder`."""
    import tomli_w

    lock = pin.lock
    gpu = lock.gpu
    layout = Layout(
        format=FORMAT,
        framework=lock.framework,
        version=lock.version,
        python=lock.python,
        cuda=gpu.cuda if gpu else None,
        cudnn=gpu.cudnn if gpu else None,
        minimum_driver=gpu.minimum_driver if gpu else None,
        driver=lock.driver,
        env_from_host=tuple(sorted(pin.from_host)),
        env=dict(sorted(lock.variables)),
        evidence=pin.baseline,
        pushed=dict(lock.pushed),
        sources={source.name: _source_table(source, folder) for source in sorted(lock.sources)},
        packages=_file_tables(lock.packages),
        cuda_files=_file_tables(lock.cuda_files("gpu")),
    )
    if isinstance(lock, ImageLock):
        layout = replace(layout, image=_ImageTable(lock.image.reference, dict(lock.installed)))
    else:
        layout = replace(layout, python_files=_file_tables(lock.interpreter))
    document = dataclasses.asdict(layout, dict_factory=_without_blanks)
    # TOML that is cut off at the end of a line is still TOML. The last table tells.
    return _HEAD + tomli_w.dumps(document | {"end": {}})


def read(path: Path) -> Pin:
    return loads(read_text(path, MAX_LISTING_BYTES), str(path), path.absolute().parent)


def loads(text: str, label: str, folder: Path) -> Pin:
    """`label` names the pin in messages, and its paths start from `folder`."""
    if not is_pin(text):
        raise BadInput(
            f"{label} is {'not a pin' if text.strip() else 'empty'}",
            f"if it lists packages, make a pin of it with `envmatrix import {label} -o PIN`",
        )
    # This comes before parsing, since a later format may not be TOML.
    number = re.search(r"^\s*format\s*=\s*(\d{1,9})", text, re.M)
    if number and int(number[1]) > FORMAT:
        raise BadInput(
            f"{label} is a pin of format {number[1]}, and this envmatrix reads up to {FORMAT}",
            "upgrade envmatrix",
        )
    if re.search(r"^<{7} ", text, re.M):
        raise BadInput(f"{label} has a merge conflict", "keep one side, then run `pin --update`")
    if not re.search(r"^\s*\[end\]", text, re.M):
        raise BadInput(f"{label} is cut short: its last line, [end], is missing", _RESTORE)
    try:
        layout = codec.restore(Layout, tomli.loads(text))
        for what, pattern, value in _shapes(layout):
            if value is not None and not re.fullmatch(pattern, value, re.A):
                raise ValueError(f"{value[:80]!r} cannot be {what}")
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{label} is damaged: {error}", _RESTORE) from None
    return _pin(layout, label, folder)


def _without_blanks(items: list[tuple[str, Any]]) -> dict[str, Any]:
    return {k: v for k, v in items if v is not False and v not in (None, "", (), {})}


def _file_tables(files: Iterable[LockedFile]) -> dict[str, _FileTable]:
    return {f.name: _FileTable(f.version, f.filename, f.sha256, f.size) for f in sorted(files)}


def _source_table(source: Source, folder: Path) -> _SourceTable:
    address = Address.parse(source.location)
    path = relative(address.path, folder) if address.path else None
    if address.path and not path:
        raise BadInput(
            f"{source.name} is in {address.path}, outside the pin's project",
            "write the pin into that project with -o, or install the package from git",
        )
    return _SourceTable(
        version=source.version,
        url=None if path else address.url,
        path=path,
        vcs=address.vcs,
        commit=address.commit,
        subdirectory=address.subdirectory,
        sha256=address.sha256,
        editable=source.editable,
    )


def _shapes(layout: Layout) -> Iterator[tuple[str, str, str | None]]:
    """For each value: what it is, the pattern that it must match, and the value if there is one."""
    yield "the format", str(FORMAT), str(layout.format)
    yield "the framework", "|".join(PREFIXES), layout.framework
    yield "a Python", r"3\.\d+\.\d+", layout.python
    if interpreter := layout.python_files.get("python"):
        yield "the Python of these files", re.escape(layout.python), interpreter.version
    elif not layout.image:
        raise ValueError("python_files is missing, or has no python")
    for reference in layout.pushed.values():
        yield "an image's digest", _DIGEST, reference
    if layout.image:
        yield "an image's digest", _DIGEST, layout.image.reference
    for version in (
        layout.version,
        layout.cuda,
        layout.cudnn,
        layout.minimum_driver,
        layout.driver,
    ):
        yield "a version", _VERSION, version
    for name in (*layout.env, *layout.env_from_host):
        yield "a variable's name", _VARIABLE, name
        yield f"the value of {name}", r"[^\0]*", layout.env.get(name)
    for table in (layout.packages, layout.cuda_files, layout.python_files):
        for name, file in table.items():
            yield "a package's name", _NAME, name
            yield f"the version of {name}", _VERSION, file.version
            yield f"the file of {name}", _FILE, file.file
            yield f"the SHA-256 hash of {name}", _SHA256, file.sha256
    for name, file in layout.packages.items():
        yield f"the wheel or source archive of {name}", r"[^/]+", file.file
    for file in layout.python_files.values():
        yield "a conda package's file", r".+/.+-.+-.+", file.file
    for name, source in layout.sources.items():
        yield "a package's name", _NAME, name
        yield f"the path of {name}", r"[^/\0][^\0]*", source.path
        if not source.path:
            yield f"the address of {name}", r"[a-z]+://[!-~]+", source.url or ""
        if source.vcs:
            yield f"the commit of {name}", r"\w+", source.commit or ""
        yield f"the version control of {name}", "git|hg|svn|bzr", source.vcs
        yield f"the subdirectory of {name}", r"[\w./-]+", source.subdirectory
        yield f"the SHA-256 hash of {name}", _SHA256, source.sha256
    if evidence := layout.evidence:
        is_sound = all(0 < gain.low <= gain.speedup <= gain.high for gain in evidence.results)
        if not (is_sound and evidence.results):
            raise ValueError("its evidence has no speed-ups, or one outside its own interval")


def _pin(layout: Layout, label: str, folder: Path) -> Pin:
    sources = (_source(name, table, folder) for name, table in layout.sources.items())
    gpu = None
    if layout.cuda:
        gpu = CudaGroup(
            layout.cuda, layout.cudnn or "", _files(layout.cuda_files), layout.minimum_driver
        )
    variables = tuple(sorted(layout.env.items()))
    common: dict[str, Any] = {
        "name": label,
        "framework": layout.framework,
        "version": layout.version,
        "python": layout.python,
        "packages": _files(layout.packages),
        "sources": tuple(sorted(sources)),
        "gpu": gpu,
        "driver": layout.driver,
        "variables": variables,
        "kept_variables": variables,
        "pushed": tuple(sorted(layout.pushed.items())),
    }
    lock: PortableLock
    if layout.image:
        image = ForeignImage(label, layout.image.reference)
        installed = tuple(sorted(layout.image.packages.items()))
        lock = ImageLock(**common, image=image, installed=installed)
    else:
        lock = ManagedLock(**common, interpreter=_files(layout.python_files))
    return Pin(rules.as_built(lock), layout.evidence, layout.env_from_host)


def _source(name: str, table: _SourceTable, folder: Path) -> Source:
    address = Address(
        (folder / table.path).resolve().as_uri() if table.path else str(table.url),
        vcs=table.vcs,
        commit=table.commit,
        subdirectory=table.subdirectory,
        sha256=table.sha256,
    )
    return Source(name, table.version, str(address), editable=table.editable)


def _files(tables: dict[str, _FileTable]) -> tuple[LockedFile, ...]:
    return tuple(
        LockedFile(
            name=name,
            version=table.version,
            kind=_kind(table.file),
            filename=table.file,
            sha256=table.sha256,
            size=table.size,
        )
        for name, table in sorted(tables.items())
    )


def _kind(filename: str) -> FileKind:
    if "/" in filename:
        return "conda"
    return "wheel" if filename.endswith(".whl") else "sdist"
