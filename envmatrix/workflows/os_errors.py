"""Turning an error of the operating system into one that says what to try."""

from __future__ import annotations

import errno
from pathlib import Path

from envmatrix.errors import EnvmatrixError, Unavailable
from envmatrix.store.home import Home
from envmatrix.store.space import no_space


def explained(error: OSError) -> EnvmatrixError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        path = error.filename2 or error.filename  # of a copy, the second is the one written to
        return no_space(Home.default(), Path(path) if path else None, error.strerror or "")
    return Unavailable(
        f"{error.filename}: {error.strerror}" if error.filename else str(error),
        "check the permissions, or set ENVMATRIX_HOME to a folder that you can write to",
    )
