"""Which CUDA and cuDNN a listing means."""

from __future__ import annotations

from dataclasses import replace
from itertools import product

from envmatrix.errors import BadInput
from envmatrix.formats.listings.contents import Contents
from envmatrix.formats.listings.notes import Notes
from envmatrix.locking.components import ComponentResolver
from envmatrix.model import versions
from envmatrix.model.lock import CudaGroup
from envmatrix.model.stack import Release, Stack
from envmatrix.stacks import rules


def choose_cuda(
    components: ComponentResolver,
    stack: Stack,
    contents: Contents,
    release: Release | None,
    *,
    python: str,
    notes: Notes,
) -> CudaGroup | None:
    """The stack's if it names one. Else the listing's if that can work, or the nearest that can."""
    cudas = [stack.cuda] if stack.cuda else _ever_looser(contents.summary.cuda)
    cudnns = [stack.cudnn] if stack.cudnn else _ever_looser(contents.summary.cudnn)
    listed = {entry.name: entry.version for entry in contents.packages if entry.version}
    failures = []
    for cuda, cudnn in product(cudas, cudnns):
        asked = Stack(python=python if release else "3.10", cuda=cuda, cudnn=cudnn)
        is_as_listed = (cuda, cudnn) == (cudas[0], cudnns[0]) and not (stack.cuda or stack.cudnn)
        try:
            parts = rules.settle(asked, release).gpu
            if not parts:
                return None
            if is_as_listed:
                wheels = tuple((name, listed.get(name, usual)) for name, usual in parts.wheels)
                parts = replace(parts, wheels=wheels)
            group = components.cuda(parts)
        except BadInput as error:
            failures.append(error)
        else:
            _note_change(notes, "CUDA", cudas[0], group.cuda)
            _note_change(notes, "cuDNN", cudnns[0], group.cudnn)
            return group
    raise failures[-1]


def _ever_looser(version: str | None) -> list[str | None]:
    """A version, then its series, then any."""
    if not version:
        return [None]
    series = versions.series(version)
    return [version, None] if series == version else [version, series, None]


def _note_change(notes: Notes, title: str, wanted: str | None, taken: str) -> None:
    if not wanted and taken:
        notes.add("Not listed, so taken as the release was built", f"{title} {taken}")
    elif wanted and not versions.matches(wanted, taken):
        notes.add("Replaced by what can be installed and loaded", f"{title} {wanted} by {taken}")
