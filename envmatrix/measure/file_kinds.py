"""Telling a workload file, whose `model` or `make_step` we call, from a script that runs itself."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from pathlib import Path

from envmatrix.errors import BadInput
from envmatrix.stacks.text_files import read_bytes

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_DEEPEST_IMPORT = 5


def is_script(path: Path) -> bool:
    """A broken file is caught here, rather than after gigabytes of downloads."""
    module = _Module(path)
    if module.has_function("make_step") or module.has_function("model"):
        return False
    if module.runs_something:
        return True
    if module.imports_everything:  # from an installed package, which we cannot read yet
        return False
    raise BadInput(
        f"{path} defines neither make_step(precision) nor model(), and runs nothing as a script",
        "name the script that trains, or add one of them; `envmatrix run --help` shows both",
    )


class _Module:
    """A module is a file's statements outside its functions and classes."""

    def __init__(self, path: Path, depth: int = 0) -> None:
        self._path = path
        self._depth = depth
        self._nodes = list(_top_level(_parse(path)))

    @property
    def runs_something(self) -> bool:
        return any(isinstance(node, ast.Call | ast.For | ast.While) for node in self._nodes)

    @property
    def imports_everything(self) -> bool:
        return any(isinstance(node, ast.alias) and node.name == "*" for node in self._nodes)

    def has_function(self, name: str) -> bool:
        """Whether what the name is last given can be called to make a model or a step."""
        for node in reversed(self._nodes):
            if isinstance(node, _DEFINITIONS) and node.name == name:
                return True
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value and _sets(node, name):
                return name == "make_step" or self._is_function(node.value)
            if isinstance(node, ast.ImportFrom) and self._imports_function(node, name):
                return True
        return False

    def _is_function(self, value: ast.expr) -> bool:
        if isinstance(value, ast.Name):
            return not any(self._is_made_by_call(node, value.id) for node in self._nodes)
        if isinstance(value, ast.IfExp):
            return self._is_function(value.body)
        if isinstance(value, ast.Call):
            called = ast.unparse(value.func)
            return called.endswith("partial") or self._returns_function(called)
        if isinstance(value, ast.Attribute | ast.Subscript):  # as a class in a package, or a table
            return not self._uses_as_object("model")
        return isinstance(value, ast.Lambda)

    def _is_made_by_call(self, node: ast.AST, name: str) -> bool:
        if not (isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)):
            return False
        return _sets(node, name) and not self._is_function(node.value)

    def _returns_function(self, name: str) -> bool:
        for maker in self._nodes:
            if isinstance(maker, _FUNCTIONS) and maker.name == name:
                inner = {node.name for node in maker.body if isinstance(node, _DEFINITIONS)}
                last = maker.body[-1]
                result = last.value if isinstance(last, ast.Return) else None
                return isinstance(result, ast.Lambda) or getattr(result, "id", None) in inner
        return False

    def _uses_as_object(self, name: str) -> bool:
        return any(
            isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == name
            for node in self._nodes
        )

    def _imports_function(self, node: ast.ImportFrom, name: str) -> bool:
        for alias in node.names:
            if alias.name == "*":
                source = self._local(node.module or "")
                return bool(source and source.has_function(name))
            if (alias.asname or alias.name) == name:
                if source := self._local(node.module or ""):
                    return source.has_function(alias.name)
                is_local_module = self._local(f"{node.module}.{alias.name}") is not None
                return not (is_local_module or self._uses_as_object(name))
        return False

    def _local(self, module: str) -> _Module | None:
        """The user's own module of this name, beside this file or in the working folder."""
        stem = module.replace(".", "/")
        for folder in (self._path.parent, Path()):
            for path in (folder / f"{stem}.py", folder / stem / "__init__.py"):
                if path.is_file() and self._depth < _DEEPEST_IMPORT:
                    return _Module(path, self._depth + 1)
        return None


def _sets(node: ast.Assign | ast.AnnAssign, name: str) -> bool:
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    return any(getattr(target, "id", None) == name for target in targets)


def _top_level(tree: ast.Module) -> Iterator[ast.AST]:
    """The nodes in their order. What only a script's `__main__` block does comes first."""
    blocks = sorted(tree.body, key=lambda statement: not _is_main_block(statement))
    waiting: list[ast.AST] = [*reversed(blocks)]
    while waiting:
        node = waiting.pop()
        yield node
        if not isinstance(node, (*_DEFINITIONS, ast.Lambda)):
            waiting += reversed(list(ast.iter_child_nodes(node)))


def _is_main_block(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.If):
        return False
    return any(getattr(node, "value", None) == "__main__" for node in ast.walk(statement.test))


def _parse(path: Path) -> ast.Module:
    source = read_bytes(path)
    if b"\0" in source:
        raise BadInput(f"{path} is not UTF-8 text, so Python cannot run it", "save it as UTF-8")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source, str(path))
    except SyntaxError as error:
        raise BadInput(f"{path}:{error.lineno or 1}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise BadInput(f"{path} is nested too deeply for Python") from None
