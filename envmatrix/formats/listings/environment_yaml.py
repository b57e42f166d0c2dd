"""conda's environment file, read line by line: pasting it often costs it its indentation."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from envmatrix.formats.listings import conda_details, entries, pasted
from envmatrix.model.listing import Entry, Listing
from envmatrix.stacks.requirements import logical_lines

_START = re.compile(r"^[ \t]*dependencies[ \t]*:(.*)", re.M | re.I)
_CHANNELS = re.compile(
    r"^[ \t]*channels[ \t]*:(?:[ \t]*\[(?P<flow>[^]]*)\]|.*(?P<block>(?:\n[ \t]*(?:[-*#].*)?$)*))",
    re.M | re.I,
)


@dataclass(frozen=True)
class _Item:
    """An item is one line of the list under `dependencies:`, without its dash and its quotes."""

    line: int
    indent: int
    text: str


def find(text: str, label: str) -> Listing | None:
    found = []
    notes = []
    pip_indent = None  # that of `- pip:`, while its items last
    is_nested = False  # whether pip's items have kept their deeper indentation
    for item in _items(text, label):
        if re.fullmatch(r"pip ?:", item.text, re.I):
            pip_indent = item.indent
            continue
        if pip_indent is not None:
            if item.indent > pip_indent:
                is_nested = True
            elif is_nested:
                pip_indent = None
        if entry := _entry(item.text, after_pip=pip_indent is not None, is_nested=is_nested):
            found.append(entry)
        elif item.text.startswith("-"):
            notes.append(pasted.not_followed(item.line, item.text))
        elif item.text:
            notes.append(f"Not read as a package: line {item.line}.")
    if not found:
        return None
    if re.search(r"^variables[ \t]*:", text, re.M | re.I):
        notes.append(
            "Its variables are not carried over. Add those you trust, as in FILE,MY_NAME=1."
        )
    channels = _channels(text)
    return Listing(
        "conda-yaml",
        tuple(found),
        notes=tuple(notes),
        channels=tuple(channels),
        channel_addresses=tuple(pair for pair in channels.items() if pair[0] != pair[1]),
    )


def _channels(text: str) -> dict[str, str]:
    """Each name under `channels:`, with how it is written. `nodefaults` may be among them."""
    found = _CHANNELS.search(text)
    if not found:
        return {}
    listed = re.sub(r"#.*", "", found["flow"] or found["block"] or "")
    words = re.findall(r"""[^\s,'"*-][^\s,'"]*""", listed)
    places = (conda_details.without_credentials(word).rstrip("/") for word in words)
    return {name: place for place in places if (name := conda_details.channel_name(place))}


def _items(text: str, label: str) -> Iterator[_Item]:
    start = _START.search(text)
    if not start:
        return
    lines_before = text.count("\n", 0, start.start())
    lines = _unfolded(text[start.start(1) :], label).split("\n")
    for number, line in logical_lines("\n".join(lines)):
        if not line.startswith(("-", "*")) or line == "---":
            return
        raw = lines[min(number, len(lines)) - 1]
        words = " ".join(line[1:].split())
        is_quoted = words.startswith(("'", '"')) and words[-1] == words[0]
        yield _Item(
            line=lines_before + number,
            indent=len(raw) - len(raw.lstrip()),
            text=words[1:-1] if is_quoted else words,
        )


def _entry(item: str, *, after_pip: bool, is_nested: bool) -> Entry | None:
    conda = entries.conda_spec(item)
    pip = entries.requirement(item) if after_pip else None
    # Without indentation, `mpi` after `pip:` may be conda's again. An export writes `==` for pip.
    if pip and (is_nested or pip.version or not conda):
        return pip
    return conda


def _unfolded(text: str, label: str) -> str:
    """`[python=3.10, {pip: [six]}]` as the block that it stands for."""
    if not text.lstrip(" \t").startswith("["):
        return re.sub(r"(?m)^([ \t]*- *pip:) *\[(.*)\]", _pip_block, text)
    from envmatrix.stacks.yaml_nodes import compose

    end = re.search(r"\][ \t]*(#.*)?$(?!\s*[\]},])", text, re.M)
    lines = [""]
    for node in compose(text[: end.end() if end else None], label).items("dependencies"):
        if isinstance(node.raw.value, str):
            lines.append(f"- {node.text('a package')}")
        else:
            wheels = node.mapping("dependencies", ["pip"])["pip"].items("pip")
            lines += ["- pip:", *(f"  - {wheel.text('a package')}" for wheel in wheels)]
    return "\n".join(lines)


def _pip_block(found: re.Match[str]) -> str:
    """`- pip: [six, tqdm]` with one item a line."""
    items = re.findall(r""""[^"]*"|'[^']*'|[^,\s][^,]*""", found[2])
    return found[1] + "".join(f"\n{' ' * len(found[1])}- {item}" for item in items)
