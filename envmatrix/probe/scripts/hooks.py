"""Changing a module once the script has imported it, without ever breaking the script."""

from __future__ import annotations

import functools
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any, Callable

Callback = Callable[[ModuleType], None]

_reported: set[str] = set()


@contextmanager
def harmless(doing: str) -> Iterator[None]:
    """A fault of ours within the block goes to the log, once, and the script carries on."""
    try:
        yield
    except Exception:
        if doing not in _reported:
            _reported.add(doing)
            with suppress(OSError, ValueError):
                print(f"envmatrix could not {doing}:\n{traceback.format_exc()}", file=sys.stderr)


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Send calls of a module's function, or a class's method, to `wrapper(original, *arguments)`.

    A name that this release lacks is passed over.
    """
    original = getattr(owner, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def wrapped(*given: Any, **named: Any) -> Any:
        return wrapper(original, *given, **named)

    setattr(owner, name, wrapped)


def when_imported(name: str, callback: Callback) -> None:
    """Call back with a module once its import has ended, or now if it already has.

    This imports nothing, so a module that is loaded lazily stays so.
    """
    if name in sys.modules:
        _call(callback, name)
        return
    _FINDER.waiting.setdefault(name, []).append(callback)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def _call(callback: Callback, name: str) -> None:
    with harmless(f"hook into {name}"):
        callback(sys.modules[name])


class _Finder:
    """This finder lets the others find a module, and puts its own loader around theirs."""

    def __init__(self) -> None:
        self.waiting: dict[str, list[Callback]] = {}
        self._finding: set[str] = set()  # another finder may ask all the others in its turn

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.waiting or name in self._finding:
            return None
        self._finding.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            specs = (finder.find_spec(name, path, target) for finder in finders)
            spec: Any = next((found for found in specs if found), None)
        finally:
            self._finding.remove(name)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, name)
        return spec


class _Loader:
    """This loader stands for the real one until the module runs, and calls back afterwards."""

    def __init__(self, loader: Any, name: str) -> None:
        self._loader = loader
        self._name = name

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = self._loader
        module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        if self._name in sys.modules:
            for callback in _FINDER.waiting.pop(self._name, []):
                _call(callback, self._name)


_FINDER = _Finder()
