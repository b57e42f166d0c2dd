"""A bundle: one tar file with a pin and every file that it names.

    envmatrix.lock              the pin, whose format is the bundle's too
    FILE                        each wheel and source archive
    linux-64/FILE, noarch/FILE  each conda package
    built/NAME/HASH/FILE        the wheel built from a source, since building needs the network
    tools/HASH/FILE             what it takes to install the project's own folders

Unpacked, it is a folder of wheels for pip and uv. Nothing in it is compressed again.
"""

from __future__ import annotations

import io
import re
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from envmatrix.errors import BadInput
from envmatrix.formats import pins
from envmatrix.model.pin import DEFAULT_PIN, Pin
from envmatrix.stacks.text_files import MAX_LISTING_BYTES
from envmatrix.store import atomic, checksums

MEMBER = re.compile(r"\w[\w.!+-]*(?:/\w[\w.!+-]*){0,3}", re.A)
_MAX_MEMBERS = 20_000
_RETRY_HINT = "copy it again, or export it again"


def write(path: Path, pin: str, files: Iterable[tuple[str, Path]]) -> None:
    """Write a pin's text and its named files. The same input gives the same bytes."""
    with atomic.replacing(path) as draft, tarfile.open(draft, "w", copybufsize=1 << 20) as tar:  # type: ignore[call-overload]
        head = tarfile.TarInfo(DEFAULT_PIN)
        head.size = len(pin.encode())
        tar.addfile(head, io.BytesIO(pin.encode()))
        for name, file in files:
            member = tarfile.TarInfo(name)
            member.size = file.stat().st_size
            with file.open("rb") as source:
                tar.addfile(member, source)


def is_bundle(path: Path) -> bool:
    """Whether a file starts as a bundle does, even if it is cut short."""
    with path.open("rb") as file:
        return file.read(len(DEFAULT_PIN) + 1) == f"{DEFAULT_PIN}\0".encode()


class BundleReader:
    """A reader gives the pin and the files of an open bundle, whose paths it has checked."""

    def __init__(self, path: Path, tar: tarfile.TarFile) -> None:
        self.path = path
        self.members: dict[str, tarfile.TarInfo] = {}
        self._tar = tar
        for member in tar:
            name = member.name.removeprefix("./").rstrip("/")
            is_plain = member.isfile() or member.isdir()
            is_inside = name == "." or MEMBER.fullmatch(name)
            if not (is_plain and is_inside):
                raise BadInput(
                    f"{path} has {member.name[:200]!r}, a link or a path outside the bundle",
                    "envmatrix writes no such thing, so do not trust this file",
                )
            if member.isfile():
                self.members[name] = member
            if len(tar.members) > _MAX_MEMBERS:  # type: ignore[attr-defined]
                raise BadInput(f"{path} is over the limit of {_MAX_MEMBERS} files")

    def pin(self, folder: Path) -> Pin:
        """The bundle's pin, whose relative paths start from `folder`."""
        member = self.members.get(DEFAULT_PIN)
        source = None
        if member and member.size <= MAX_LISTING_BYTES:
            source = self._tar.extractfile(member)
        if not source:
            raise BadInput(f"{self.path} is not a bundle: it has no {DEFAULT_PIN}")
        return pins.loads(source.read().decode(errors="replace"), str(self.path), folder)

    def extract(self, name: str, sha256: str, target: Path) -> None:
        source = self._tar.extractfile(self.members[name])
        assert source
        with atomic.replacing(target) as draft:
            if checksums.copy(source, draft) != sha256:
                raise BadInput(f"{name} in {self.path} does not have the locked hash", _RETRY_HINT)


@contextmanager
def opened(path: Path) -> Iterator[BundleReader]:
    if not path.is_file():
        raise BadInput(f"there is no file {path}")
    try:
        with tarfile.open(path, "r:") as tar:
            yield BundleReader(path, tar)
    except tarfile.TarError as error:
        raise BadInput(
            f"{path} is not a bundle, or is cut short: {error}",
            f"{_RETRY_HINT}; decompress it first if it is compressed",
        ) from None
