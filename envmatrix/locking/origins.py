"""Reading the file or the environment that a stack stands on."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from envmatrix.locking import existing
from envmatrix.model.stack import Existing, Stack

if TYPE_CHECKING:
    from envmatrix.model.listing import Listing
    from envmatrix.model.pin import Pin


def is_built_anew(stack: Stack) -> bool:
    """An environment that is used in place can neither gain a conda package nor change one."""
    if not isinstance(stack.existing, Existing):
        return False
    if stack.dependencies.conda:
        return True
    return stack.keeps_conda and (existing.describe(stack.existing).prefix / "conda-meta").is_dir()


def described(stack: Stack) -> Pin | Listing:
    """What a stack's file holds, or else what is in its environment."""
    from envmatrix.formats import saved
    from envmatrix.model.listing import Listing

    found = saved.read(stack.saved) if stack.saved else None
    if found and not (isinstance(found, Listing) and stack.keeps_conda):
        return found
    from envmatrix.locking import capture

    if not (stack.saved and isinstance(found, Listing)):
        assert isinstance(stack.existing, Existing)
        keeps_conda = stack.keeps_conda or bool(stack.dependencies.conda)
        return capture.listing(existing.inspect(stack.existing), keeps_conda=keeps_conda)
    found = replace(found, keeps_conda=True)
    folder = Path(stack.saved.path).absolute().parent
    is_in_its_environment = found.shape == "conda-history" and folder.name == "conda-meta"
    return capture.with_pips_packages(found, folder.parent) if is_in_its_environment else found
