"""Adding an offset to every seed that the user's code sets, so that rounds differ as seeds do.

Only the functions at the bottom need wrapping: `transformers.set_seed` and `seed_everything` call
those. Where one wrapped function calls another, the outer one alone adds the offset.
"""

from __future__ import annotations

import functools
import numbers
import random
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .hooks import when_imported, wrap

# For each module, the paths in it of the functions whose first argument is a seed.
_FUNCTIONS = {
    "random": ("seed",),
    "numpy.random": ("seed", "default_rng"),
    "tensorflow": (
        "random.set_seed",
        "compat.v2.random.set_seed",
        "compat.v1.set_random_seed",
        "compat.v1.random.set_random_seed",
    ),
    "keras": ("utils.set_random_seed",),
    "torch": ("manual_seed", "random.manual_seed", "cuda.manual_seed", "cuda.manual_seed_all"),
    "jax.random": ("PRNGKey", "key"),
}
_KEYWORDS = ("seed", "a")  # the second is that of `random.seed`
_LIMITS = (1 << 31, 1 << 32, 1 << 63, 1 << 64)  # of the seeds that one library or another takes


def install(offset: int) -> None:
    if not offset:
        return
    seeder = _Seeder(offset)
    for name, paths in _FUNCTIONS.items():
        when_imported(name, functools.partial(seeder.wrap_functions, paths))
    when_imported("random", seeder.wrap_random)
    when_imported("numpy.random", seeder.replace_random_state)


def fix() -> None:
    """Seed each library as it is imported, so that two launches start from the same weights."""
    random.seed(0)
    when_imported("numpy.random", lambda module: module.seed(0))
    when_imported("tensorflow", lambda module: module.compat.v2.random.set_seed(0))
    when_imported("torch", lambda module: module.manual_seed(0))


def shifted(seed: Any, offset: int) -> Any:
    """A seed that is valid wherever this one is. None, or a generator, stays as it is."""
    if isinstance(seed, numbers.Integral):
        if seed < 0:
            return int(seed) - offset
        limit = next((limit for limit in _LIMITS if int(seed) < limit), None)
        return (int(seed) + offset) % limit if limit else int(seed) + offset
    if type(seed) in (list, tuple):
        return type(seed)(shifted(part, offset) for part in seed)
    if getattr(getattr(seed, "dtype", None), "kind", None) in ("i", "u"):  # an array, or a tracer
        return seed + offset
    return seed


class _Seeder:
    """The seeder wraps the functions that take a seed, and adds the offset once to each call."""

    def __init__(self, offset: int) -> None:
        self._offset = offset
        self._thread = threading.local()

    def wrap_functions(self, paths: tuple[str, ...], module: ModuleType) -> None:
        for path in paths:
            *parents, name = path.split(".")
            owner: Any = module
            for parent in parents:
                owner = getattr(owner, parent, None)
            wrap(owner, name, self._call)

    def wrap_random(self, module: ModuleType) -> None:
        """`random.Random(seed)` calls this method too."""
        wrap(module.Random, "seed", self._call_method)

    def replace_random_state(self, numpy_random: Any) -> None:
        """NumPy's class cannot be changed, so a subclass takes its name."""
        real = numpy_random.RandomState

        class Substitute(type):
            """The states that NumPy makes itself are to count as instances of the subclass."""

            def __instancecheck__(cls, value: Any) -> bool:
                return isinstance(value, real) if cls is subclass else cls in type(value).__mro__

        subclass = Substitute("RandomState", (real,), {"__module__": numpy_random.__name__})
        for name in ("__init__", "seed"):
            wrap(subclass, name, self._call_method)
        numpy_random.RandomState = subclass

    def _call_method(
        self, original: Callable[..., Any], owner: Any, *given: Any, **named: Any
    ) -> Any:
        return self._call(functools.partial(original, owner), *given, **named)

    def _call(self, original: Callable[..., Any], *given: Any, **named: Any) -> Any:
        if getattr(self._thread, "is_seeding", False):
            return original(*given, **named)
        if given:
            given = (shifted(given[0], self._offset), *given[1:])
        for keyword in named.keys() & _KEYWORDS:
            named[keyword] = shifted(named[keyword], self._offset)
        self._thread.is_seeding = True
        try:
            return original(*given, **named)
        finally:
            self._thread.is_seeding = False
