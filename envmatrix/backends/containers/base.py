"""What every container engine offers.

The module for the engine `name` has a class `Name` for the protocol, and an `invocation`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from envmatrix.errors import Unavailable
from envmatrix.model.choices import EngineName
from envmatrix.model.image import Image, Launch, Layer, Recipe
from envmatrix.model.progress import Progress
from envmatrix.store.build_cache import BuildCache

Invocation = tuple[list[str], dict[str, str]]
"""A command line, and its variables."""


class Engine(Protocol):
    name: EngineName

    def fetch(self, reference: str, label: str | None = None) -> Image:
        """An image that is here, or else pulled. With a `label`, it is ours for `gc` to remove."""

    def base(self, reference: str) -> Image:
        """Likewise, to build on."""

    def find(self, recipe: Recipe) -> Image | None:
        """The image, if it was built."""

    def key(self, image: Image | Recipe) -> str:
        """What to claim on the shelf, to keep an image from `gc` whether it is built or not."""

    def missing(self, recipe: Recipe) -> Sequence[Layer]:
        """The layers whose files a build needs."""

    def build(self, recipe: Recipe, layers: Sequence[Layer], context: Path) -> Image:
        """`context` has a folder for each of the `layers`."""


def named(engine: EngineName, build_cache: BuildCache, progress: Progress) -> Engine:
    kind = getattr(import_module(f"envmatrix.backends.containers.{engine}"), engine.title())
    return cast(Engine, kind(build_cache, progress))


def invocation(engine: EngineName, launch: Launch) -> Invocation:
    """A process that stands for the container: it has its streams, signals and exit code."""
    return cast(
        Invocation, import_module(f"envmatrix.backends.containers.{engine}").invocation(launch)
    )


def fault(output: str, log: str | None = None) -> Unavailable:
    """The error in the output of a process that ended with ENGINE_FAULT."""
    *_, earlier, last = ["", "the container did not start", *output.strip().splitlines()]
    if last.startswith("hint: "):
        return Unavailable(earlier.removeprefix("error: "), last.removeprefix("hint: "))
    # Apptainer's reason may go on over further lines.
    reason = [last, *re.findall(r"^FATAL:(.*)", output, re.M)][-1].removeprefix("error: ")
    return Unavailable(" ".join(reason.split()), log=log)
