"""Filling typed options from what a user gave: the words of a command line, or Python keywords.

A field's type says how its value is read. `Annotated` adds a range, a unit or a variable.
"""

from __future__ import annotations

import os
import types
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from envmatrix.errors import BadInput

Options = TypeVar("Options")

_FLAGS = {
    "first": "--from",
    "last": "--to",
    "packages": "--with",
    "workloads": "--workload",
    "mounts": "--mount",
}


@dataclass(frozen=True)
class Between:
    """A whole number lies within these bounds."""

    least: int
    most: int | None = None

    def read(self, word: str, flag: str) -> int:
        try:
            number = int(word)
        except ValueError:
            raise BadInput(f"{flag}: {word!r} is not a whole number") from None
        if number < self.least:
            raise BadInput(f"{flag} must be {self.least} or more, and is {number}")
        if self.most is not None and number > self.most:
            raise BadInput(f"{flag} must be {self.most} or less, and is {number}")
        return number


@dataclass(frozen=True)
class Quantity:
    """A number comes with its unit, and is above zero."""

    parse: Callable[[str], float]

    def read(self, word: str, flag: str) -> float:
        try:
            value = self.parse(word)
        except BadInput as error:
            raise error.at(flag) from None
        if value == 0:
            raise BadInput(f"{flag} must be above zero")
        return value


@dataclass(frozen=True)
class Variable:
    """An option that is not given takes the value of this environment variable."""

    name: str


def fill(kind: type[Options], given: Mapping[str, object]) -> Options:
    """Read a value for each field of the dataclass `kind`. None leaves a field at its default."""
    hints = get_type_hints(kind, include_extras=True)
    if unknown := given.keys() - hints.keys():
        raise TypeError(f"{kind.__name__} has no option {min(unknown)!r}")
    values = {name: _read(hint, given.get(name), flag_of(name)) for name, hint in hints.items()}
    return kind(**{name: value for name, value in values.items() if value is not None})


def flag_of(keyword: str) -> str:
    return _FLAGS.get(keyword) or f"--{keyword.replace('_', '-')}"


def words_of(value: object) -> list[str]:
    """A value as the words that a user would type for it. None and False have none."""
    if value is None or value is False:
        return []
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [word for item in value for word in words_of(item)]
    if "\0" in str(value):
        raise BadInput("an argument has a null character")
    return [str(value)]


def _read(hint: Any, value: object, flag: str) -> object:
    hint, *notes = get_args(hint) if get_origin(hint) is Annotated else [hint]
    words = words_of(value) or _from_variable(notes)
    if not words:
        return None
    if hint is bool:
        if value is not True:
            raise BadInput(f"{flag} takes no value", "pass True, or leave it out")
        return True
    if value is True:
        raise BadInput(f"{flag} needs a value")
    if get_origin(hint) is tuple:
        return tuple(_read_word(get_args(hint)[0], notes, word, flag) for word in words)
    if get_origin(hint) in (types.UnionType, Union):  # only `X | None` is used
        hint = get_args(hint)[0]
    return _read_word(hint, notes, words[-1], flag)  # as on a command line, the last one counts


def _from_variable(notes: Iterable[object]) -> list[str]:
    values = (os.environ.get(note.name) for note in notes if isinstance(note, Variable))
    return [value for value in values if value]


def _read_word(hint: Any, notes: Iterable[object], word: str, flag: str) -> object:
    for note in notes:
        if isinstance(note, Between | Quantity):
            return note.read(word, flag)
    if get_origin(hint) is Literal:
        if word.lower() not in get_args(hint):
            raise BadInput(f"{flag} cannot be {word!r}", f"use one of: {', '.join(get_args(hint))}")
        return word.lower()
    return Path(word) if hint is Path else word
