"""What a listing's entries mean: its framework, Python and CUDA, and its packages on PyPI."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from envmatrix.formats.listings.conda_names import is_library, project_of
from envmatrix.model import versions
from envmatrix.model.listing import Entry, Listing
from envmatrix.model.stack import PREFIXES, Pairs, Release, StackSummary
from envmatrix.stacks import builds, catalogue, rules

_PYTHON_TAG = re.compile(r"(?:py|-cp)3(\d\d?)(?!\d)")
_CUDA = {"cuda": ("cudatoolkit", "cuda-version"), "cudnn": ("cudnn",)}
_UNMAPPED = (
    "Left out, as no project on PyPI is known to be the same as these conda packages; "
    "add any that you know there with --with NAME==VERSION"
)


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
    if not written.version:
        pythons.sort(key=lambda python: not _framework_runs_on(listing, python))
    applying = _applying(listing.entries, python or pythons[0], notes)
    name, framework = _framework(applying, notes)
    release = release_of(name, framework) if name and framework else None
    has_torch = any(entry.name in ("torch", "pytorch") for entry in applying)
    summary = StackSummary(
        label,
        name,
        framework.version if framework else None,
        written.version,
        _component("cuda", rules.RUNTIME_WHEEL, applying, release, has_torch),
        _component("cudnn", rules.CUDNN_WHEEL, applying, release, has_torch),
        packages=_as_written(listing.entries, applying),
    )
    own = {"python", *_CUDA["cuda"], *_CUDA["cudnn"], *(_aliases(name) if name else ())}
    packages = _one_each(_on_pypi((e for e in applying if e.name not in own), notes), notes)
    return Contents(summary, framework, tuple(packages), tuple(pythons), notes.lines())


def release_of(name: str, entry: Entry) -> Release | None:
    """The catalogue's release for an entry: that very one, or the newest in its range."""
    known = catalogue.framework(name)
    if entry.version and not entry.bounds:
        public = builds.public(entry.version)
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
    fitting = [found for python in known if (found := _within(bounds, python))]
    return fitting or [versions.series(known[0])]


def _within(bounds: str, usual: str) -> str | None:
    """A Python's series if the range admits its usual patch, else the newest patch that it does."""
    series = versions.series(usual)
    if admits(bounds, usual):
        return series
    earlier = (f"{series}.{patch}" for patch in reversed(range(versions.numbers(usual)[2])))
    return next((python for python in earlier if admits(bounds, python)), None)


def _framework_runs_on(listing: Listing, python: str) -> bool:
    """Markers may give each Python another release of the framework."""
    name, entry = _framework(_applying(listing.entries, python, Notes()), Notes())
    release = release_of(name, entry) if name and entry else None
    return release is not None and versions.series(python) in release.pythons


def _as_written(entries: Sequence[Entry], applying: Sequence[Entry]) -> Pairs:
    """Each name with its version. conda's `tzdata` is `conda::tzdata` beside PyPI's."""
    on_pypi = {entry.name for entry in entries if not entry.is_conda}

    def told_apart(entry: Entry) -> Entry:
        is_namesake = entry.name in on_pypi and project_of(entry) != entry.name
        return replace(entry, name=f"conda::{entry.name}") if is_namesake else entry

    # Of two entries with one name, the later is shown.
    shown = [*map(told_apart, entries), *_one_each(map(told_apart, applying), Notes())]
    return tuple(sorted({entry.name: entry.version or "" for entry in shown}.items()))


def _applying(entries: Sequence[Entry], python: str, notes: Notes) -> list[Entry]:
    markers = {entry.marker for entry in entries} - {""}
    false = {marker for marker in markers if not _holds(marker, python)}
    applying = [entry for entry in entries if entry.marker not in false]
    packages = {(entry.is_conda, entry.name) for entry in applying}
    for entry in entries:
        if (entry.is_conda, entry.name) not in packages:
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
    return catalogue.framework(framework).aliases + catalogue.listing_names().frameworks[framework]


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
    """The entries that stand for projects on PyPI, under the names of those projects."""
    known, found, conda_only = catalogue.listing_names(), [], []
    for entry in entries:
        if known.other_platforms.fullmatch(entry.name):
            notes.add("Left out, as they are for Windows or macOS", entry.name)
        elif known.tools.fullmatch(entry.name):
            notes.add("Left out, as they serve only the installer", entry.name)
        elif project := project_of(entry):
            if project != entry.name:
                notes.add("Taken under their names on PyPI", f"{entry.name} as {project}")
            found.append(replace(entry, name=project))
        else:
            conda_only.append(entry)
    kept = {entry.name for entry in found}
    for entry in conda_only:
        if project_of(replace(entry, project=None)) in kept:
            continue  # an empty package that pulls in the real one, as matplotlib does
        name = re.sub("^-", "_", entry.name)
        if is_library(entry):
            notes.add("Left out, as Python and the wheels bring their own libraries", name)
        else:
            notes.add(_UNMAPPED, replace(entry, name=name))
    return found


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
