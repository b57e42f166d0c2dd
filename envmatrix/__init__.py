"""Reproducible environments and regression hunting for GPU machine-learning stacks.

The names below and the types in `envmatrix.results` are the Python API. All else is private.
"""

from typing import TYPE_CHECKING

from envmatrix.errors import BadInput, EnvmatrixError, Unavailable

__all__ = [
    "BadInput",
    "EnvmatrixError",
    "Unavailable",
    "bisect",
    "pin",
    "reduce",
    "run",
    "selftest",
    "sync",
    "upgrade",
]

if TYPE_CHECKING:
    from envmatrix.api import bisect, pin, reduce, run, selftest, sync, upgrade
else:

    def __getattr__(name: str) -> object:
        """On first use, since every process of ours imports this package."""
        if name not in __all__:
            raise AttributeError(f"module 'envmatrix' has no attribute {name!r}")
        from envmatrix import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return __all__
