"""Matrix files: reading and checking them."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from envmatrix.errors import BadInput, suggest
from envmatrix.model import versions
from envmatrix.model.stack import PREFIXES, Pairs
from envmatrix.stacks import catalogue, names, requirements, yaml_nodes
from envmatrix.stacks.text_files import read_text
from envmatrix.stacks.yaml_nodes import YamlNode

FORMAT = "1"
AXES = (*PREFIXES, "cuda", "cudnn", "driver", "python")
MAX_COMBINATIONS = 20_000
MAX_RULES = 200

_KEYS = ("name", "format", "axes", "include", "exclude", "packages", "env")


@dataclass(frozen=True)
class AxisValue:
    """A version that a matrix gives for an axis, with the file and line where it does."""

    text: str
    place: str


@dataclass(frozen=True)
class MatrixEntry:
    """An entry is one item of `include` or `exclude`, or one combination of the axes."""

    values: dict[str, AxisValue]
    place: str
    packages: tuple[str, ...] = ()
    variables: Pairs = ()


@dataclass(frozen=True, kw_only=True)
class Matrix:
    """A matrix file that has been checked, and whose ranges have become versions."""

    name: str
    axes: dict[str, list[AxisValue]]
    include: list[MatrixEntry]
    exclude: list[MatrixEntry]
    shared: MatrixEntry  # the packages and variables of every stack


def ready_matrices() -> dict[str, Path]:
    """The matrices that come with envmatrix, by name."""
    return {path.stem: path for path in sorted(catalogue.MATRICES.glob("*.yaml"))}


def read_matrix(name: str) -> Matrix:
    """Read a file, or the ready matrix of that name."""
    ready = ready_matrices()
    if os.path.exists(name):  # noqa: PTH110  (pathlib raises on a long name)
        return parse_matrix(read_text(Path(name)), name)
    if name not in ready:
        raise BadInput(f"there is no file or ready matrix {name!r}", suggest(name, ready))
    return parse_matrix(read_text(ready[name]), name)


def parse_matrix(text: str, source: str) -> Matrix:
    root = yaml_nodes.compose(text, source)
    _check_top(root)
    top = root.mapping("a matrix", _KEYS)
    axes = top["axes"].mapping("axes", AXES) if "axes" in top else {}
    _check_one_framework(axes)
    values = {axis: _axis(axis, node) for axis, node in axes.items()}
    count = math.prod(map(len, values.values()))
    if count > MAX_COMBINATIONS:
        raise top["axes"].error(
            f"{count:,} combinations are over the limit of {MAX_COMBINATIONS:,}", "split the matrix"
        )
    has_name = "name" in top and not top["name"].is_empty
    matrix = Matrix(
        name=top["name"].text("name") if has_name else Path(source).stem,
        axes=values,
        include=_entries(top, "include", (*AXES, "packages", "env")),
        exclude=_entries(top, "exclude", AXES),
        shared=_entry({key: top[key] for key in ("packages", "env") if key in top}, root),
    )
    if not matrix.axes and not matrix.include:
        raise root.error("the matrix has no stacks", "add `axes: {tensorflow: [2.13, 2.14]}`")
    return matrix


def _check_top(root: YamlNode) -> None:
    """Explain a newer format or a misplaced axis, which would look like an unknown key."""
    for key, node in root.mapping("a matrix").items():
        if key.lower() == "format" and node.text("format") != FORMAT:
            raise node.error(f"this envmatrix reads matrix format {FORMAT} only", "upgrade it")
        if key.lower() in AXES:
            raise node.error(f"{key} is an axis", "indent it under `axes:`")


def _check_one_framework(fields: dict[str, YamlNode]) -> None:
    named = [key for key in fields if key in PREFIXES]
    if len(named) > 1:
        raise fields[named[1]].error(
            f"a stack has one framework, and not both {named[0]} and {named[1]}",
            f"give each {named[1]} release an entry of its own under `include:`",
        )


def _axis(axis: str, node: YamlNode) -> list[AxisValue]:
    values: dict[str, AxisValue] = {}
    for item in node.items(axis):
        for text in _versions(axis, item):
            if text in values:
                raise item.error(f"{axis} {text} is given twice", "keep one of them")
            values[text] = AxisValue(text, item.place)
    if not values:
        raise node.error(f"{axis} has no values", "list some, or leave the axis out")
    return list(values.values())


def _versions(axis: str, node: YamlNode) -> list[str]:
    """The versions that one item of an axis stands for: itself, or those in its range."""
    text = node.text(axis)
    if not text.startswith(tuple("<>=!~")):
        return [_version(axis, node)]
    try:
        wanted = SpecifierSet(text)
    except InvalidSpecifier:
        raise node.error(f"cannot read the range {text!r}", 'write it like ">=2.9,<2.15"') from None
    if found := _in_range(axis, wanted):
        return found
    raise node.error(f"no known {axis} version is in the range {text}", "list the versions instead")


def _in_range(axis: str, wanted: SpecifierSet) -> list[str]:
    """The newest known version of each series in the range, where `<=2.14` takes in 2.14.1."""
    newest: dict[str, str] = {}
    for version in sorted(_known_versions(axis), key=versions.numbers):
        series = versions.series(version)
        if all(
            bound.contains(series if bound.version.count(".") < 2 else version) for bound in wanted
        ):
            newest[series] = version
    # A framework is named with its patch, and any other component by its series.
    return list(newest.values()) if axis in PREFIXES else list(newest)


def _known_versions(axis: str) -> Iterable[str]:
    if axis in PREFIXES:
        return [release.version for release in catalogue.framework(axis).releases]
    if axis == "python":
        return catalogue.pythons()
    if axis == "cuda":
        return [toolkit.version for toolkit in catalogue.toolkits()]
    if axis == "cudnn":
        return {cudnn for toolkit in catalogue.toolkits() for cudnn in toolkit.cudnns}
    return []


def _version(axis: str, node: YamlNode) -> str:
    text = node.text(axis)
    with node.locating_errors():
        if axis in PREFIXES:
            return names.release_version(axis, text.lower())
        return names.component_version(axis, text)


def _entries(top: dict[str, YamlNode], what: str, keys: tuple[str, ...]) -> list[MatrixEntry]:
    nodes = top[what].items(what) if what in top else []
    if len(nodes) > MAX_RULES:
        raise top[what].error(f"{what} is over the limit of {MAX_RULES} entries")
    entries = []
    for node in nodes:
        fields = node.mapping(what, keys)
        if not fields:
            raise node.error(f"this {what} entry is empty", "write it like {tensorflow: 2.15}")
        entries.append(_entry(fields, node))
    return entries


def _entry(fields: dict[str, YamlNode], node: YamlNode) -> MatrixEntry:
    _check_one_framework(fields)
    packages = _packages(fields["packages"]) if "packages" in fields else ()
    variables = _variables(fields["env"]) if "env" in fields else ()
    values = {
        axis: AxisValue(_version(axis, value), value.place)
        for axis, value in fields.items()
        if axis in AXES
    }
    return MatrixEntry(values, node.place, packages, variables)


def _packages(node: YamlNode) -> tuple[str, ...]:
    packages = []
    for item in node.items("packages"):
        text = item.text("a package")
        with item.locating_errors():
            packages.append(requirements.package(text))
    return tuple(packages)


def _variables(node: YamlNode) -> Pairs:
    variables = []
    for name, value in node.mapping("env").items():
        with value.locating_errors():
            names.variable_name(name)
        variables.append((name, value.text(name)))
    return tuple(variables)
