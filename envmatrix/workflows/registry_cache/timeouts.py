"""Asking a registry that may be down or hung, without holding up local work."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from envmatrix.errors import EnvmatrixError, Unreachable

T = TypeVar("T")

_SECONDS = 3.0


def briefly(ask: Callable[[], T]) -> T:
    """Ask in a thread that can be left behind: a hung NFS mount heeds no timeout."""
    answer: Future[T] = Future()

    def work() -> None:
        try:
            answer.set_result(ask())
        except Exception as error:
            answer.set_exception(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(_SECONDS)
    if not answer.done():
        raise Unreachable(f"the registry gave no answer within {_SECONDS:g} s")
    return answer.result()


def reason(error: Exception) -> str:
    return error.message if isinstance(error, EnvmatrixError) else str(error)
