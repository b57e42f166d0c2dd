"""An image that envmatrix did not build, as a lock."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from envmatrix.backends.containers.base import fault, invocation
from envmatrix.errors import BadInput
from envmatrix.host import processes
from envmatrix.locking import existing
from envmatrix.model.image import ENGINE_FAULT, Image, Launch, Mount
from envmatrix.model.lock import CudaGroup, Lock, digest
from envmatrix.model.stack import Existing
from envmatrix.sources.package_sources import PackageSources
from envmatrix.store import codec, records

_SCRIPT = Path(__file__).parent.parent / "probe" / "describe.py"
_REVISION = 2  # earlier facts may lie under the digest of an image's base
_ANY_PYTHON = 'exec "$(command -v python || command -v python3)" -B -c "$0" /.envmatrix'


@dataclass(frozen=True)
class Facts:
    python: str
    executable: str
    paths: dict[str, str]
    conda: tuple[str, ...]
    cuda: str
    cudnn: str
    folders: tuple[str, ...] = ()  # on the host, with its packages' records


def inspect(package_sources: PackageSources, place: Existing) -> Lock:
    assert place.image
    image = package_sources.engine.fetch(place.image)
    found = describe(package_sources, image)
    place = Existing(place.label, found.executable, image.pinned)
    lock = existing.as_lock(place, found.python, found.folders, found.conda)
    assert lock.gpu
    cuda, cudnn = (re.sub(r"[^\d.].*", "", version) for version in (found.cuda, found.cudnn))
    return replace(lock, gpu=CudaGroup(lock.gpu.cuda or cuda, lock.gpu.cudnn or cudnn, ()))


def describe(package_sources: PackageSources, image: Image) -> Facts:
    """An image never changes, so it is asked once."""
    folder = package_sources.build_cache.home.resolved / f"image-{digest(_REVISION, image.pinned)}"
    if not (record := records.read(folder / "facts.json")):
        folder.mkdir(parents=True, exist_ok=True)
        arguments = ("/bin/sh", "-c", _ANY_PYTHON, _SCRIPT.read_text(encoding="utf-8"))
        launch = Launch(image.id, arguments, mounts=(Mount(str(folder), target="/.envmatrix"),))
        command, environ = invocation(package_sources.engine.name, launch)
        done = processes.run(command, environ=environ)
        if done.returncode == ENGINE_FAULT:
            raise fault(done.stderr)
        if done.returncode:
            raise BadInput(
                f"{image.name} has no Python 3.7 or newer on its PATH",
                f"to build a stack on it, pass --backend docker --base {image.name}",
            )
        record = json.loads(done.stdout.splitlines()[-1])
        records.write(folder / "facts.json", record)
    folders = tuple(map(os.fspath, sorted(folder.glob("[0-9]*"))))
    return replace(codec.restore(Facts, record), folders=folders)
