"""From a listing to a lock, with a note of everything that was guessed or left behind."""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from envmatrix.errors import BadInput, BuildFailed, Impossible
from envmatrix.formats.listings.contents import Contents, interpret, release_of
from envmatrix.formats.listings.notes import Notes
from envmatrix.formats.listings.ranges import admits
from envmatrix.locking import releases
from envmatrix.locking.compile import CompileRequest, pip_compile
from envmatrix.locking.components import ComponentResolver
from envmatrix.locking.recovery import dating
from envmatrix.locking.recovery.candidates import Candidates, is_on_an_index
from envmatrix.locking.recovery.rejections import Rejections
from envmatrix.locking.resolution import Resolution
from envmatrix.model import versions
from envmatrix.model.address import Address
from envmatrix.model.listing import Entry, Listing
from envmatrix.model.lock import CudaGroup, LockedFile, ManagedLock, Source, python_version
from envmatrix.model.stack import Release, Stack
from envmatrix.sources.package_sources import PackageSources
from envmatrix.stacks import builds, catalogue, rules


class Recovery:
    def __init__(
        self,
        package_sources: PackageSources,
        components: ComponentResolver,
        stack: Stack,
        listing: Listing,
    ) -> None:
        """The `stack` may say what the listing leaves open: its Python, CUDA and date."""
        self._package_sources = package_sources
        self._components = components
        self._stack = stack
        self._listing = listing
        self._notes = Notes()

    def resolve(self) -> Resolution[ManagedLock]:
        stack, listing = self._stack, self._listing
        self._package_sources.progress.status(f"Looking up the packages of {stack.name}")
        contents = interpret(listing, stack.name, stack.python)
        release = self._release(contents)
        interpreter = self._interpreter(contents, release)
        python = python_version(interpreter)
        if not admits(listing.requires_python, python):
            self._notes.add(f"It was locked for Python {listing.requires_python}, not {python}.")
        contents = interpret(listing, stack.name, python)
        release = self._release(contents)
        gpu = self._cuda(contents, release, python)
        in_group = {file.name for file in gpu.files if not file.is_conda} if gpu else set()
        candidates = self._candidates(contents)
        with self._package_sources.interpreter(interpreter) as program:
            chosen = [e for c in candidates if (e := self._entry(c, python, program))]
            date = stack.date or listing.date or _date(candidates, release)
            template = CompileRequest(
                what=stack.name, python=python, interpreter=program, date=date
            )
            dated, chosen = self._resolve(template, release, chosen, in_group)
        self._account_for(dated, chosen, release)
        lock = ManagedLock(
            name=stack.name,
            framework=contents.summary.framework,
            version=release.version if release else None,
            python=python,
            interpreter=interpreter,
            packages=dated.result.files,
            sources=tuple(sorted(self._sources(contents))),
            gpu=gpu,
        )
        return Resolution(lock, (*contents.notes, *self._notes.lines()))

    def _release(self, contents: Contents) -> Release | None:
        name, entry = contents.summary.framework, contents.framework
        if not (name and entry):
            return None
        known, release = catalogue.framework(name), release_of(name, entry)
        if entry.version and not entry.bounds:
            version = versions.exact(builds.public(entry.version))
            if not release or release.version != version:
                with suppress(BadInput):
                    release = releases.look_up(self._package_sources, name, version, None)
        elif day := self._stack.date or self._listing.date:
            out = (r for r in known.releases if r.date and r.date <= day)
            release = next(
                (r for r in reversed([*out]) if admits(entry.bounds, r.version)), release
            )
        if not release or not release.pythons:
            raise BadInput(
                f"{self._stack.name} has {entry}, which the index lacks for Python 3.7 and later",
                "change that line to a release that exists",
            )
        build = builds.local(entry.version)
        if build and self._is_on_the_index(builds.of_release(release, build)):
            release = builds.of_release(release, build)
        if (entry.name, entry.version) != (release.distribution, release.version):
            self._notes.add(f"Its {entry} is taken as {release.distribution} {release.version}.")
        return release

    def _is_on_the_index(self, release: Release) -> bool:
        """Whether the index has this very build, and not only others with a local version."""
        files = self._package_sources.index.files(release.distribution)
        return any(str(file.version) == release.version for file in files)

    def _interpreter(self, contents: Contents, release: Release | None) -> tuple[LockedFile, ...]:
        if self._stack.python:
            settled = rules.settle(Stack(python=self._stack.python), release)
            return self._components.interpreter(settled.python)
        written = contents.summary.python
        known = [versions.series(python) for python in catalogue.pythons()]
        possible = release.pythons if release else known
        pythons = [p for p in contents.pythons if versions.series(p) in possible]
        if written and not pythons:
            minor = versions.numbers(written)[:2][-1]
            pythons = [min(possible, key=lambda python: abs(versions.numbers(python)[1] - minor))]
        pythons = pythons or [rules.preferred_python(possible)]
        if len(pythons) > 1:
            named = [(c, c.release) for c in self._candidates(contents) if c.release]
            full = {p: versions.newest(p, catalogue.pythons()) or p for p in pythons}
            pythons.sort(key=lambda p: sum(not c.form(version, full[p]) for c, version in named))
        series = versions.series(pythons[0])
        usual = versions.newest(series, catalogue.pythons()) or series
        try:
            files = self._components.interpreter(usual if pythons[0] == series else pythons[0])
        except Impossible:
            files = self._components.interpreter(usual)
        python = python_version(files)
        if not written:
            clue = "the wheels that its packages have"
            if self._listing.python == series:
                clue = "its text"
            elif self._listing.requires_python:
                clue = f"the range that it allows and {clue}"
            self._notes.add(
                f"Python {python} is a guess, from {clue}. To name another, use FILE,python=X.Y."
            )
        elif not versions.matches(written, python):
            why = "conda-forge does not have"
            if release and versions.series(written) not in possible:
                why = f"{release.distribution} {release.version} has no wheel for"
            self._notes.add(f"It has Python {python}, as {why} {written}.")
        return files

    def _cuda(self, contents: Contents, release: Release | None, python: str) -> CudaGroup | None:
        """As listed where that can work, and else as near as can."""
        stack, listed = self._stack, contents.summary
        wheels = {e.name: e.version for e in contents.packages if e.version}
        cudas = [stack.cuda] if stack.cuda else _loosening(listed.cuda)
        cudnns = [stack.cudnn] if stack.cudnn else _loosening(listed.cudnn)
        failure = None
        for cuda, cudnn in ((cuda, cudnn) for cuda in cudas for cudnn in cudnns):
            try:
                asked = Stack(python=python if release else "3.10", cuda=cuda, cudnn=cudnn)
                if not (parts := rules.settle(asked, release).gpu):
                    return None
                own = (cuda, cudnn) == (cudas[0], cudnns[0]) and not (stack.cuda or stack.cudnn)
                pairs = tuple((n, wheels.get(n, v) if own else v) for n, v in parts.wheels)
                group = self._components.cuda(replace(parts, wheels=pairs))
            except BadInput as error:
                failure = error
                continue
            for title, was, now in (
                ("CUDA", cudas[0], group.cuda),
                ("cuDNN", cudnns[0], group.cudnn),
            ):
                if not was and now:
                    self._notes.add(
                        "Not listed, so taken as the release was built", f"{title} {now}"
                    )
                elif was and not versions.matches(was, now):
                    self._notes.add(
                        "Replaced by what can be installed and loaded", f"{title} {was} by {now}"
                    )
            return group
        assert failure
        raise failure

    def _candidates(self, contents: Contents) -> list[Candidates]:
        index = self._package_sources.index
        entries = [entry for entry in contents.packages if is_on_an_index(entry)]
        index.fetch(entry.name for entry in entries)
        return [Candidates(entry, index.files(entry.name)) for entry in entries]

    def _entry(self, candidates: Candidates, python: str, program: Path) -> Entry | None:
        """A source archive is built now, so that one which cannot be does not fail every sync."""
        release, from_source = candidates.release, True
        if release and candidates.form(release, python) == "source":
            try:
                self._package_sources.progress.status(f"Building {candidates.entry.name} {release}")
                self._package_sources.wheel(candidates.source(release), program, python)
            except (BuildFailed, Impossible):
                from_source = False
        return candidates.choose(python, self._notes, from_source)

    def _resolve(
        self,
        template: CompileRequest,
        release: Release | None,
        chosen: list[Entry],
        in_group: set[str],
    ) -> tuple[dating.Dated, list[Entry]]:
        """The answer, and the entries that it is for once those that uv rejects are replaced."""
        rejections = Rejections(self._package_sources.index, template.python, chosen)
        is_exact = bool(release and self._is_on_the_index(release))
        while True:
            request = _question(release, is_exact, rejections.entries, in_group, template)
            request = replace(request, excludes=[*request.excludes, *rejections.left_out])
            try:
                dated = self._answer(request, release)
            except (Impossible, BuildFailed) as error:
                if not rejections.learn(error.message, release.distribution if release else None):
                    raise
            else:
                rejections.explain(self._notes)
                return dated, rejections.entries

    def _answer(self, request: CompileRequest, release: Release | None) -> dating.Dated:
        listing = self._listing
        if listing.is_installed and not any(entry.is_conda for entry in listing.entries):
            whole = replace(request, date=None, flags=["--no-deps"])  # it has no gaps
            return dating.Dated(pip_compile(self._package_sources, whole))
        return dating.resolve(
            self._package_sources, request, catalogue.ceilings(release) if release else {}
        )

    def _account_for(
        self, dated: dating.Dated, chosen: Sequence[Entry], release: Release | None
    ) -> None:
        if dated.late:
            self._notes.add(f"Taken past {dated.date}, as they do not resolve by then", *dated.late)
        entries = {entry.name: entry for entry in chosen}
        for file in dated.result.files:
            entry = entries.get(file.name)
            if entry and entry.version:
                if entry.hashes and file.sha256 not in entry.hashes:
                    self._notes.add("Taken in a file whose hash the listing does not have", entry)
            elif not (release and file.name == release.distribution):
                how = f"Filled in as of {dated.date}" if dated.date else "Filled in"
                if file.name in dated.newer:
                    how = "Filled in with later releases, for the sake of those"
                self._notes.add(how, f"{file.name} {file.version}")
        if any(entry.is_conda for entry in chosen):
            self._notes.add("conda's builds are replaced by PyPI's wheels of the same versions.")

    def _sources(self, contents: Contents) -> Iterator[Source]:
        for entry in contents.packages:
            if not entry.location or is_on_an_index(entry):
                continue
            if self._listing.is_installed:
                is_folder = Address.parse(entry.location).is_folder
                if is_folder and not entry.editable:
                    self._notes.add("Taken as editable, as their folders may change", entry.name)
                editable = entry.editable or is_folder
                yield Source(entry.name, entry.version or "", entry.location, editable)
            else:
                self._notes.add(
                    "Not fetched or run; add any that you trust with --with 'NAME @ URL' or -e DIR",
                    f"{entry.name} ({entry.location})",
                )


def _loosening(version: str | None) -> list[str | None]:
    return list(dict.fromkeys([version, version and versions.series(version), None]))


def _date(candidates: Sequence[Candidates], release: Release | None) -> datetime.date | None:
    """The environment is no older than its newest package."""
    dates = [c.date(c.release) for c in candidates if c.release and not c.entry.bounds]
    settled = catalogue.dependency_date(release)
    return max(filter(None, (*dates, settled)), default=None)


def _question(
    release: Release | None,
    is_exact: bool,
    chosen: Sequence[Entry],
    in_group: set[str],
    template: CompileRequest,
) -> CompileRequest:
    """What is listed overrides what packages require: real environments are not consistent.

    Three equals signs keep 2.3.1+cpu from passing for 2.3.1. Unless the release `is_exact`, it may.
    """

    def line(entry: Entry) -> str:
        extras = f"[{','.join(entry.extras)}]" if entry.extras else ""
        bounds = entry.bounds.partition("|")[0]
        return f"{entry.name}{extras}" + (f"==={entry.version}" if entry.version else bounds)

    exact = [entry for entry in chosen if entry.version]
    request = replace(
        template,
        requirements=[line(entry) for entry in chosen if entry.name not in in_group],
        overrides=[*map(line, exact)],
        undated=[entry.name for entry in exact],
    )
    if not release:
        return request
    drift = catalogue.listing_names().drift[release.framework]
    guards = [
        bound for bound, fixed in drift.items() if not versions.at_least(release.version, fixed)
    ]
    decided = {entry.name for entry in chosen if entry.version or entry.bounds}
    aliases = catalogue.framework(release.framework).aliases
    equals = "===" if is_exact else "=="
    return replace(
        request,
        requirements=[f"{release.distribution}{equals}{release.version}", *request.requirements],
        constraints=[
            g for g in (*guards, *release.constraints) if Requirement(g).name not in decided
        ],
        excludes=[alias for alias in aliases if alias != release.distribution],
        undated=[release.distribution, *request.undated],
    )
