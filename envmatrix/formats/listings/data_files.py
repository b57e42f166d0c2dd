"""What the readers of listings in JSON, TOML and YAML share: parsing, and the error for damage."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import tomli
import yaml

from envmatrix.errors import BadInput
from envmatrix.model.listing import Entry
from envmatrix.model.secrets import redact
from envmatrix.stacks.names import canonical

Table = dict[str, Any]

JSON_ROWS = re.compile(r'\s*\[\s*\{\s*"')
TOML_PACKAGES = re.compile(r"^[ \t]*\[\[packages?\]\]", re.M)

_MAX_DEPTH = 50  # libyaml builds a document by recursion, and would crash on a deep one
_MAX_GROWTH = 10  # through aliases, a few of which could stand for gigabytes
_FENCE = re.compile(r"^[ \t]*(?:```|~~~|</?(?:details|pre|code)>|\[/?code\]).*$", re.M)
_TOML_START = re.compile(r"^[ \t]*(?:\[\[?[\w.\"-]+\]\]?[ \t]*(?:#.*)?$|[\w-]+ *=)", re.M)
_YAML_START = re.compile(r"^[ \t]*(?:version|metadata|environments|packages?):", re.M)
_YAML_ITEM = re.compile(r"^(?:[ \t]+|- )[\w-]+: ", re.M)
_NOT_YAML = re.compile(r"^(?![\w-]+:|[-#\s]|$)", re.M)


def json_rows(text: str) -> list[Table]:
    """The objects of a JSON list of objects. Any other text has none."""
    return list(json.loads(text)) if JSON_ROWS.match(text) else []


def json_object(text: str, sign: re.Pattern[str]) -> Table:
    """The JSON object that has the `sign` in it. Any other text is empty."""
    found = sign.search(text)
    if not found:
        return {}
    document = _excerpt(text, found.start(), re.compile(r"^[ \t]*\{", re.M))
    return dict(json.JSONDecoder().raw_decode(document, max(document.find("{"), 0))[0])


def toml_lock(text: str) -> Table:
    """A TOML document that has `[[package]]` or `[[packages]]` tables. Any other text is empty."""
    return {} if JSON_ROWS.match(text) else toml_document(text, TOML_PACKAGES)


@lru_cache(maxsize=1)  # each reader of a TOML format asks in turn
def toml_document(text: str, sign: re.Pattern[str]) -> Table:
    """The TOML document that has the `sign` in it. Any other text is empty."""
    found = sign.search(text)
    if not found:
        return {}
    try:
        return tomli.loads(text)
    except ValueError:
        return tomli.loads(_excerpt(text, found.start(), _TOML_START))


def yaml_document(text: str, sign: re.Pattern[str]) -> Table:
    """The YAML mapping that has the `sign` in it. Any other text is empty."""
    found = sign.search(text)
    return _yaml(_excerpt(text, found.start(), _YAML_START)) if found else {}


@lru_cache(maxsize=1)  # a command reads its file more than once
def _yaml(document: str) -> Table:
    # The base loader keeps every scalar as text, so 3.10 stays 3.10.
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    prose = _NOT_YAML.search(document)
    if prose and not _YAML_ITEM.search(document, prose.start()):
        document = document[: prose.start()]  # a message goes on below it
    try:
        _check_size(yaml.parse(document, loader), most=_MAX_GROWTH * len(document))
        return {**yaml.load(document, loader)}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"{error.problem} (at line {line})") from None
    except yaml.YAMLError:
        raise ValueError("it has control characters") from None


def _check_size(events: Iterable[yaml.Event], most: int) -> None:
    """Refuse deep nesting, and aliases that stand for more than `most` characters."""
    size = 0
    anchored: dict[str | None, int] = {}  # the size of what each anchor names
    opened: list[tuple[str | None, int]] = []  # each open collection's anchor, and where it began
    for event in events:
        size += 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, began = opened.pop()
            anchored[anchor] = size - began
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value)
            size += len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            size += anchored.get(event.anchor, most)
        if len(opened) > _MAX_DEPTH:
            raise ValueError("it is nested too deeply")
        if size > most:
            raise ValueError("its aliases stand for too much")


def _excerpt(text: str, place: int, start: re.Pattern[str]) -> str:
    """The document at a place in a message, without what is around its fences or above its `start`.

    Empty lines stand for those above it, so that an error names the right line.
    """
    above = max((fence.end() for fence in _FENCE.finditer(text, 0, place)), default=0)
    below = _FENCE.search(text, place)
    end = below.start() if below else len(text)
    first = start.search(text, above, end)
    begin = first.start() if first else above
    return "\n" * text.count("\n", 0, begin) + textwrap.dedent(text[begin:end])


@contextmanager
def reporting_damage(label: str) -> Iterator[None]:
    """In this block a reader may take a document's layout for granted."""
    hint = "restore it, or export it again"
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{label} is damaged: {error}", hint) from None
    except (LookupError, TypeError, AttributeError):
        reason = "a package lacks its name, or a value is of the wrong kind"
        raise BadInput(f"{label} is damaged: {reason}", hint) from None


def check_version(lock: Table, newest: int, label: str) -> None:
    """Refuse a lock of a later version, which may mean something else by the same keys."""
    version = int(lock.get("version", 1))
    if version > newest:
        raise BadInput(
            f"{label} is a lock of version {version}, and this envmatrix reads up to {newest}",
            "upgrade envmatrix, or install the lock and import that environment's folder",
        )


def entry(package: Table, location: str | None) -> Entry:
    """The entry for a table with a `name` and perhaps a `version`."""
    version = package.get("version")
    return Entry(
        canonical(package["name"]),
        str(version) if version else None,
        location=redact(location) if location else None,
    )
