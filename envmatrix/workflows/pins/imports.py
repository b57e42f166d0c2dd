"""Saying what a listing holds, without the network, and making a pin of it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from envmatrix.errors import BadInput
from envmatrix.formats.listings import history
from envmatrix.formats.listings.conda_names import conda_builds
from envmatrix.formats.listings.contents import Contents, interpret, release_of
from envmatrix.locking import origins
from envmatrix.model.listing import History, Imported, Listing
from envmatrix.model.pin import DEFAULT_PIN, Pin
from envmatrix.model.progress import Progress
from envmatrix.model.stack import Existing, Stack
from envmatrix.options import ImportOptions
from envmatrix.stacks import catalogue, names
from envmatrix.stacks.text_files import MAX_LISTING_BYTES, read_text
from envmatrix.workflows.setup.stacks import StackReader

_MOST_REVISIONS = 1000


def import_listing(options: ImportOptions, progress: Progress) -> Imported:
    name = "/dev/stdin" if options.file == "-" else options.file
    stack = StackReader(options, progress).named(name)
    imported = _described(stack)
    if not (options.output or options.strict):
        return imported
    from envmatrix.workflows.pins import strict
    from envmatrix.workflows.pins.pin import pin_stack
    from envmatrix.workflows.setup.toolchain import Toolchain

    toolchain = Toolchain.of(options, progress)
    if options.strict:
        file = options.output or Path(DEFAULT_PIN)
        strict.check_all_kept(toolchain.resolver, stack, file, progress)
    if not options.output:
        return imported
    return replace(imported, pinned=pin_stack(toolchain, stack, options.output))


def _described(stack: Stack) -> Imported:
    found = _read(stack)
    if isinstance(found, Pin):
        summary = found.lock.summary
        return Imported(
            stack=summary,
            shape="pin",
            entries=len(summary.packages),
            likely=summary,
            date=None,
            notes=(),
        )
    contents = interpret(found, stack.name, stack.python)
    written = contents.summary
    notes = contents.notes
    if found.keeps_conda:  # what would become of them as wheels is then beside the point
        written = replace(written, conda_packages=conda_builds(found.entries))
        wheels = tuple(entry for entry in found.entries if not entry.is_conda)
        notes = interpret(replace(found, entries=wheels), stack.name, stack.python).notes
    release = None
    if written.framework and contents.framework:
        release = release_of(written.framework, contents.framework)
    if release and found.keeps_conda and contents.framework and contents.framework.is_conda:
        release = replace(release, cuda=None, cudnn=None)  # those are of PyPI's build
    likely = replace(
        written,
        version=written.version or (release.version if release else None),
        python=written.python or contents.pythons[0],
        cuda=written.cuda or (release.cuda if release else None),
        cudnn=written.cudnn or (release.cudnn if release else None),
    )
    return Imported(
        stack=written,
        shape=found.shape,
        entries=len(found.entries),
        likely=likely,
        date=found.date or catalogue.dependency_date(release),
        notes=(*notes, *_addresses(found, contents)),
    )


def revisions(place: str) -> History:
    found = history.revisions(read_text(Path(names.history_of(place)), MAX_LISTING_BYTES))
    if not found:
        raise BadInput(f"{place} has no revisions", "name a conda environment's folder")
    if len(found) > _MOST_REVISIONS:
        raise BadInput(f"{place} is over the limit of {_MOST_REVISIONS} revisions")
    stacks = tuple(
        interpret(Listing("conda-history", tuple(state)), f"{place}@rev{number}").summary
        for number, state in enumerate(history.states(found))
    )
    return History(place, tuple(found), stacks, (history.NO_PIP,))


def _read(stack: Stack) -> Pin | Listing:
    if not (stack.saved or isinstance(stack.existing, Existing)):
        raise BadInput(
            f"{stack.name} is not a file or a folder",
            f"to pin it, use `envmatrix pin {stack.name}`",
        )
    return origins.described(stack)


def _addresses(listing: Listing, contents: Contents) -> list[str]:
    located = [entry.name for entry in contents.packages if entry.location]
    if not located or listing.is_installed:
        return []
    return [f"Given by an address or a path, which is never followed: {', '.join(located)}."]
