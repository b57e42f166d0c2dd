"""Every error that users see: what happened, what to try, and the exit code."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

# Exit codes. That of bad input is 2, as in click.
FAULT = 1
INCONCLUSIVE = 3
UNAVAILABLE = 4
INTERRUPTED = 130


class EnvmatrixError(Exception):
    """An error says what happened. Its `hint` says what to try, and its `log` has the details."""

    exit_code = UNAVAILABLE

    def __init__(self, message: str, hint: str | None = None, *, log: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.log = log


class BadInput(EnvmatrixError):
    """The user asked for something that does not exist or does not parse."""

    exit_code = 2

    def at(self, place: str) -> BadInput:
        """The same error, pointing at a file and line or at an option."""
        return type(self)(f"{place}: {self.message}", self.hint, log=self.log)


class Impossible(BadInput):
    """The components exist, but cannot work together."""


class NotFound(BadInput):
    """The registry has no such thing."""


class NotKept(EnvmatrixError):
    """Under --strict, something that a listing names would be left out or replaced."""

    exit_code = FAULT


class Unavailable(EnvmatrixError):
    """Something outside is missing or broken, so no stack can go on."""


class Unreachable(Unavailable):
    """The registry is down."""


class Forbidden(Unavailable):
    """The registry does not know the token, or the token does not allow this."""


class BuildFailed(EnvmatrixError):
    """One stack could not be built. The others may be fine."""


class WrongHash(BuildFailed):
    """A locked file is not the one on offer. One of the two is not to be trusted."""

    exit_code = 2


def suggest(word: str, known: Iterable[str]) -> str:
    """A hint with the nearest known word, or all of them if none is near."""
    choices = list(known)
    near = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"did you mean {near[0]}?" if near else f"use one of: {', '.join(choices)}"


def in_words(error: Exception) -> str:
    """`ConnectTimeout` as "connect timeout". Its own message may have an address's credentials."""
    return re.sub(r"(?<!^)(?=[A-Z][a-z])", " ", type(error).__name__).lower()
