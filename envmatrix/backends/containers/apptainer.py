"""Images as SIF files. They lie on the shelf, so they are listed and evicted as all else is."""

from __future__ import annotations

import csv
import io
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from envmatrix.backends.containers import apptainer_cache
from envmatrix.backends.containers import context as contexts
from envmatrix.backends.containers.base import Invocation, fault
from envmatrix.errors import Unavailable
from envmatrix.host import processes
from envmatrix.model.choices import EngineName
from envmatrix.model.image import Image, Launch, Layer, Mount, Recipe
from envmatrix.model.lock import digest
from envmatrix.model.progress import Progress
from envmatrix.model.secrets import redact
from envmatrix.store import records
from envmatrix.store.build_cache import BuildCache

if TYPE_CHECKING:
    from envmatrix.backends.containers.docker import Docker

_NAMES = {"sif": "image.sif", "base": "root"}
_ORIGIN = "origin.json"
# The default level takes several times as long, and older kernels cannot mount zstd.
_QUICKLY = ["--mksquashfs-args", "-comp gzip -Xcompression-level 1"]


def invocation(launch: Launch) -> Invocation:
    command = [_program(), "--quiet", "exec", "--cleanenv", "--no-eval", "--pwd", launch.folder]
    command += ["--no-privs"] * (os.getuid() == 0) + ["--nv"] * bool(launch.gpu)
    command += ["--unsquash"] * (not os.access("/dev/fuse", os.R_OK | os.W_OK))
    command += (f"--mount={_mount(mount)}" for mount in launch.mounts)
    # --nv brings every GPU.
    variables = dict(launch.variables) | {"CUDA_VISIBLE_DEVICES": launch.gpu or "-1"}
    inside = {f"APPTAINERENV_{name}": value for name, value in variables.items()}
    return [*command, launch.image, *launch.arguments], {**os.environ, **inside}


class Apptainer:
    name: EngineName = "apptainer"

    def __init__(self, build_cache: BuildCache, progress: Progress) -> None:
        self._build_cache = build_cache
        self._progress = progress

    def fetch(self, reference: str, label: str | None = None) -> Image:
        return self._have("sif", reference, label or reference)

    def base(self, reference: str) -> Image:
        """It is kept as a folder, which every build would otherwise unpack."""
        return self._have("base", reference, f"{reference} (base)")

    def find(self, recipe: Recipe) -> Image | None:
        key = self.key(recipe)
        return self._image(key, recipe.key) if self._build_cache.is_sound(key) else None

    def key(self, image: Image | Recipe) -> str:
        return Path(image.id).parent.name if isinstance(image, Image) else f"sif-{image.key}"

    def missing(self, recipe: Recipe) -> Sequence[Layer]:
        return recipe.layers

    def build(self, recipe: Recipe, layers: Sequence[Layer], context: Path) -> Image:
        # A definition cannot quote, so it names nothing by its full path.
        (context / "base").symlink_to(self.base(recipe.base.name).id)
        contexts.describe(context / "apptainer.def", recipe, "base/", layers)
        key = self.key(recipe)

        def fill(folder: Path) -> None:
            self._build(folder / _NAMES["sif"], "apptainer.def", context)

        self._build_cache.build(key, recipe.title, fill)
        return self._image(key, recipe.key)

    def _source(self, reference: str) -> tuple[str, str | None]:
        """What Apptainer builds from, and its digest if that is known beforehand."""
        if "://" in reference:
            is_by_digest = reference.startswith("docker://") and "@" in reference
            return reference, reference.removeprefix("docker://") if is_by_digest else None
        if (path := Path(reference).resolve()).exists() and ("/" in reference or path.is_file()):
            return str(path), f"local:{digest(path, path.stat().st_mtime)}"
        with suppress(Unavailable):
            if image := self._docker.local(reference):
                return f"docker-daemon:{image.id}", image.pinned
        return f"docker://{reference}", reference if "@" in reference else None

    @cached_property
    def _docker(self) -> Docker:
        from envmatrix.backends.containers.docker import Docker

        return Docker(self._build_cache, self._progress)

    def _have(self, kind: str, reference: str, label: str) -> Image:
        def fetched(key: str) -> Image:
            pinned = self._origin(key)
            assert pinned
            return replace(self._image(key, pinned), name=reference)

        def is_there(key: str) -> bool:
            return self._origin(key) is not None and self._build_cache.is_sound(key)

        for path in self._build_cache.home.built.glob(f"{kind}-*"):
            if self._origin(path.name) == reference and is_there(path.name):
                return fetched(path.name)
        source, pinned = self._source(reference)
        key = f"{kind}-{digest(pinned or source)}"

        def fill(folder: Path) -> None:
            _program()
            self._progress.notice(f"Fetching {reference} for Apptainer")
            found = self._build(folder / _NAMES[kind], source)
            records.write(folder / _ORIGIN, {"pinned": pinned or found, "is_checked": True})

        if not is_there(key):
            with self._build_cache.writing():
                if not is_there(key):
                    self._build_cache.build(key, label, fill)
        return fetched(key)

    def _origin(self, key: str) -> str | None:
        """What a fetched image is pinned as, or None if that is missing or cannot be trusted."""
        if not (origin := records.read(self._build_cache.path(key) / _ORIGIN)):
            return None
        pinned: str = origin["pinned"]
        # envmatrix 0.1.0 took a tag's digest from a label, which may have been its base's.
        is_from_label = "@" in pinned and not key.endswith(digest(pinned))
        return None if is_from_label and not origin.get("is_checked") else pinned

    def _image(self, key: str, pinned: str) -> Image:
        self._build_cache.touch(key)
        path = str(self._build_cache.path(key) / _NAMES[key.partition("-")[0]])
        return Image(path, path, pinned)

    def _build(self, image: Path, source: str, context: Path | None = None) -> str:
        """Gives what the source is pinned as, by what Apptainer has fetched."""
        home = self._build_cache.home
        for folder in (image.parent, home.scratch, home.logs):
            folder.mkdir(parents=True, exist_ok=True)
        if image.suffix != ".sif":
            options = ["--sandbox", "--fix-perms"]
        else:
            options = _QUICKLY * (_QUICKLY[0] in processes.run([_program(), "build", "-h"]).stdout)
        ours = {"APPTAINER_DISABLE_CACHE": "false"}  # the cache tells which image was fetched
        if source.startswith("docker-daemon:"):
            ours["DOCKER_HOST"] = self._docker.host  # Apptainer knows nothing of contexts
        with tempfile.TemporaryDirectory(dir=home.scratch) as scratch:
            ours["APPTAINER_CACHEDIR"] = scratch
            done = processes.run(
                [_program(), "--quiet", "build", *options, image, source],
                environ={"APPTAINER_TMPDIR": scratch, **os.environ, **ours},
                folder=context,
            )
            pinned = apptainer_cache.pinned(source, Path(scratch))
        if done.returncode:
            log = home.logs / f"{image.parent.name}.log"
            log.write_text(redact(done.stderr), encoding="utf-8")
            raise Unavailable(
                f"Apptainer cannot build from {source}: {fault(done.stderr).message}",
                None if context else "check its name and the network",
                log=str(log),
            )
        return pinned


def _program() -> str:
    if not (program := shutil.which("apptainer")):
        raise Unavailable(
            "there is no apptainer on PATH",
            "load its module, or install it from conda-forge, which takes no root",
        )
    return program


def _mount(mount: Mount) -> str:
    fields = ["type=bind", f"src={mount.path}", f"dst={mount.target or mount.path}"]
    row = io.StringIO()
    csv.writer(row, lineterminator="").writerow(fields + ["ro"] * (not mount.writable))
    return row.getvalue()
