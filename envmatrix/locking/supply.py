"""The outside world, as locking and building see it: uv, the indexes and conda-forge."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from envmatrix.errors import BuildFailed
from envmatrix.model import units
from envmatrix.model.lock import Cost, LockedFile, Part
from envmatrix.model.progress import Progress
from envmatrix.store.disk import Disk
from envmatrix.store.shelf import Shelf

if TYPE_CHECKING:
    from envmatrix.locking.index import Index
    from envmatrix.locking.uv import Uv

# wrapt would otherwise have a C extension only on hosts with a compiler.
_NO_COMPILER = {"WRAPT_INSTALL_EXTENSIONS": "false", "WRAPT_EXTENSIONS": "false"}


class Supply:
    """Its parts are imported on first use: a stack that is built needs none of them."""

    def __init__(self, shelf: Shelf, disk: Disk, progress: Progress) -> None:
        self.shelf = shelf
        self.disk = disk
        self.progress = progress

    @cached_property
    def uv(self) -> Uv:
        from envmatrix.locking import settings, uv

        return uv.Uv(self.shelf, settings.package_indexes())

    @cached_property
    def index(self) -> Index:
        from envmatrix.locking import index, settings

        return index.Index(settings.package_indexes())

    def install(self, part: Part) -> Path:
        """Put conda packages on the shelf. The caller holds the claim."""
        if not self.shelf.is_sound(part.key):
            from envmatrix.locking import conda

            with self.shelf.writing():
                if not self.shelf.is_sound(part.key):
                    self.disk.make_room(Cost.of(part.files).occupy, part.label)
                    self.progress.status(f"Installing {part.label}")
                    self.shelf.build(
                        part.key,
                        part.label,
                        lambda path: conda.install(self.shelf.home, part.files, path, part.label),
                    )
        self.shelf.touch(part.key)
        return self.shelf.path(part.key)

    @contextmanager
    def interpreter(self, files: Sequence[LockedFile]) -> Iterator[Path]:
        """A stack's Python, which resolving needs to read old source archives."""
        part = Part.python(files)
        with self.shelf.claim(part.key):
            if not self.shelf.is_recorded(part.key):
                cost = Cost.of(files)
                self.progress.say(
                    f"{part.label}: {units.size(cost.download)} to download, "
                    f"about {units.size(cost.occupy)} on disk"
                )
            yield self.install(part) / "bin" / "python"

    def archive(self, file: LockedFile) -> Path:
        """A locked wheel or source archive itself, by its hash.

        Environments need only the unpacked files, which uv keeps. An archive is fetched when
        something asks for it, and dropped by the next sweep.
        """
        path = self.shelf.home.archives / file.sha256 / file.filename
        if path.exists():
            return path
        listed = [found for found in self.index.files(file.name) if found.filename == file.filename]
        if not listed:
            raise BuildFailed(f"{file.filename} is no longer on the package index")
        found = next((found for found in listed if found.sha256 == file.sha256), listed[0])
        with self.uv.scratch() as folder:
            draft, checksum = folder / "archive", hashlib.sha256()
            with self.index.open(found.url) as source, draft.open("wb") as target:
                while block := source.read(1 << 20):
                    checksum.update(block)
                    target.write(block)
            if checksum.hexdigest() != file.sha256:
                raise BuildFailed(f"{file.filename} on the index does not have the locked hash")
            path.parent.mkdir(parents=True, exist_ok=True)
            return draft.replace(path)

    def wheel(self, sdist: LockedFile, python: Path, series: str) -> Path:
        """The wheel of a source archive, built once for each Python."""
        kept = self.shelf.home.wheels / f"{sdist.sha256}-py{series}"
        if not any(kept.glob("*.whl")):
            with self.uv.scratch() as folder:
                self.uv.run(
                    f"build {sdist.filename}",
                    *("build", "--wheel", self.archive(sdist), "--python", python, "-o", folder),
                    variables=_NO_COMPILER,
                )
                kept.mkdir(parents=True, exist_ok=True)
                shutil.move(next(folder.glob("*.whl")), kept)
        return next(kept.glob("*.whl"))
