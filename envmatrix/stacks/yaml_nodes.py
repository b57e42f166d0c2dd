"""A YAML file read as text with line numbers.

Loading it would turn 2.10 into 2.1 and let a repeated key win silently, so we walk the composed
nodes. Only the shapes that a caller asks for are visited, which leaves aliases nothing to expand.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import yaml

from envmatrix.errors import BadInput, suggest
from envmatrix.model import versions

MAX_ITEMS = 1000


@dataclass(frozen=True)
class YamlNode:
    """A node is one value in a YAML file. A wrong shape is an error that names its line."""

    source: str
    raw: yaml.Node

    @property
    def line(self) -> int:
        return int(self.raw.start_mark.line) + 1

    @property
    def place(self) -> str:
        return f"{self.source}:{self.line}"

    @property
    def is_empty(self) -> bool:
        return self.raw.tag.endswith(":null")

    def error(self, message: str, hint: str | None = None) -> BadInput:
        return BadInput(message, hint).at(self.place)

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Point any bad input in the block at this node."""
        try:
            yield
        except BadInput as error:
            raise error.at(self.place) from None

    def text(self, what: str) -> str:
        if not isinstance(self.raw, yaml.ScalarNode) or self.is_empty or "\0" in self.raw.value:
            raise self.error(f"{what} needs a single value")
        if versions.is_outsized(self.raw.value):
            raise self.error(f"{what} has a number that is too long")
        return str(self.raw.value).strip()

    def items(self, what: str) -> list[YamlNode]:
        """A list's items. A single value counts as a list of one."""
        if not isinstance(self.raw, yaml.SequenceNode):
            return [] if self.is_empty else [self]
        self._check_length(what)
        return [YamlNode(self.source, item) for item in self.raw.value]

    def mapping(self, what: str, keys: Collection[str] | None = None) -> dict[str, YamlNode]:
        """A mapping's entries. Given `keys`, it may have no others, and case does not matter."""
        if self.is_empty:
            return {}
        if not isinstance(self.raw, yaml.MappingNode):
            raise self.error(f"{what} needs entries of the form `key: value`")
        self._check_length(what)
        entries: dict[str, YamlNode] = {}
        lines: dict[str, int] = {}
        for raw_key, raw_value in self.raw.value:
            node = YamlNode(self.source, raw_key)
            key = node.text("a key").lower() if keys else node.text("a key")
            if keys and key not in keys:
                raise node.error(f"unknown key {key!r} in {what}", suggest(key, keys))
            if key in entries:
                raise node.error(
                    f"{key!r} is given twice in {what}", f"merge it with line {lines[key]}"
                )
            entries[key] = YamlNode(self.source, raw_value)
            lines[key] = node.line
        return entries

    def _check_length(self, what: str) -> None:
        if len(self.raw.value) > MAX_ITEMS:
            raise self.error(f"{what} is over the limit of {MAX_ITEMS} entries")


def compose(text: str, source: str) -> YamlNode:
    """The root of a YAML document. `source` names it in errors."""
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadInput(
            f"{source}:{line}: not valid YAML: {error.problem}", _hint(error, text)
        ) from None
    except yaml.YAMLError:
        raise BadInput(f"{source} has control characters", "save it as plain text") from None
    except (RecursionError, ValueError, OverflowError):
        raise BadInput(f"{source} is nested too deeply, or has a broken escape") from None
    if root is None:
        raise BadInput(f"{source} is empty")
    return YamlNode(source, root)


def _hint(error: yaml.MarkedYAMLError, text: str) -> str:
    problem = error.problem or ""
    if "'\\t'" in problem:
        return "use spaces: YAML allows no tabs here"
    if "'`'" in problem:
        return "remove the ``` lines that came along from Markdown"
    if "\N{NO-BREAK SPACE}" in text:
        return "it has a no-break space, as text from a web page does; type a plain one"
    if "mapping values" in problem or "document start" in problem:
        return "check the line above too; a title or comment must start with #"
    if "'>'" in problem or "block scalar" in (error.context or ""):
        return 'put a range in quotes: ">=2.9,<2.15"'
    return "check the indentation, quotes and brackets on this line and the one above"
