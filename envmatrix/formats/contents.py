"""What a listing's entries mean: its framework, Python and CUDA, and its packages on PyPI."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from envmatrix.formats.entries import is_python_build
from envmatrix.matrix import catalogue, rules
from envmatrix.model import versions
from envmatrix.model.listing import Entry, Listing
from envmatrix.model.stack import PREFIXES, Release, StackSummary

_PYTHON_TAG = re.compile(r"(?:py|-cp)3(\d\d?)(?!\d)")
_CUDA = {"cuda": ("cudatoolkit", "cuda-version"), "cudnn": ("cudnn",)}


class Notes:
    """Remarks on packages, with those of one kind gathered into one sentence."""

    def __init__(self, said: Iterable[str] = ()) -> None:
        self._items: dict[str, dict[str, None]] = {text: {} for text in said}

    def add(self, text: str, *items: object) -> None:
        self._items.setdefault(text, {}).update(dict.fromkeys(map(str, items)))

    def lines(self) -> tuple[str, ...]:
        return tuple(f"{k}: {', '.join(v)}." if v else k for k, v in self._items.items())


@dataclass(frozen=True)
class Contents:
    summary: StackSummary  # only what is written
    framework: Entry | None
    packages: tuple[Entry, ...]  # the others that PyPI may have, by its names
    pythons: tuple[str, ...]  # the likeliest first
    notes: tuple[str, ...]


def interpret(listing: Listing, label: str, python: str | None = None) -> Contents:
    """`python` decides between entries that have conditions."""
    notes = Notes(listing.notes)
    written = next((e for e in listing.entries if e.name == "python"), Entry("python"))
    pythons = _pythons(listing, written)
    applying = _applying(listing.entries, python or pythons[0], notes)
    name, framework = _framework(applying, notes)
    release = release_of(name, framework) if name and framework else None
    if release and not written.version:
        pythons.sort(key=lambda python: versions.series(python) not in release.pythons)
    has_torch = any(entry.name in ("torch", "pytorch") for entry in applying)
    by_name = {e.name: e for e in listing.entries} | {
        e.name: e for e in _one_each(applying, Notes())
    }
    summary = StackSummary(
        label,
        name,
        framework.version if framework else None,
        written.version,
        _component("cuda", rules.RUNTIME_WHEEL, applying, release, has_torch),
        _component("cudnn", rules.CUDNN_WHEEL, applying, release, has_torch),
        packages=tuple(sorted((e.name, e.version or "") for e in by_name.values())),
    )
    own = {"python", *_CUDA["cuda"], *_CUDA["cudnn"], *(_aliases(name) if name else ())}
    packages = _one_each(_on_pypi((e for e in applying if e.name not in own), notes), notes)
    return Contents(summary, framework, tuple(packages), tuple(pythons), notes.lines())


def release_of(name: str, entry: Entry) -> Release | None:
    """The catalogue's release for an entry: that very one, or the newest in its range."""
    known = catalogue.framework(name)
    if entry.version and not entry.bounds:
        public = entry.version.partition("+")[0]
        return known.matching(versions.exact(public)) or known.matching(versions.series(public))
    return next((r for r in reversed(known.releases) if admits(entry.bounds, r.version)), None)


def admits(bounds: str, version: str) -> bool:
    """A range that cannot be read admits anything."""
    with suppress(InvalidSpecifier):
        return any(SpecifierSet(part).contains(version) for part in bounds.split("|"))
    return True


def _pythons(listing: Listing, written: Entry) -> list[str]:
    if written.version and versions.numbers(written.version)[:2] >= (3, 0):
        return [written.version]
    tags = (_PYTHON_TAG.search(e.build or e.location or "") for e in listing.entries)
    hint = next((f"3.{tag[1]}" for tag in tags if tag), listing.python)
    bounds = written.bounds or listing.requires_python
    known = sorted(catalogue.pythons(), key=lambda python: versions.series(python) != hint)
    fitting = [versions.series(python) for python in known if admits(bounds, python)]
    return fitting or [versions.series(known[0])]


def _applying(entries: Sequence[Entry], python: str, notes: Notes) -> list[Entry]:
    markers = {entry.marker for entry in entries} - {""}
    false = {marker for marker in markers if not _holds(marker, python)}
    applying = [entry for entry in entries if entry.marker not in false]
    names = {entry.name for entry in applying}
    for entry in entries:
        if entry.name not in names:
            notes.add("Left out, as their conditions do not hold here", entry)
    return applying


def _holds(marker: str, python: str) -> bool:
    from packaging.markers import Marker

    linux = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"}
    full = versions.newest(python, catalogue.pythons()) or python
    here = {"python_version": versions.series(python), "python_full_version": full}
    with suppress(ValueError, KeyError, RecursionError):
        return Marker(marker).evaluate(linux | here | {"platform_machine": "x86_64"})
    return True


def _aliases(framework: str) -> tuple[str, ...]:
    return catalogue.framework(framework).aliases + catalogue.listings().frameworks[framework]


def _framework(entries: Sequence[Entry], notes: Notes) -> tuple[str | None, Entry | None]:
    def rank(entry: Entry) -> tuple[bool, bool, bool, bool, bool]:
        # pip installs over conda. From 2.12, tensorflow-gpu is an empty stub.
        is_gpu = entry.name.endswith("-gpu") and not entry.is_conda
        is_stub = is_gpu and versions.numbers(entry.version or "") >= (2, 12)
        is_code = entry.name.endswith("-base") or is_gpu
        return (
            not is_stub,
            bool(entry.version),
            not entry.is_conda,
            "nightly" not in entry.name,
            is_code,
        )

    for name in PREFIXES:
        aliases = _aliases(name)
        if found := [entry for entry in entries if entry.name in aliases]:
            chosen = max(reversed(found), key=rank)
            for entry in found:
                if entry.version not in (None, chosen.version):
                    notes.add(f"{chosen} is taken as the framework, and not", entry)
            return name, chosen
    return None, None


def _component(
    key: str,
    wheel: re.Pattern[str],
    entries: Sequence[Entry],
    release: Release | None,
    has_torch: bool,
) -> str | None:
    """CUDA's or cuDNN's version. Of several, the framework loads that of its own major."""
    listed = [e.version for e in entries if wheel.fullmatch(e.name)]
    listed += [e.version for name in _CUDA[key] for e in entries if e.name == name]
    found, built = list(filter(None, listed)), getattr(release, key, None)
    fitting = [v for v in found if not built or versions.matches(built.partition(".")[0], v)]
    return next(iter(fitting if has_torch else fitting or found), None)


def _on_pypi(entries: Iterable[Entry], notes: Notes) -> list[Entry]:
    known, found, native = catalogue.listings(), [], []
    for entry in entries:
        name = known.renamed.get(entry.name) if entry.is_conda else None
        if known.other_platforms.fullmatch(entry.name):
            notes.add("Left out, as they are for Windows or macOS", entry.name)
        elif known.tools.fullmatch(entry.name):
            notes.add("Left out, as they serve only the installer", entry.name)
        elif entry.is_conda and not name and _is_native(entry):
            native.append(entry.name)
        else:
            if name:
                notes.add("Taken under their names on PyPI", f"{entry.name} as {name}")
            found.append(replace(entry, name=name or entry.name))
    # conda has typing-extensions, which is empty, beside typing_extensions.
    kept = {entry.name for entry in found}
    if shown := [re.sub("^-", "_", name) for name in native if name not in kept]:
        notes.add("Left out, as Python and the wheels bring their own libraries", *shown)
    return found


def _is_native(entry: Entry) -> bool:
    known = catalogue.listings()
    if is_python_build(entry.build):
        return False
    if entry.build.startswith("h"):  # the hash of a compiled package, with no Python before it
        return True
    return bool(known.native.fullmatch(entry.name)) and entry.name not in known.not_native


def _one_each(entries: Iterable[Entry], notes: Notes) -> list[Entry]:
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.name].append(entry)
    chosen = []
    for group in groups.values():
        # What pip installed lies over conda's, and a later line over an earlier one.
        chosen.append(best := max(reversed(group), key=lambda e: (bool(e.version), not e.is_conda)))
        for entry in group:
            if entry.version not in (None, best.version):
                notes.add("Listed twice", f"{best} is taken and not {entry.version}")
    return chosen
