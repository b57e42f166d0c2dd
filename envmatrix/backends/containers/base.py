"""What every container engine offers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from envmatrix.errors import Unavailable
from envmatrix.model.choices import EngineName
from envmatrix.model.image import Image, Launch, Layer, Recipe
from envmatrix.model.progress import Progress
from envmatrix.store.build_cache import BuildCache

Invocation = tuple[list[str], dict[str, str]]
"""A command line, and its variables."""

_NO_REASON = "the container did not start"


class Engine(Protocol):
    """An engine fetches, builds and runs images. `engines.py` names the ones that there are."""

    name: EngineName

    def __init__(self, build_cache: BuildCache, progress: Progress) -> None: ...

    @staticmethod
    def invocation(launch: Launch) -> Invocation:
        """A process that stands for the container: it has its streams, signals and exit code."""

    def fetch(self, reference: str, label: str | None = None) -> Image:
        """An image that is here, or else pulled. With a `label`, it is ours for `gc` to remove."""

    def base(self, reference: str) -> Image:
        """An image to build on, which is here or else pulled."""

    def find(self, recipe: Recipe) -> Image | None:
        """A recipe's image, if it was built."""

    def key(self, image: Image | Recipe) -> str:
        """What to claim in the build cache, to keep an image from `gc`, built or not."""

    def missing(self, recipe: Recipe) -> Sequence[Layer]:
        """The layers whose files a build needs."""

    def build(self, recipe: Recipe, layers: Sequence[Layer], context: Path) -> Image:
        """Build a recipe from its missing `layers`, each of which has a folder in `context`."""


def fault(output: str, log: str | None = None) -> Unavailable:
    """The error in the output of a process that ended with ENGINE_FAULT."""
    lines = output.strip().splitlines() or [_NO_REASON]
    if lines[-1].startswith("hint: "):
        message = lines[-2] if len(lines) > 1 else _NO_REASON
        return Unavailable(message.removeprefix("error: "), lines[-1].removeprefix("hint: "))
    # Apptainer's reason may be followed by further lines.
    fatal = re.findall(r"^FATAL:(.*)", output, re.M)
    reason = fatal[-1] if fatal else lines[-1]
    return Unavailable(" ".join(reason.removeprefix("error: ").split()), log=log)
