"""Warning of what the lab has flagged, before it is built or synced."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from envmatrix.model.lock import Lock
from envmatrix.model.progress import Progress
from envmatrix.store.home import Home

if TYPE_CHECKING:
    from envmatrix.model.registry import Flag


def has_registry(home: Home) -> bool:
    """Someone who has none is spared the time that its modules take to import."""
    return bool(os.environ.get("ENVMATRIX_REGISTRY")) or home.login.exists()


class FlagWarnings:
    """This fetches the registry's flags once, and gives each warning once."""

    def __init__(self, home: Home, progress: Progress) -> None:
        self._home = home
        self._progress = progress
        self._given: set[str] = set()

    def warn(self, locks: Sequence[Lock]) -> None:
        if not has_registry(self._home):
            return
        from envmatrix.registry import intake
        from envmatrix.report.registry import flagged

        for lock in locks:
            stack = intake.recorded(lock)
            for flag in self._flags:
                warning = f"{lock.name}: {flagged(flag)}"
                if flag.hits(stack) and warning not in self._given:
                    self._progress.warning(warning)
                    self._given.add(warning)

    @cached_property
    def _flags(self) -> tuple[Flag, ...]:
        from envmatrix.workflows.registry_cache import flags

        return flags.fetched(self._home, self._progress)
