"""A project's lock or manifest, which may describe several environments."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from envmatrix.errors import BadInput, suggest
from envmatrix.formats.listings.ranges import admits
from envmatrix.model import versions
from envmatrix.model.stack import Pairs
from envmatrix.stacks import catalogue
from envmatrix.stacks.names import canonical
from envmatrix.stacks.text_files import read_text

_PYTHON_VERSION = re.compile(r"^(?:c?python[-@]?)?(3\.\d{1,2}(?:\.\d{1,2})?)\b", re.M)


@dataclass(frozen=True)
class ProjectFile:
    """A project's file has groups: its extras, dependency groups, categories or environments."""

    text: str
    label: str
    folder: Path | None = None  # where it lies, unless it was piped
    groups: tuple[str, ...] = ()  # those that the user named, as in `uv.lock[gpu]`

    def beside(self, name: str) -> str:
        """The text of another file of the project, or "" if that cannot be read."""
        try:
            return read_text(self.folder / name) if self.folder else ""
        except BadInput:
            return ""

    def python_within(self, bounds: str) -> Pairs:
        """The Python of the `.python-version` beside it, as a component, if a range admits it."""
        named = _PYTHON_VERSION.search(self.beside(".python-version"))
        if not named:
            return ()
        in_full = versions.newest(named[1], catalogue.pythons()) or named[1]
        return (("python", named[1]),) if admits(bounds, in_full) else ()

    def chosen(self, available: Collection[str], default: Iterable[str] = ()) -> list[str]:
        """The groups to take, as the file spells them: the default ones, and the user's."""
        spelling = {canonical(group): group for group in available}
        for group in self.groups:
            if canonical(group) not in spelling:
                hint = suggest(group, available) if available else "leave the brackets out"
                raise BadInput(f"{self.label} has no group {group!r}", hint)
        wanted = {canonical(group) for group in (*default, *self.groups)}
        return [group for group in available if canonical(group) in wanted]


def note_on_other_groups(available: Iterable[str], chosen: Collection[str]) -> tuple[str, ...]:
    """The note that names the groups which were not taken, if there are any."""
    others = [group for group in dict.fromkeys(available) if group not in chosen]
    if not others:
        return ()
    return (
        f"Groups that are left out, unless named as in FILE[{others[0]}]: {', '.join(others)}.",
    )


def note_on_own_index(names: Iterable[str]) -> tuple[str, ...]:
    """The note on the packages that a project takes from an index that it names itself."""
    listed = ", ".join(dict.fromkeys(names))
    if not listed:
        return ()
    return (
        "It takes these from an index of its own. They are looked up in yours, where "
        f"the same name may be another project: {listed}.",
    )
