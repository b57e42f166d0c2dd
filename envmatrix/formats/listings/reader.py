"""Reading whatever describes an environment. Its format is told by its content.

To add a format, write a module with a function `find(text, label)`, or `read(file)` if the format
has groups, and give it a line in `FORMATS`. If `unsupported.py` refuses that format today, take it
out of the table there.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from envmatrix.errors import BadInput
from envmatrix.formats.listings import (
    conda_lock,
    environment_yaml,
    history,
    json_lists,
    messages,
    pasted,
    pipfile_lock,
    pixi_lock,
    poetry,
    pylock,
    pyproject,
    unsupported,
    uv_lock,
)
from envmatrix.formats.listings.project_files import ProjectFile
from envmatrix.model import versions
from envmatrix.model.listing import Listing

MAX_ENTRIES = 20_000


@dataclass(frozen=True)
class ListingFormat:
    """A format is known by its reader, which is given a file's text and its name for messages.

    The reader returns None for a text of another format, and raises BadInput for a damaged one.
    """

    find: Callable[[str, str], Listing | None]
    # A lock file names Pythons in its conditions, so none of them is the one that was used.
    is_lock_file: bool = False

    def read(self, file: ProjectFile) -> Listing | None:
        listing = self.find(file.text, file.label)
        if not listing:
            return None
        file.chosen(available=())  # it has no groups to name
        return listing if self.is_lock_file else _with_mentioned_python(listing, file.text)


@dataclass(frozen=True)
class ProjectFormat:
    """A format whose reader needs more than the text: the groups to take, or the files nearby."""

    read: Callable[[ProjectFile], Listing | None]


# They are tried in this order, and the first that returns a listing wins.
FORMATS: tuple[ListingFormat | ProjectFormat, ...] = (
    ListingFormat(history.find),  # conda-meta/history
    ListingFormat(json_lists.find),  # `pip list --format json` and `conda list --json`
    ListingFormat(pylock.find, is_lock_file=True),  # pylock.toml
    ListingFormat(poetry.find, is_lock_file=True),  # poetry.lock and pdm.lock
    ProjectFormat(uv_lock.read),  # uv.lock
    ProjectFormat(pyproject.read),  # pyproject.toml
    ProjectFormat(pipfile_lock.read),  # Pipfile.lock
    ProjectFormat(pixi_lock.read),  # pixi.lock
    ProjectFormat(conda_lock.read),  # conda-lock.yml
    ListingFormat(messages.find),  # bug reports, and what pip and uv print as they install
    # A new format goes above this line. The readers below skip the lines that they do not know,
    # so every other JSON, TOML or YAML document is refused before it reaches them.
    ListingFormat(unsupported.refuse),
    ListingFormat(environment_yaml.find),  # `conda env export`
    ListingFormat(pasted.find),  # `pip freeze`, `pip list`, `conda list` and requirements files
)

# Colours, invisible characters, and the quoting of a reply.
_DECORATION = re.compile(r"\x1b\[[0-9;]*m|[\ufeff\u200b]|^(?:> ?)+", re.M)
_NAME = re.compile(r"\S+")  # pip lists what is left of a failed upgrade as ~umpy
_EXTRA = re.compile(r"[A-Za-z0-9][\w.-]*", re.A)
_PYTHON = re.compile(r"(?<![\w-])python[ -]?3\.?([6-9]|1\d)\b", re.I)


def parse(
    text: str,
    label: str,
    revision: int | None = None,
    *,
    folder: Path | None = None,
    groups: tuple[str, ...] = (),
) -> Listing:
    """The listing in a text. With a `revision`, the text must be conda's history.

    `folder` and `groups` are those of a `ProjectFile`.
    """
    text = _DECORATION.sub("", "\n".join(text.splitlines())).replace("\N{NO-BREAK SPACE}", " ")
    if revision is None:
        _refuse_other_inputs(text, label)
        listing = _detect(ProjectFile(text, label, folder, groups))
    else:
        listing = _with_mentioned_python(history.at_revision(text, label, revision), text)
    if not listing or not listing.entries:
        raise BadInput(f"{label} lists no packages", f"give {unsupported.EXPECTED}")
    _check(listing, label)
    return replace(listing, channels=listing.channels or _channels_of_files(listing))


def _channels_of_files(listing: Listing) -> tuple[str, ...]:
    """The channels that a listing's conda packages came from. A spec's is for that spec alone."""
    files = (entry.conda for entry in listing.entries if entry.conda and not entry.conda.spec)
    return tuple(dict.fromkeys(file.channel for file in files if file.channel))


def _detect(file: ProjectFile) -> Listing | None:
    return next(filter(None, (format.read(file) for format in FORMATS)), None)


def _with_mentioned_python(listing: Listing, text: str) -> Listing:
    """A banner or a path may tell the Python, where the format has no place for it."""
    mention = _PYTHON.search(text)
    if listing.python or not mention:
        return listing
    return replace(listing, python=f"3.{mention[1]}")


def _refuse_other_inputs(text: str, label: str) -> None:
    """A matrix and a script are inputs of envmatrix too, which belong after other options."""
    if re.search(r"^axes\s*:", text, re.M | re.I):
        raise BadInput(
            f"{label} is a matrix, not a stack",
            f"measure its stacks with `envmatrix run --matrix {shlex.quote(label)}`",
        )
    if Path(label).suffix in (".py", ".ipynb"):
        raise BadInput(
            f"{label} is code, not a stack",
            f"measure it with `envmatrix run current --workload {shlex.quote(label)}`",
        )


def _check(listing: Listing, label: str) -> None:
    if len(listing.entries) > MAX_ENTRIES:
        raise BadInput(f"{label} is over the limit of {MAX_ENTRIES} packages")
    if versions.is_outsized(repr(listing)):
        raise BadInput(f"{label} is damaged: it has a number that is too long")
    for entry in listing.entries:
        has_plain_names = _NAME.fullmatch(entry.name) and all(
            map(_EXTRA.fullmatch, map(str, entry.extras))
        )
        if not (has_plain_names and str(entry).isprintable()):
            raise BadInput(f"{label} is damaged: {str(entry)[:80]!r} cannot be a package")
