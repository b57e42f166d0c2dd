"""Saying which disk is full, and what would help."""

from __future__ import annotations

from pathlib import Path

from envmatrix.errors import Unavailable
from envmatrix.store.home import Home


def no_space(home: Home, place: Path | None, detail: str) -> Unavailable:
    """The error for a write to `place` that found no room. Only the cache's disk gains by `gc`."""
    if place is None:
        return Unavailable(f"not enough disk space: {detail}", "see `df -h` and `quota`")
    place = place.absolute()
    if any(place.is_relative_to(folder) for folder in (home.cache, home.state)):
        hint = "set ENVMATRIX_HOME to a folder on a larger disk"
    else:
        hint = "free some space there, or name a place on another disk"
    if _existing(place).stat().st_dev == _existing(home.cache).stat().st_dev:
        hint = f"run `envmatrix gc --all`, or {hint}"
    return Unavailable(f"not enough disk space under {_existing(place)}: {detail}", hint)


def _existing(path: Path) -> Path:
    """The nearest folder that is there. What was being written may have been removed again."""
    return next(folder for folder in (path, *path.parents) if folder.is_dir())
