"""What a listing's entries mean: its framework, Python and CUDA, and its packages on PyPI."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from envmatrix.formats.listings.conda_names import (
    framework_of,
    is_library,
    is_runtime_library,
    project_of,
)
from envmatrix.formats.listings.markers import holds
from envmatrix.formats.listings.notes import Notes
from envmatrix.formats.listings.ranges import admits
from envmatrix.model import versions
from envmatrix.model.listing import Entry, Listing
from envmatrix.model.stack import PREFIXES, Pairs, Release, StackSummary
from envmatrix.stacks import builds, catalogue, rules

_PYTHON_TAG = re.compile(r"(?:py|-cp)3(\d\d?)(?!\d)")
_CONDA_NAMES = {"cuda": ("cudatoolkit", "cuda-version"), "cudnn": ("cudnn",)}
_WHEEL_NAMES = {"cuda": rules.RUNTIME_WHEEL, "cudnn": rules.CUDNN_WHEEL}
_UNMAPPED = (
    "Left out, as no project on PyPI is known to be the same as these conda packages; "
    "add any that you know there with --with NAME==VERSION"
)


@dataclass(frozen=True, kw_only=True)
class Contents:
    """The contents of a listing are its entries, sorted by the part that each plays in a stack."""

    summary: StackSummary  # only what is written
    framework: Entry | None
    packages: tuple[Entry, ...]  # the others that PyPI may have, by its names
    pythons: tuple[str, ...]  # the likeliest first
    notes: tuple[str, ...]


def interpret(listing: Listing, label: str, python: str | None = None) -> Contents:
    """What a listing holds. `python` decides between entries that have conditions."""
    notes = Notes(listing.notes)
    python_entry = _python_entry(listing)
    pythons = _pythons(listing, python_entry)
    if not python_entry.version:
        pythons.sort(key=lambda python: not _framework_runs_on(listing, python))
    applying = _applying(listing.entries, python or pythons[0], notes)
    name, framework = _framework(applying, notes)
    release = release_of(name, framework) if name and framework else None
    if release and framework:
        release = builds.of_release(release, builds.local(framework.version))
    stated = dict(listing.components)
    cuda = _component("cuda", applying, release.cuda if release else None)
    cudnn = _component("cudnn", applying, release.cudnn if release else None)
    summary = StackSummary(
        name=label,
        framework=name,
        version=framework.version if framework else None,
        python=python_entry.version,
        cuda=cuda or stated.get("cuda"),
        cudnn=cudnn or stated.get("cudnn"),
        packages=_as_written(listing.entries, applying),
    )
    components = {"python", *_CONDA_NAMES["cuda"], *_CONDA_NAMES["cudnn"]}
    if name:
        components.update(entry.name for entry in applying if framework_of(entry.name) == name)
    others = [entry for entry in applying if entry.name not in components]
    packages = _one_each(_on_pypi(others, notes), notes)
    if not listing.keeps_conda and any(entry.is_conda for entry in listing.entries):
        notes.add("To keep conda's own packages and builds, add --conda.")
    return Contents(
        summary=summary,
        framework=framework,
        packages=tuple(packages),
        pythons=tuple(pythons),
        notes=notes.lines(),
    )


def entries_for(listing: Listing, python: str) -> list[Entry]:
    """The entries of a listing whose conditions hold on Linux with a Python."""
    return _applying(listing.entries, python, Notes())


def release_of(name: str, entry: Entry) -> Release | None:
    """The catalogue's release for an entry: that very one, or the newest in its range."""
    known = catalogue.framework(name)
    if entry.version and not entry.bounds:
        public = builds.public(entry.version)
        return known.matching(versions.exact(public)) or known.matching(versions.series(public))
    return next((r for r in reversed(known.releases) if admits(entry.bounds, r.version)), None)


def _python_entry(listing: Listing) -> Entry:
    """The Python that a listing has among its packages, or states, or leaves as the only choice."""
    listed = next((entry for entry in listing.entries if entry.name == "python"), Entry("python"))
    stated = dict(listing.components).get("python")
    if stated and not listed.version:
        return Entry("python", stated)
    bounds = listing.requires_python
    fitting = [python for usual in catalogue.pythons() if (python := _within(bounds, usual))]
    is_closed = bounds and not admits(bounds, "3.99") and not admits(bounds, "3.6.15")
    return Entry("python", fitting[0]) if is_closed and len(fitting) == 1 else listed


def _pythons(listing: Listing, written: Entry) -> list[str]:
    """The Pythons that a listing may be for. One that its builds or its text hint at is first."""
    if written.version and versions.numbers(written.version)[:2] >= (3, 0):
        return [written.version]
    tags = (_PYTHON_TAG.search(e.build or e.location or "") for e in listing.entries)
    hint = next((f"3.{tag[1]}" for tag in tags if tag), listing.python)
    bounds = written.bounds or listing.requires_python
    known = sorted(catalogue.pythons(), key=lambda python: versions.series(python) != hint)
    candidates = [_within(bounds, python) for python in known]
    fitting = [python for python in candidates if python]
    return fitting or [versions.series(known[0])]


def _within(bounds: str, usual: str) -> str | None:
    """A Python's series if the range admits its usual patch, else the newest patch that it does."""
    series = versions.series(usual)
    if admits(bounds, usual):
        return series
    earlier = (f"{series}.{patch}" for patch in reversed(range(versions.numbers(usual)[2])))
    return next((python for python in earlier if admits(bounds, python)), None)


def _framework_runs_on(listing: Listing, python: str) -> bool:
    """Whether the framework has a wheel for a Python. Markers may give each its own release."""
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
    """The entries whose markers hold on Linux with this Python."""
    markers = {entry.marker for entry in entries if entry.marker}
    failing = {marker for marker in markers if not holds(marker, python)}
    applying = [entry for entry in entries if entry.marker not in failing]
    packages = {(entry.is_conda, entry.name) for entry in applying}
    for entry in entries:
        if (entry.is_conda, entry.name) not in packages:
            notes.add("Left out, as their conditions do not hold here", entry)
    return applying


def _framework(entries: Sequence[Entry], notes: Notes) -> tuple[str | None, Entry | None]:
    """The framework's name in the catalogue, and the entry that gives its release."""
    for name in PREFIXES:
        found = [entry for entry in entries if framework_of(entry.name) == name]
        if not found:
            continue
        chosen = max(reversed(found), key=_framework_rank)
        for entry in found:
            if entry.version not in (None, chosen.version):
                notes.add(f"{chosen} is taken as the framework, and not", entry)
        return name, chosen
    return None, None


def _framework_rank(entry: Entry) -> tuple[bool, ...]:
    """Among a framework's names, the highest in rank is the likeliest to be what was imported."""
    is_gpu_wheel = entry.name.endswith("-gpu") and not entry.is_conda
    # From 2.12, tensorflow-gpu is an empty stub.
    is_stub = is_gpu_wheel and versions.numbers(entry.version or "") >= (2, 12)
    has_the_code = entry.name.endswith("-base") or is_gpu_wheel
    return (
        not is_stub,
        bool(entry.version),
        not entry.is_conda,  # pip installs over conda
        "nightly" not in entry.name,
        has_the_code,
    )


def _component(component: str, entries: Sequence[Entry], built_against: str | None) -> str | None:
    """CUDA's or cuDNN's version. Of several, the framework loads that of its own major."""
    listed = [entry for entry in entries if _WHEEL_NAMES[component].fullmatch(entry.name)]
    for name in _CONDA_NAMES[component]:
        listed += [entry for entry in entries if entry.name == name]
    found = [entry.version for entry in listed if entry.version]
    major = (built_against or "").partition(".")[0]
    fitting = [version for version in found if versions.matches(major, version)]
    if fitting:
        return fitting[0]
    # One of another major may be there only for PyTorch.
    has_torch = any(entry.name in ("torch", "pytorch") for entry in entries)
    return found[0] if found and not has_torch else None


def _on_pypi(entries: Iterable[Entry], notes: Notes) -> list[Entry]:
    """The entries that stand for projects on PyPI, under the names of those projects."""
    known = catalogue.listing_names()
    found = []
    conda_only = []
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
        name = re.sub("^-", "_", entry.name)  # as conda spells `_openmp_mutex`
        if is_library(entry) and is_runtime_library(entry):
            notes.add("Left out, as Python and the wheels bring their own libraries", name)
        elif is_library(entry):
            notes.add("Left out, as they are programs or libraries that only conda has", name)
        else:
            notes.add(_UNMAPPED, replace(entry, name=name))
    return found


def _one_each(entries: Iterable[Entry], notes: Notes) -> list[Entry]:
    """One entry for each name."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.name].append(entry)
    chosen = []
    for group in groups.values():
        # What pip installed lies over conda's, and a later line over an earlier one.
        best = max(reversed(group), key=lambda entry: (bool(entry.version), not entry.is_conda))
        chosen.append(best)
        for entry in group:
            if entry.version not in (None, best.version):
                notes.add("Listed twice", f"{best} is taken and not {entry.version}")
    return chosen
