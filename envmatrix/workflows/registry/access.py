"""Reaching the user's registry, and logging in to one."""

from __future__ import annotations

import os
from collections.abc import Callable

from envmatrix.model.progress import Progress
from envmatrix.model.sharing import LoggedIn
from envmatrix.registry import connection
from envmatrix.registry.base import Registry
from envmatrix.store.home import Home


def open_registry(progress: Progress) -> Registry:
    return connection.required(Home.default()).open(progress)


def log_in(address: str, ask_for_token: Callable[[], str], progress: Progress) -> LoggedIn:
    """Check a registry and a token, and remember them. A folder needs no token."""
    token = os.environ.get("ENVMATRIX_TOKEN")
    if connection.connection(address, None).is_server and not token:
        token = ask_for_token()
    chosen = connection.connection(address, token)
    caller = chosen.open(progress).whoami()
    connection.save(Home.default(), chosen)
    return LoggedIn(chosen.address, caller, is_server=chosen.is_server)
