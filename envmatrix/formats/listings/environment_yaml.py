"""conda's environment file, read line by line: pasting it often costs it its indentation."""

from __future__ import annotations

import re

from envmatrix.formats.listings import entries, pasted
from envmatrix.model.listing import Entry, Listing
from envmatrix.stacks.requirements import logical_lines

_START = re.compile(r"^[ \t]*dependencies[ \t]*:(.*)", re.M | re.I)


def find(text: str, label: str) -> Listing | None:
    if not (start := _START.search(text)):
        return None
    first = text.count("\n", 0, start.start()) + 1
    lines = _unfolded(text[start.start(1) :], label).split("\n")
    found: list[Entry] = []
    notes = []
    pip_indent, is_nested = None, False
    for offset, line in logical_lines("\n".join(lines)):
        if not line.startswith(("-", "*")) or line == "---":
            break
        raw, number = lines[min(offset, len(lines)) - 1], first + offset - 1
        indent, item = len(raw) - len(raw.lstrip()), " ".join(line[1:].split())
        item = item[1:-1] if item[:1] == item[-1:] in ("'", '"') else item
        if re.fullmatch(r"pip ?:", item, re.I):
            pip_indent = indent
            continue
        if pip_indent is not None:
            is_nested |= indent > pip_indent
            if is_nested and indent <= pip_indent:
                pip_indent = None
        if entry := _entry(item, after_pip=pip_indent is not None, is_nested=is_nested):
            found.append(entry)
        elif item.startswith("-"):
            notes.append(pasted.not_followed(number, item))
        elif item:
            notes.append(f"Not read as a package: line {number}.")
    if not found:
        return None
    if re.search(r"^variables[ \t]*:", text, re.M | re.I):
        notes.append(
            "Its variables are not carried over. Add those you trust, as in FILE,MY_NAME=1."
        )
    return Listing("conda-yaml", tuple(found), tuple(notes))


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
    items = re.findall(r""""[^"]*"|'[^']*'|[^,\s][^,]*""", found[2])
    return found[1] + "".join(f"\n{' ' * len(found[1])}- {item}" for item in items)
