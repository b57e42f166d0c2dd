"""What resolving a stack gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, TypeVar

from envmatrix.model.lock import BaseLock

_Lock_co = TypeVar("_Lock_co", bound=BaseLock, covariant=True)


@dataclass(frozen=True)
class Resolution(Generic[_Lock_co]):
    """A lock, with notices of whatever was guessed or had to give way for it."""

    lock: _Lock_co
    notices: tuple[str, ...] = ()
