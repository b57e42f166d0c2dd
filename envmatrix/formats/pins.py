"""The pin file. It is TOML, in one order, with nothing in it that belongs to one machine.

A pin is written in the lowest format that can hold it, so that older releases read all they can.
"""

from __future__ import annotations

import dataclasses
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli

from envmatrix.errors import BadInput
from envmatrix.formats import pin_locks
from envmatrix.formats.pin_locks import NAME, VARIABLE, VERSION, LockLayout, Shape, relative
from envmatrix.model.lock import PortableLock
from envmatrix.model.measurement import has_control
from envmatrix.model.pin import EARLIER, Baseline, Gain, Hold, Pin
from envmatrix.stacks.text_files import MAX_LISTING_BYTES, read_text
from envmatrix.store import codec

__all__ = ["FORMATS", "Layout", "dumps", "is_pin", "loads", "read", "relative"]

FORMATS = (1, 2)

_HEAD = "# An envmatrix pin. `envmatrix sync` rebuilds this environment exactly.\n"
_SIGNS = re.compile(r"\A\s*# An envmatrix|^\s*(?:\[python_files\.|format\s*=\s*\d)", re.M | re.I)
_RESTORE = "restore it from version control, or pin again"

_Document = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class _EarlierLayout(LockLayout):
    """The earlier stack's tables have only the entries that differ from the pin's own."""

    lacks: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the pin's entries, by table


@dataclass(frozen=True, kw_only=True)
class Layout(LockLayout):
    """A pin holds the exact files of an environment, and the evidence that it was good."""

    format: int
    env_from_host: tuple[str, ...] = ()
    evidence: Baseline | None = None
    held: tuple[Hold, ...] = ()
    earlier: _EarlierLayout | None = None


def is_pin(text: str) -> bool:
    """Whether a text was meant to be a pin, however damaged it is."""
    return _SIGNS.search(text) is not None


def dumps(pin: Pin, folder: Path) -> str:
    """The text of a pin that is to lie in `folder`."""
    import tomli_w

    lock = _lock_document(pin.lock, folder)
    tables = {key: lock[key] for key in lock if isinstance(lock[key], dict) and key != "env"}
    document = {
        "format": _lowest_format(pin),
        **{key: value for key, value in lock.items() if key not in tables},
        "env_from_host": tuple(sorted(pin.from_host)),
        "evidence": _evidence_document(pin.baseline) if pin.baseline else None,
        "held": tuple(map(_document, sorted(pin.holds, key=lambda hold: hold.component))),
        **tables,
        "earlier": _difference(_lock_document(pin.earlier, folder), lock) if pin.earlier else None,
    }
    # TOML that is cut off at the end of a line is still TOML. The last table tells.
    return _HEAD + tomli_w.dumps(_without_blanks(list(document.items())) | {"end": {}})


def read(path: Path) -> Pin:
    return loads(read_text(path, MAX_LISTING_BYTES), str(path), path.absolute().parent)


def loads(text: str, label: str, folder: Path) -> Pin:
    """`label` names the pin in messages, and its paths start from `folder`."""
    if not is_pin(text):
        raise BadInput(
            f"{label} is {'not a pin' if text.strip() else 'empty'}",
            "if it lists packages, make a pin of it with "
            f"`envmatrix import {shlex.quote(label)} -o PIN`",
        )
    # This comes before parsing, since a later format may not be TOML.
    number = re.search(r"^\s*format\s*=\s*(\d{1,9})", text, re.M)
    if number and int(number[1]) > FORMATS[-1]:
        raise BadInput(
            f"{label} is a pin of format {number[1]}, and this envmatrix reads up to {FORMATS[-1]}",
            "upgrade envmatrix",
        )
    if re.search(r"^<{7} ", text, re.M):
        raise BadInput(
            f"{label} has a merge conflict",
            f"keep one side, then run `envmatrix pin --update {shlex.quote(label)}`",
        )
    if not re.search(r"^\s*\[end\]", text, re.M):
        raise BadInput(f"{label} is cut short: its last line, [end], is missing", _RESTORE)
    try:
        document = tomli.loads(text)
        layout = codec.restore(Layout, document)
        _check(_shapes(layout))
        earlier = _earlier(document, layout.earlier, folder) if layout.earlier else None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{label} is damaged: {error}", _RESTORE) from None
    return Pin(
        pin_locks.lock_of(layout, label, folder),
        layout.evidence,
        layout.env_from_host,
        holds=layout.held,
        earlier=earlier,
    )


def _lowest_format(pin: Pin) -> int:
    evidence = pin.baseline
    has_only_speedups = not evidence or all(gain.speedup for gain in evidence.results)
    needs_more = pin.holds or pin.earlier or pin.lock.conda_packages
    return 1 if has_only_speedups and not needs_more else 2


def _document(value: Any) -> _Document:
    """Only what is unset is left out, since an empty text may be a value that is required."""

    def without_unset(items: list[tuple[str, Any]]) -> _Document:
        return {key: item for key, item in items if item is not None and item is not False}

    return dataclasses.asdict(value, dict_factory=without_unset)


def _without_blanks(items: list[tuple[str, Any]]) -> _Document:
    return {k: v for k, v in items if v is not False and v not in (None, "", (), {})}


def _lock_document(lock: PortableLock, folder: Path) -> _Document:
    return dataclasses.asdict(pin_locks.layout_of(lock, folder), dict_factory=_without_blanks)


def _evidence_document(evidence: Baseline) -> _Document:
    document = _document(evidence)
    if evidence.metric == "time":  # format 1 has no other
        del document["metric"]
    return document


def _difference(earlier: _Document, own: _Document) -> _Document:
    """The earlier lock, less the entries of its tables that are the same in the pin's own."""
    found = dict(earlier)
    lacks = {}
    for key, table in own.items():
        if isinstance(table, dict):
            entries = earlier.get(key, {})
            lacks[key] = tuple(name for name in table if name not in entries)
            if key != "image":  # its keys are no names of entries, and it is whole or absent
                found[key] = {n: entry for n, entry in entries.items() if entry != table.get(n)}
    found["lacks"] = _without_blanks(list(lacks.items()))
    return _without_blanks(list(found.items()))


def _earlier(own: _Document, difference: _EarlierLayout, folder: Path) -> PortableLock:
    """The earlier lock, whole again."""
    whole = dict(own["earlier"])
    for key in (one.name for one in dataclasses.fields(LockLayout)):
        if isinstance(own.get(key), dict):
            lacked = difference.lacks.get(key, ())
            shared = {name: entry for name, entry in own[key].items() if name not in lacked}
            whole[key] = shared | whole.get(key, {})
    layout = codec.restore(LockLayout, _without_blanks(list(whole.items())))
    _check(pin_locks.shapes(layout))
    return pin_locks.lock_of(layout, EARLIER, folder)


def _check(shapes: Iterator[Shape]) -> None:
    for what, pattern, value in shapes:
        if value is not None and not re.fullmatch(pattern, value, re.A):
            raise ValueError(f"{value[:80]!r} cannot be {what}")


def _shapes(layout: Layout) -> Iterator[Shape]:
    yield "the format", "|".join(map(str, FORMATS)), str(layout.format)
    yield from pin_locks.shapes(layout)
    for name in layout.env_from_host:
        yield "a variable's name", VARIABLE, name
    for hold in layout.held:
        yield "a held package's name", NAME, hold.component
        for version in (hold.version, hold.first_bad, hold.newest_bad, *hold.skipped):
            yield f"a version of the held {hold.component}", VERSION, version
    evidence = layout.evidence
    if evidence and not (
        evidence.results and all(_is_sound(g, evidence) for g in evidence.results)
    ):
        raise ValueError("its evidence has no results, or a speed-up outside its own interval")


def _is_sound(gain: Gain, evidence: Baseline) -> bool:
    if gain.low is None or gain.speedup is None or gain.high is None:
        return gain.low is gain.speedup is gain.high is None
    return has_control(evidence.precision) and 0 < gain.low <= gain.speedup <= gain.high
