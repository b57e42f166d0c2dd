"""Images as SIF files. They lie on the shelf, so they are listed and evicted as all else is."""

from __future__ import annotations

import csv
import io
import json
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from envmatrix.engines import context as contexts
from envmatrix.engines.base import Invocation, fault
from envmatrix.errors import Unavailable
from envmatrix.host import processes
from envmatrix.model.choices import EngineName
from envmatrix.model.image import Image, Launch, Layer, Mount, Recipe
from envmatrix.model.lock import digest
from envmatrix.model.progress import Progress
from envmatrix.model.secrets import redact
from envmatrix.store import records
from envmatrix.store.shelf import Shelf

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

    def __init__(self, shelf: Shelf, progress: Progress) -> None:
        self._shelf = shelf
        self._progress = progress

    def fetch(self, reference: str, label: str | None = None) -> Image:
        return self._have("sif", reference, label or reference)

    def base(self, reference: str) -> Image:
        """It is kept as a folder, which every build would otherwise unpack."""
        return self._have("base", reference, f"{reference} (base)")

    def find(self, recipe: Recipe) -> Image | None:
        key = self.key(recipe)
        return self._image(key, recipe.key) if self._shelf.is_sound(key) else None

    def key(self, image: Image | Recipe) -> str:
        return Path(image.id).parent.name if isinstance(image, Image) else f"sif-{image.key}"

    def missing(self, recipe: Recipe) -> Sequence[Layer]:
        return recipe.layers

    def build(self, recipe: Recipe, layers: Sequence[Layer], context: Path) -> Image:
        # A definition cannot quote, so it names nothing by its full path.
        (context / "base").symlink_to(self.base(recipe.base.name).id)
        contexts.describe(context / "apptainer.def", recipe, "base/", layers)
        key = self.key(recipe)
        self._shelf.build(
            key,
            recipe.title,
            lambda path: self._build(path / _NAMES["sif"], "apptainer.def", context),
        )
        return self._image(key, recipe.key)

    def _source(self, reference: str) -> tuple[str, str | None]:
        """What Apptainer builds from, and its digest if that is known beforehand."""
        if "://" in reference:
            return reference, None
        if (path := Path(reference).resolve()).exists() and ("/" in reference or path.is_file()):
            return str(path), f"local:{digest(path, path.stat().st_mtime)}"
        from envmatrix.engines.docker import Docker

        with suppress(Unavailable):
            if image := Docker(self._shelf, self._progress).local(reference):
                return f"docker-daemon:{image.id}", image.pinned
        return f"docker://{reference}", reference if "@" in reference else None

    def _have(self, kind: str, reference: str, label: str) -> Image:
        def fetched(key: str) -> Image:
            origin = records.read(self._shelf.path(key) / _ORIGIN)
            assert origin
            return replace(self._image(key, origin["pinned"]), name=reference)

        for path in self._shelf.home.built.glob(f"{kind}-*/{_ORIGIN}"):
            origin = records.read(path)
            if origin and origin["pinned"] == reference and self._shelf.is_sound(path.parent.name):
                return fetched(path.parent.name)
        source, pinned = self._source(reference)
        key = f"{kind}-{digest(pinned or source)}"

        def fill(folder: Path) -> None:
            _program()
            self._progress.say(f"Fetching {reference} for Apptainer")
            self._build(image := folder / _NAMES[kind], source)
            records.write(folder / _ORIGIN, {"pinned": pinned or _by_digest(reference, image)})

        if not self._shelf.is_sound(key):
            with self._shelf.writing():
                if not self._shelf.is_sound(key):
                    self._shelf.build(key, label, fill)
        return fetched(key)

    def _image(self, key: str, pinned: str) -> Image:
        self._shelf.touch(key)
        path = str(self._shelf.path(key) / _NAMES[key.partition("-")[0]])
        return Image(path, path, pinned)

    def _build(self, image: Path, source: str, context: Path | None = None) -> None:
        home = self._shelf.home
        for folder in (image.parent, home.scratch, home.logs):
            folder.mkdir(parents=True, exist_ok=True)
        if image.suffix != ".sif":
            options = ["--sandbox", "--fix-perms"]
        else:
            options = _QUICKLY * (_QUICKLY[0] in processes.run([_program(), "build", "-h"]).stdout)
        with tempfile.TemporaryDirectory(dir=home.scratch) as scratch:
            done = processes.run(
                [_program(), "--quiet", "build", *options, image, source],
                environ={"APPTAINER_TMPDIR": scratch, **os.environ, "APPTAINER_CACHEDIR": scratch},
                folder=context,
            )
        if done.returncode:
            log = home.logs / f"{image.parent.name}.log"
            log.write_text(redact(done.stderr), encoding="utf-8")
            raise Unavailable(
                f"Apptainer cannot build from {source}: {fault(done.stderr).message}",
                None if context else "check its name and the network",
                log=str(log),
            )


def _program() -> str:
    if not (program := shutil.which("apptainer")):
        raise Unavailable(
            "there is no apptainer on PATH",
            "load its module, or install it from conda-forge, which takes no root",
        )
    return program


def _by_digest(reference: str, image: Path) -> str:
    """Older Apptainers do not note the registry's digest, which leaves only the name."""
    with suppress(ValueError, KeyError):
        found = json.loads(processes.run([_program(), "inspect", "--json", image]).stdout)
        named = found["data"]["attributes"]["labels"]["org.opencontainers.image.base.digest"]
        folder, slash, name = reference.removeprefix("docker://").rpartition("/")
        return f"{folder}{slash}{name.partition(':')[0]}@{named}"
    return f"local:{digest(reference)}"


def _mount(mount: Mount) -> str:
    fields = ["type=bind", f"src={mount.path}", f"dst={mount.target or mount.path}"]
    row = io.StringIO()
    csv.writer(row, lineterminator="").writerow(fields + ["ro"] * (not mount.writable))
    return row.getvalue()
