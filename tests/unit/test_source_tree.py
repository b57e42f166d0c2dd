"""What the source imports is declared, and the probe runs on the oldest Python of any stack."""

import ast
import importlib.metadata
import sys
from collections import defaultdict

import pytest
import tomli
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support.paths import ROOT

PACKAGE = ROOT / "envmatrix"


def part_of(path):
    """The server has an extra of its own, and the probe runs on a stack's packages."""
    first = path.relative_to(PACKAGE).parts[0]
    return first if first in ("server", "probe") else "core"


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("part", ["core", "server"])
def test_every_imported_package_is_declared(part):
    project = tomli.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = project["dependencies"] + project["optional-dependencies"].get(part, [])
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    providers = importlib.metadata.packages_distributions()
    undeclared = {
        module: str(path.relative_to(ROOT))
        for path in PACKAGE.rglob("*.py")
        if part_of(path) == part
        for module in imported(path)
        if module not in (*sys.stdlib_module_names, "envmatrix")
        and declared.isdisjoint(map(canonicalize_name, providers.get(module, [module])))
    }
    assert undeclared == {}


def test_no_two_classes_share_a_name():
    """The public types mirror ours on purpose, and so do the probe's frameworks each other."""
    modules = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        if path != PACKAGE / "results.py" and path.parent.parent != PACKAGE / "probe":
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ClassDef):
                    modules[node.name.lstrip("_")].append(str(path.relative_to(PACKAGE)))
    assert {name: paths for name, paths in modules.items() if len(paths) > 1} == {}


def test_the_probe_is_python_3_7():
    files = list((ROOT / "envmatrix" / "probe").rglob("*.py"))
    assert files
    for path in files:
        ast.parse(path.read_text(), feature_version=(3, 7))


def test_the_probe_has_no_type_alias_that_fails_before_python_3_9():
    """An alias is evaluated, unlike an annotation, and only `typing`'s classes took brackets."""
    for path in (PACKAGE / "probe").rglob("*.py"):
        statements = ast.parse(path.read_text()).body
        generics = {"list", "dict", "tuple", "set", "frozenset", "type"}
        for statement in statements:
            if isinstance(statement, ast.ImportFrom) and statement.module == "collections.abc":
                generics.update(alias.name for alias in statement.names)
        values = [statement.value for statement in statements if isinstance(statement, ast.Assign)]
        nodes = [node for value in values for node in ast.walk(value)]
        subscripted = {ast.unparse(node.value) for node in nodes if isinstance(node, ast.Subscript)}
        assert not subscripted & generics, path


def test_the_wheel_has_every_package():
    """The tests run on an editable install, which finds a package that is not listed too."""
    settings = tomli.loads((ROOT / "pyproject.toml").read_text())
    folders = {path.parent.relative_to(ROOT) for path in PACKAGE.rglob("*.py")}
    packages = {".".join(folder.parts) for folder in folders}
    assert packages - set(settings["tool"]["setuptools"]["packages"]) == set()
